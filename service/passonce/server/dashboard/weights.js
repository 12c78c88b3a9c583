// What a model has learned: its largest weights, or a dictionary's atoms.

import { bars, h } from "./dom.js";
import { chance, figure } from "./words.js";

const MOST_ATOMS = 128;
const MOST_FIELDS = 6;

export function weightsPanel({ weights, base = [], importance = [], atoms, grid, fields }) {
  if (atoms) {
    const drawn = atoms.slice(0, MOST_ATOMS).map((atom, n) => picture(atom, `atom ${n}`, { grid, fields }));
    const some = atoms.length > MOST_ATOMS ? `The first ${MOST_ATOMS} of ${atoms.length}. ` : "";
    return [h("h2", "Atoms"), h("p.note", `${some}Blue is positive, and orange negative.`), h("div.atoms", drawn)];
  }
  const classes = new Set(weights.map((each) => each.class));
  const [only] = classes;
  const row = (each) => ({
    name: each.feature,
    note: classes.size > 1 && "class" in each && `${each.class}`,
    size: each.weight,
    text: figure(each.weight),
  });
  const favoured =
    classes.size > 1 ? "favours the class beside it" : only === undefined ? "raises the prediction" : `favours ${only}`;
  const note = weights.length ? `A positive weight ${favoured}.` : "No feature has a weight yet.";
  const start = base.length === 1 ? ` They are added to a base of ${figure(base[0].weight)}.` : "";
  const shares = importance.slice(0, MOST_FIELDS).map(({ field, share }) => ({ name: field, size: share, text: chance(share) }));
  const fieldsPart = shares.length > 1 ? [h("p.note", "Each field's share of the answer, trees included:"), bars(shares, 1)] : [];
  return [h("h2", "Largest weights"), h("p.note", weights.length ? note + start : note), bars(weights.map(row)), ...fieldsPart];
}

/** A signal as an image if it lies on a grid, or has no names and a square length; else as a profile. */
export function picture(signal, title, { grid, fields }) {
  const side = Math.sqrt(signal.length);
  const [rows, columns] = grid ?? (!fields && side > 2 && Number.isInteger(side) ? [side, side] : []);
  const canvas = h("canvas", { title, role: "img", ariaLabel: title, width: columns ?? 96, height: rows ?? 96 });
  const context = canvas.getContext("2d");
  const style = getComputedStyle(document.body);
  const [positive, negative] = ["--accent", "--second"].map((name) => style.getPropertyValue(name));
  const largest = signal.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  const width = canvas.width / signal.length;
  signal.forEach((value, at) => {
    context.fillStyle = value < 0 ? negative : positive;
    context.globalAlpha = rows ? Math.abs(value) / largest : 1;
    if (rows) context.fillRect(at % columns, Math.floor(at / columns), 1, 1);
    else context.fillRect(at * width, canvas.height / 2, width, (-value / largest) * (canvas.height / 2));
  });
  return canvas;
}
