// A model's largest weights, each with what it favours and what it is per; or its atoms, or its filters.

import { bars } from "../../lib/bars.js";
import { h, note } from "../../lib/dom.js";
import { colourScale, largestOf, picture } from "../../lib/signals.js";
import { featureName, figure } from "../../lib/words.js";

const MOST_PICTURES = 128;
const NAMED_ENTRIES = 30;

export function weightsPanel(learned, profile, { metrics, size }) {
  if (learned.atoms) return atomsPanel(learned);
  if (learned.filters) return filtersPanel(learned.filters);
  const { weights, classes = [] } = learned;
  const title = h("h2", "Largest weights");
  if (classes.length === 1)
    return [title, note(`Every example so far was “${classes[0]}”, so nothing tells classes apart yet.`)];
  if (!weights.length)
    return [
      title,
      note(profile.input === "images" ? "It compares whole images, and has none." : "No feature has a weight yet."),
    ];
  const { sides, sign, favours } = directions(weights, classes, profile.task, metrics.positive);
  const numbers = profile.fields.filter(({ kind }) => kind === "number" || kind === "code").map(({ name }) => name);
  const unitOf = ({ feature, per }) =>
    per ? `per ${per === 1 ? "unit" : `+${figure(per)}`}` : numbers.includes(feature) && "per standard deviation";
  const row = (each) => {
    const weight = sign * each.weight;
    return {
      name: featureName(each.feature),
      note: unitOf(each),
      size: weight,
      text: [favours(weight, each), figure(Math.abs(weight))],
    };
  };
  const remark = `What each feature adds${profile.task === "regression" ? ", in the label's units" : " to the score"}.`;
  const words =
    profile.fields.some(({ kind }) => kind === "text") &&
    " A word adds only a part of this, and less in a longer text.";
  const trees = size.trees > 0 && " Its trees are not counted here, and may matter far more: see each field's effect.";
  return [title, note(remark, words, trees), bars(weights.map(row), { sides })];
}

/** What left and right mean. Of two classes the positive one is on the right, as it is blue in every chart. */
function directions(weights, classes, task, positive) {
  const said = (word, name) => [h("small", h("bdi", `${word} “${name}”`)), " "];
  if (!("class" in weights[0])) {
    const sides = [`lowers the ${task === "choice" ? "reward" : "prediction"}`, "raises it"];
    return { sides, sign: 1, favours: (size) => (size > 0 ? "+" : "−") };
  }
  if (classes.length !== 2)
    return {
      sides: ["against its class", "for it"],
      sign: 1,
      favours: (size, each) => said(size > 0 ? "for" : "against", each.class),
    };
  const sign = `${classes[0]}` === positive ? -1 : 1;
  const pair = sign > 0 ? classes : classes.toReversed();
  return {
    sides: pair.map((name) => `favours “${name}”`),
    sign,
    favours: (size) => said("for", pair[Number(size > 0)]),
  };
}

function filtersPanel(filters) {
  const layout = { grid: [filters[0].length, filters[0][0].length] };
  const pictures = gallery(
    filters.map((rows) => rows.flat()),
    "filter",
    layout,
  );
  return [h("h2", "Filters"), note("The small patterns that its first layer looks for."), pictures];
}

function atomsPanel({ atoms, ...layout }) {
  const { fields } = layout;
  const entries =
    fields &&
    ` From left to right: ${fields.slice(0, NAMED_ENTRIES).join(", ")}${fields.length > NAMED_ENTRIES ? "…" : "."}`;
  return [
    h("h2", "Atoms"),
    note("Each signal is rebuilt as a sum of a few of these.", entries),
    gallery(atoms, "atom", layout),
  ];
}

function gallery(signals, noun, layout) {
  const some = signals.slice(0, MOST_PICTURES);
  const largest = Math.max(...some.map(largestOf));
  return [
    h(
      "div.signals",
      some.map((signal, n) => picture(signal, `${noun} ${n}`, layout, largest)),
    ),
    colourScale(largest),
    signals.length > some.length && note(`These are the first ${some.length} of ${signals.length}.`),
  ];
}
