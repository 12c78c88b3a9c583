// Signals, atoms and filters, as small pictures.

import { colour } from "./chart.js";
import { h } from "./dom.js";
import { figure } from "./words.js";

const PROFILE = 96; // pixels

export const largestOf = (signal) => signal.reduce((most, value) => Math.max(most, Math.abs(value)), 0);

/** An image if the signal lies on a grid, or has no names and a square length; else a profile. */
export function picture(signal, title, { grid, fields }, largest = largestOf(signal)) {
  const side = Math.sqrt(signal.length);
  const [rows, columns] = grid ?? (!fields && side > 2 && Number.isInteger(side) ? [side, side] : []);
  const size = { width: columns ?? PROFILE, height: rows ?? PROFILE };
  const canvas = h("canvas", { title, role: "img", ariaLabel: title, ...size });
  const context = canvas.getContext("2d");
  const [positive, negative] = ["--accent", "--second"].map(colour);
  const width = PROFILE / signal.length;
  signal.forEach((value, at) => {
    const share = value / (largest || 1);
    context.fillStyle = value < 0 ? negative : positive;
    context.globalAlpha = rows ? Math.abs(share) : 1;
    if (rows) context.fillRect(at % columns, Math.floor(at / columns), 1, 1);
    else context.fillRect(at * width, PROFILE / 2, width, (-share * PROFILE) / 2);
  });
  return canvas;
}

/** What the colours mean, from one end to the other. */
export const colourScale = (largest, unit = "") =>
  h("p.note.scale", `−${figure(largest)}`, h("span"), `+${figure(largest)} ${unit}`);
