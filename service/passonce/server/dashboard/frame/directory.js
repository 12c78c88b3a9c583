// The list of models, a page at a time.

import { linkTo } from "../lib/address.js";
import { contentOf, query, request } from "../lib/api.js";
import { byId, h, note, show } from "../lib/dom.js";
import { count, counted } from "../lib/words.js";

const PAGE = 12;

const search = byId("search");
let offset = 0;

export async function listModels(options) {
  const from = offset;
  const reply = await request(query("models", { limit: PAGE, offset, search: search.value.trim() }), options);
  const [models, total] = [await contentOf(reply), Number(reply.headers.get("X-Total-Count"))];
  if (models.length || !offset) return { models, total, from };
  offset = 0; // the page's models were deleted
  return listModels(options);
}

export function showModels({ models, total, from }, chosen) {
  search.hidden = !search.value && total <= PAGE && document.activeElement !== search;
  const items = models.map((model) => item(model, model.name === chosen));
  show(byId("models"), items, !total && h("li", note("No model's name has that in it.")));
  const turner = (text, ariaLabel, to) => {
    const isOff = to < 0 || to >= total;
    return h("button", { ariaLabel, ariaDisabled: isOff, onclick: () => isOff || turnTo(to) }, text);
  };
  const place = note(`${count(from + 1)}–${count(from + models.length)} of ${count(total)}`);
  const [previous, next] = [turner("‹", "Previous models", from - PAGE), turner("›", "Next models", from + PAGE)];
  show(byId("paging"), total > PAGE && [previous, place, next]);
}

function item({ name, spec, version, warnings }, isChosen) {
  const badge = warnings.length > 0 && h("span.badge", { title: counted(warnings.length, "warning") }, warnings.length);
  const link = h(
    "a",
    { href: linkTo(name), ariaCurrent: isChosen ? "page" : null },
    h("strong", name, badge),
    h("small", spec.learner ? `${spec.learner} · ${counted(version, "example")}` : "damaged"),
    spec.follows && h("small", `follows ${spec.follows}`),
  );
  return h("li", { key: name }, link);
}

function turnTo(first) {
  offset = first;
  dispatchEvent(new Event("acted"));
}

search.oninput = () => turnTo(0);
search.addEventListener("keydown", (event) => event.key === "Enter" && byId("models").querySelector("a")?.click());
byId("unfold").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded === "false");
addEventListener("hashchange", () => (byId("unfold").ariaExpanded = false));
