// A model's largest weights, each with what it favours and what it is per; or a dictionary's atoms.

import { bars } from "../../lib/bars.js";
import { h, note } from "../../lib/dom.js";
import { colourScale, largestOf, picture } from "../../lib/signals.js";
import { featureName, figure } from "../../lib/words.js";

const MOST_ATOMS = 128;

export function weightsPanel(learned, profile) {
  if (learned.atoms) return atomsPanel(learned);
  if (learned.filters) return filtersPanel(learned.filters);
  const { weights, classes = [] } = learned;
  const title = h("h2", "Largest weights");
  if (classes.length === 1)
    return [title, note(`Every example so far was ${classes[0]}, so nothing tells classes apart yet.`)];
  if (!weights.length) return [title, note("No feature has a weight yet.")];
  const isQuantity = !("class" in weights[0]);
  const outcome = profile.task === "choice" ? "the reward" : "the prediction";
  const sides = isQuantity
    ? [`lowers ${outcome}`, "raises it"]
    : classes.length === 2
      ? classes.map((name) => `favours “${name}”`)
      : ["against its class", "for it"];
  const numbers = profile.fields.filter(({ kind }) => kind === "number" || kind === "code").map(({ name }) => name);
  const row = ({ feature, weight, per, class: name }) => {
    const unit = per
      ? `per ${per === 1 ? "unit" : `+${figure(per)}`}`
      : numbers.includes(feature) && "per standard deviation";
    const effect = isQuantity
      ? weight > 0
        ? "+"
        : "−"
      : classes.length === 2
        ? `for “${classes[Number(weight > 0)]}”`
        : `${weight > 0 ? "for" : "against"} “${name}”`;
    const size = figure(Math.abs(weight));
    return {
      name: featureName(feature),
      note: unit,
      size: weight,
      text: isQuantity ? effect + size : [h("small", h("bdi", effect)), " ", size],
    };
  };
  const remark =
    profile.task === "regression"
      ? "What each feature adds, in the label's units."
      : "What each feature adds to the score.";
  const words =
    profile.fields.some(({ kind }) => kind === "text") &&
    " A word adds only a part of this, and less in a longer text.";
  return [title, note(remark, words), bars(weights.map(row), { sides })];
}

function filtersPanel(filters) {
  const largest = largestOf(filters.flat(2));
  const drawn = filters.map((rows, n) =>
    picture(rows.flat(), `filter ${n}`, { grid: [rows.length, rows[0].length] }, largest),
  );
  return [
    h("h2", "Filters"),
    note("The small patterns that its first layer looks for."),
    h("div.signals", drawn),
    colourScale(largest),
  ];
}

function atomsPanel({ atoms, ...layout }) {
  const some = atoms.slice(0, MOST_ATOMS);
  const largest = Math.max(...some.map(largestOf));
  const first = atoms.length > MOST_ATOMS ? `The first ${MOST_ATOMS} of ${atoms.length}. ` : "";
  const entries =
    layout.fields &&
    `From left to right: ${layout.fields.slice(0, 30).join(", ")}${layout.fields.length > 30 ? "…" : "."}`;
  return [
    h("h2", "Atoms"),
    note(first, "Each signal is rebuilt as a sum of a few of these. ", entries),
    h(
      "div.signals",
      some.map((atom, n) => picture(atom, `atom ${n}`, layout, largest)),
    ),
    colourScale(largest),
  ];
}
