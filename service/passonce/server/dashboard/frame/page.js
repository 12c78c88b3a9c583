// The main part of the page: a model's heading, its tabs, and the view that is chosen.
//
// A view is a function that makes { element, update }. `update` is given the model's description at each refresh.

import { linkTo } from "../lib/address.js";
import { Refusal, Silence } from "../lib/api.js";
import { byId, card, h, note, show } from "../lib/dom.js";
import { bytes, counted, count, sentence } from "../lib/words.js";
import { decisionsOf } from "../views/decisions/view.js";
import { fieldsView } from "../views/fields/view.js";
import { fileView } from "../views/file/view.js";
import { historyView } from "../views/history/view.js";
import { overview } from "../views/overview/view.js";
import { welcomeView } from "../views/overview/welcome.js";
import { tryView } from "../views/try/view.js";

const FIELDS_TITLES = { crf: "Weights", dictionary: "Atoms", convnet: "Filters", reader: "Filters" };

const starting = fileView(); // it lasts, so that a file goes on being learned while another model is looked at
let [subject, views] = [null, new Map()]; // those of one model, which keep what was typed in them

export function showModel(model, wanted) {
  const tabs = tabsOf(model);
  const [key, title, make] = tabs.find(([key]) => key === wanted) ?? tabs[0];
  const tab = ([other, text]) =>
    h("a", { href: linkTo(model.name, other), ariaCurrent: other === key ? "page" : null }, text);
  frame(model.name, factsOf(model), tabs.length > 1 && tabs.map(tab), title);
  begin(`${model.name} ${model.spec.learner}`);
  if (!views.has(make)) views.set(make, make()).get(make).element.ariaBusy = true;
  present(views.get(make), model);
}

export function showMissing(name) {
  const wasHere = subject?.startsWith(`${name} `);
  frame(name);
  if (begin(`${name} missing`)) {
    const text = wasHere ? "This model has been deleted." : "There is no model of this name.";
    const back = h("button", { onclick: () => history.back() }, "Go back");
    views.set(null, { element: card("missing", h("h2", text), note("Pick another from the list."), h("div", back)) });
  }
  present(views.get(null));
}

export function showNew() {
  frame("Start from a file", "One pass over your data makes a model that is ready to serve.");
  begin(null);
  starting.open();
  present(starting);
}

/** Each is its part of the address, its title, and its view. */
function tabsOf(model) {
  const history = ["history", "History", historyView];
  if (model.damage) return [history];
  if (!model.version) return [["overview", "Overview", welcomeView], history];
  const { [model.spec.learner]: fields = "Fields" } = FIELDS_TITLES;
  const tabs = [
    ["overview", "Overview", overview],
    ["try", "Try", tryView],
    ["fields", fields, fieldsView],
    ["decisions", "Decisions", decisionsOf(model)],
    history,
  ];
  return tabs.filter((tab) => tab.every(Boolean));
}

function factsOf({ damage, spec, version, size, pending, kafka }) {
  if (damage) return "Damaged, and not being served";
  const facts = [
    spec.learner,
    counted(version, "example"),
    version > 0 && bytes(size.bytes),
    spec.follows && `follows ${spec.follows}`,
    pending > 0 && `${count(pending)} waiting for labels`,
    kafka && (kafka.up ? `Kafka: ${counted(kafka.lag, "record")} behind` : "Kafka does not answer"),
  ];
  return facts.filter(Boolean).join(" · ");
}

function frame(heading, facts, tabs, view) {
  document.title = [heading, view, "passonce"].filter(Boolean).join(" · ");
  show(byId("heading"), h("h1", heading), facts && note(facts));
  show(byId("tabs"), tabs);
}

/** Drop the views of another subject. Returns whether this one is new. */
function begin(next) {
  if (next === subject) return false;
  for (const { element } of views.values()) element.remove();
  if (subject) scrollTo(0, 0);
  [subject, views] = [next, new Map()];
  return true;
}

/** A view that is still waiting for the server is not asked again. */
async function present(view, model) {
  if (!view.element.isConnected) byId("views").append(view.element);
  if (view.element.hidden || !view.shown) show(byId("failure"));
  for (const element of byId("views").children) element.hidden = element !== view.element;
  view.shown = true;
  if (view.busy || !view.update) return;
  view.busy = true;
  const failure = await view.update(model).then(() => "", wordsFor);
  view.busy = view.element.ariaBusy = false;
  if (view.element.isConnected && !view.element.hidden) show(byId("failure"), failure);
}

function wordsFor(error) {
  if (error instanceof Silence || error.status === 404) return ""; // the next refresh will tell
  if (!(error instanceof Refusal)) reportError(error);
  return sentence(error.message);
}
