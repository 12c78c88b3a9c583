// A dictionary's answer: how novel a signal is, how it is rebuilt, and what goes in its gaps.

import { get, pathOf } from "../../lib/api.js";
import { h, note, table } from "../../lib/dom.js";
import { colourScale, largestOf, picture } from "../../lib/signals.js";
import { count, counted, figureWithin } from "../../lib/words.js";

const MOST_GAPS = 50;

export async function rebuilt({ y, code, score, explanation }, x, model) {
  const layout = await get(pathOf(model.name, "weights"));
  const names = layout.fields ?? Object.keys(y);
  const given = flattened(x);
  const [sent, made] = [names.map((name) => given.get(name)), names.map((name) => y[name])];
  const inUnits = (name, value) => figureWithin(value, layout.scale?.[names.indexOf(name)] / 10);
  const gaps = names.filter((_, n) => sent[n] == null);
  const filled = gaps.slice(0, MOST_GAPS).map((name) => ({ cells: [name, inUnits(name, y[name])] }));
  const worst = explanation.map(({ feature, value, expected }) => ({
    cells: [feature, inUnits(feature, value), inUnits(feature, expected)],
  }));
  const rarity =
    score < 1 ? "an ordinary signal" : `about 1 in ${count(Number((10 ** score).toPrecision(1)))} is as odd`;
  return [
    h("p.headline", `Novelty ${score.toFixed(1)} `, h("small", rarity)),
    note(
      `Under 1 is ordinary, and 3 is one signal in 1,000. Rebuilt from ${code.filter(Boolean).length} of ${counted(code.length, "atom")}.`,
    ),
    pictures({ Sent: sent, Rebuilt: made }, layout),
    gaps.length > 0 && [h("h3", `${counted(gaps.length, "gap")} filled`), table(["Entry", "Value"], filled)],
    worst.length > 0 && [h("h3", "Rebuilt worst"), table(["Entry", "Sent", "Expected"], worst)],
  ];
}

/** Each entry is drawn in the atoms' units, or one large entry would hide the rest. */
function pictures(signals, layout) {
  const { offset, scale } = layout;
  const standard = (value, n) => (value == null ? 0 : offset ? (value - offset[n]) / (scale[n] || 1) : value);
  const drawn = Object.entries(signals).map(([title, signal]) => [title, signal.map(standard)]);
  const largest = Math.max(...drawn.map(([, signal]) => largestOf(signal)));
  const figures = drawn.map(([title, signal]) =>
    h("figure", picture(signal, title, layout, largest), h("figcaption", title)),
  );
  return [h("div.signals.large", figures), colourScale(largest, offset && "deviations from the mean")];
}

/** The entries of a list or of nested fields, by name. */
function flattened(value, name = "", found = new Map()) {
  if (value === null || typeof value !== "object") return found.set(name, value);
  for (const [key, inner] of Object.entries(value)) flattened(inner, name ? `${name}.${key}` : key, found);
  return found;
}
