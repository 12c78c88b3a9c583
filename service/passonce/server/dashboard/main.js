// Polls the server, and fills the page for whatever the address names.

import { connected, lost, PATIENCE } from "./frame/connection.js";
import { listModels, showModels } from "./frame/directory.js";
import { showMissing, showModel, showNew } from "./frame/page.js";
import { address, linkTo } from "./lib/address.js";
import { get, pathOf, query } from "./lib/api.js";
import { byId } from "./lib/dom.js";

const PERIOD = 1000; // ms
const REST = 5; // times as long as the last refresh took, so that an open page costs a busy server little
const MOST_CHALLENGERS = 50;
const DAMAGED = "could not be recovered";

let timer;
let turn = 0; // a refresh that has been overtaken drops its replies

async function refresh() {
  clearTimeout(timer);
  const [mine, began, options] = [++turn, performance.now(), { signal: AbortSignal.timeout(PATIENCE) }];
  const { name: named, view } = address();
  try {
    const listed = await listModels(options);
    const name = named || (view === "new" ? null : foremost(listed.models));
    const found = name && (await lookUp(name, options));
    if (mine !== turn) return;
    connected();
    showModels(listed, name);
    if (!name) showNew();
    else if (!found) showMissing(name);
    else showModel(found, view);
    if (!named && found?.version) history.replaceState(null, "", linkTo(name)); // so that Back leads here again
  } catch (error) {
    if (mine !== turn || !(await lost(error))) return;
  }
  const rest = REST * Math.min(performance.now() - began, PERIOD / 2);
  if (mine === turn && !document.hidden) timer = setTimeout(refresh, Math.max(PERIOD, rest));
}

/** The largest that follows none. */
function foremost(models) {
  const weight = (model) => (model.spec.follows ? -1 : model.version);
  return models.toSorted((a, b) => weight(b) - weight(a))[0]?.name ?? "default";
}

/** Its description, with those of its `challengers`; or the `damage` that keeps it from being served; or null. */
async function lookUp(name, options) {
  if (!/^[\w-][\w.-]*$/.test(name)) return null;
  try {
    const [model, challengers] = await Promise.all([
      get(pathOf(name), options),
      get(query("models", { follows: name, limit: MOST_CHALLENGERS }), options),
    ]);
    model.metrics.recent ??= { ...model.metrics }; // an export keeps no recent rows
    return { ...model, challengers: challengers.filter((each) => each.comparison) };
  } catch (error) {
    if (error.status === 404) return null;
    if (error.status === 503 && error.message.includes(DAMAGED))
      return { name, damage: error.message, spec: {}, version: 0, metrics: {} };
    throw error;
  }
}

for (const event of ["hashchange", "acted"]) addEventListener(event, refresh);
for (const event of ["dragover", "drop"])
  addEventListener(event, (missed) => missed.dataTransfer.types.includes("Files") && missed.preventDefault());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
byId("skip").onclick = () => document.querySelector("main").focus();
refresh();
