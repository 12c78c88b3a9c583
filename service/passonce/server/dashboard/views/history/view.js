// Snapshots, on the learning curve and in a list, and going back to one.

import { get, pathOf } from "../../lib/api.js";
import { button, card, folded, h, note, notice, show, table } from "../../lib/dom.js";
import { bytes, count, counted, moment, sentence } from "../../lib/words.js";
import { learningCurve } from "../curve.js";
import { deleteModel, download, goBack, takeSnapshot, undo } from "./changes.js";

const REASONS = {
  requested: "on request",
  promotion: "before a promotion",
  restore: "before a roll-back",
  automatic: "automatically",
};

export function historyView() {
  const [alert, choice, list, end] = [h("div.warnings"), h("div.row.choice"), card("snapshots"), h("div")];
  const curve = learningCurve("Go back in time", choice);
  let picked; // the snapshot under the handle

  function drawCurve(model, points, stops) {
    const at = Math.max(picked ? stops.findLastIndex(({ version }) => version <= picked.version) : stops.length - 1, 0);
    const onMove = (to) => {
      picked = stops[to];
      drawCurve(model, points, stops);
    };
    const here = stops[at];
    const text = here && `${counted(here.version, "example")}, ${moment(here.created)}`;
    const slider = here && { label: "Snapshot", stops: stops.map(({ version }) => version), at, text, onMove };
    curve.draw(model, points, { slider });
    const back = h("button.primary", { onclick: () => goBack(model.name, here) }, "Go back to here");
    show(choice, here && [h("div", h("b", text), note("Drag the handle to a snapshot, or use the arrow keys.")), back]);
  }

  async function update(model) {
    const [snapshots, points] = await Promise.all([
      get(pathOf(model.name, "snapshots")),
      model.version > 0 && get(pathOf(model.name, "curve")),
    ]);
    show(alert, model.damage ? notice(h("b", "Damage"), sentence(model.damage)) : lastChange(model, snapshots));
    if (points) drawCurve(model, points, leadingHere(snapshots, model.version));
    else curve.element.hidden = true;
    show(list, listOf(model, snapshots));
    show(end, h("button.quiet.danger", { onclick: () => deleteModel(model.name) }, "Delete this model"));
  }
  return { element: h("div.stack", alert, curve.element, list, end), update };
}

/** The earlier snapshots that lie on the curve: not those of a past that a roll-back has since abandoned. */
function leadingHere(snapshots, version) {
  const stops = [];
  for (const snapshot of snapshots.toReversed())
    if (snapshot.version < (stops[0]?.version ?? version) && !isUndo(snapshot)) stops.unshift(snapshot);
  return stops;
}

const isUndo = ({ reason }) => reason === "restore" || reason === "promotion";

function lastChange({ name }, snapshots) {
  const last = snapshots.findLast(isUndo);
  if (!last) return null;
  const change = last.reason === "restore" ? "roll-back" : "promotion";
  const text = `The last ${change} was on ${moment(last.created)}, from ${counted(last.version, "example")}.`;
  return card(
    "row",
    h("p", text),
    button("Undo", () => undo(name, last, change), `the ${change}`),
  );
}

function listOf(model, snapshots) {
  const row = (snapshot) => ({
    key: snapshot.id,
    cells: [
      moment(snapshot.created),
      count(snapshot.version),
      REASONS[snapshot.reason],
      snapshot.bytes ? bytes(snapshot.bytes) : "–",
      h(
        "span.buttons",
        button(
          "Download",
          () => download(model.name, snapshot),
          `the snapshot at ${counted(snapshot.version, "example")}`,
        ),
        button(
          "Roll back",
          () => goBack(model.name, snapshot, model.damage),
          `to ${counted(snapshot.version, "example")}`,
        ),
      ),
    ],
  });
  const tableOf = (some) =>
    h("div.stacking", table(["Time", "Examples", "Taken", "Size", ""], some.map(row).reverse()));
  const isRoutine = ({ reason }) => reason === "automatic" && !model.damage;
  const [routine, kept] = [snapshots.filter(isRoutine), snapshots.filter((each) => !isRoutine(each))];
  const none = model.damage
    ? "It has none. Restore it from a file of yours, or delete it."
    : "One that you take is kept until the model is deleted.";
  return [
    h("div.row", h("h2", "Snapshots"), !model.damage && button("Take a snapshot", () => takeSnapshot(model))),
    kept.length ? tableOf(kept) : note(none),
    routine.length > 0 && folded(`${count(routine.length)} taken automatically`, tableOf(routine)),
  ];
}
