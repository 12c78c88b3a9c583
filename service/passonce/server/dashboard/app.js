// Polls the server, and fills the page for the model that the address names.

import { get, pathOf, Refusal, token } from "./api.js";
import { challengersPanel, snapshotsPanel } from "./changes.js";
import { MOST_RIVALS, showCurves } from "./curve.js";
import { byId, show } from "./dom.js";
import { heading, modelItem, tiles, warningItems, welcome } from "./summary.js";
import { aimTrial } from "./trial.js";
import { weightsPanel } from "./weights.js";

const PERIOD = 1000; // ms
const REST = 10; // times as long as the last refresh took, so that an open page costs a busy server little
const PAGE = 100; // models
const WEIGHTS = 12;
const TOAST = 6000; // ms

let timer, toastTimer;
let turn = 0; // a refresh that has been overtaken drops its replies
let shown = {}; // the model on the page: its name, and the `state` at which its `weights` were fetched

async function refresh() {
  clearTimeout(timer);
  const [mine, began] = [++turn, performance.now()];
  const overtaken = () => mine !== turn;
  try {
    const models = await listed();
    if (overtaken()) return;
    connected(true, "Live");
    await showModel(models, overtaken);
  } catch (error) {
    if (overtaken()) return;
    if (error.status === 401 || (error.status === 403 && token.get())) return askForToken(error);
    connected(false, error instanceof Refusal ? error.message : "No answer from the server. Trying again…");
  }
  const rest = REST * Math.min(performance.now() - began, PERIOD);
  if (!overtaken() && !document.hidden) timer = setTimeout(refresh, Math.max(PERIOD, rest));
}

/** The first page of the models that are searched for; and, if there are more, the one shown and its challengers. */
async function listed() {
  const search = byId("search").value;
  const page = await get(`models?limit=${PAGE}&search=${encodeURIComponent(search)}`);
  byId("search").hidden = !search && page.length < PAGE;
  if (byId("search").hidden) return page;
  const name = encodeURIComponent(location.hash.slice(1) || shown.name || "default");
  const rivals = await get(`models?limit=${PAGE}&follows=${name}`);
  const own = await get(`models/${name}`).catch(() => get("models/default"));
  return [...new Map([own, ...rivals, ...page].map((model) => [model.name, model])).values()];
}

/** The model that the address names; else the one on the page, if it has learned; else the largest that follows none. */
function choose(models) {
  const weight = (model) => (model.spec.follows ? -1 : model.version);
  return (
    models.find((model) => `#${model.name}` === location.hash) ??
    models.find((model) => model.name === shown.name && model.version) ??
    models.reduce((best, model) => (weight(model) > weight(best) ? model : best))
  );
}

async function showModel(models, overtaken) {
  const model = choose(models);
  const { name, version } = model;
  const rivals = models.filter((each) => each.comparison?.with === name);
  if (name !== shown.name) {
    shown = { name };
    show(byId("snapshots"));
    show(byId("weights"));
  }
  document.title = `${name} · passonce`;
  byId("page").hidden = false;
  for (const part of document.querySelectorAll(".learned")) part.hidden = !version;
  show(
    byId("models"),
    models.map((each) => modelItem(each, model)),
  );
  show(byId("heading"), heading(model));
  show(byId("warnings"), warningItems(model));
  show(byId("welcome"), !version && welcome(model));
  show(byId("tiles"), version > 0 && tiles(model));
  show(byId("challengers"), challengersPanel(model.comparison && !rivals.length ? [model] : rivals, act));
  aimTrial(model, shown.weights);

  const state = JSON.stringify([version, model.spec, model.metrics]);
  const curveOf = async (each) => ({ name: each.name, ...(await get(pathOf(each.name, "curve"))) });
  const [snapshots, weights, ...curves] = await Promise.all([
    get(pathOf(name, "snapshots")),
    version > 0 && state !== shown.state && get(`${pathOf(name, "weights")}?top=${WEIGHTS}`),
    ...(version ? [model, ...rivals.slice(0, MOST_RIVALS)] : []).map(curveOf),
  ]);
  if (overtaken()) return;
  show(byId("snapshots"), version + snapshots.length > 0 && snapshotsPanel(name, snapshots, act));
  if (curves.length) showCurves(curves);
  if (weights) {
    shown = { name, state, weights };
    show(byId("weights"), weightsPanel(weights));
    aimTrial(model, weights);
  }
}

async function act(action) {
  show(byId("toast"), await action().catch((error) => `That failed: ${error.message}`));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId("toast")), TOAST);
  refresh();
}

function connected(live, text) {
  byId("connection").className = live ? "live" : "lost";
  show(byId("connection"), text);
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !token.get();
}

function askForToken(refusal) {
  const wrong = refusal.status === 401 ? "That is not this server's token." : refusal.message;
  show(byId("refusal"), token.get() && wrong);
  token.forget();
  connected(false, "Signed out");
  byId("page").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  refresh();
};
byId("sign-out").onclick = () => {
  token.forget();
  location.reload();
};
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
byId("search").addEventListener("input", refresh);
