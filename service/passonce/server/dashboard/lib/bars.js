// Lists of horizontal bars.

import { h } from "./dom.js";

/** A bar of this share of its room. With `signed` it starts from the middle, and goes left if it is negative. */
export function bar(share, signed) {
  const width = Math.abs(share || 0) * (signed ? 50 : 100);
  const left = signed ? 50 - (share < 0 ? width : 0) : 0;
  const fill = h(share < 0 ? "span.negative" : "span", { style: `width: ${width}%; margin-left: ${left}%` });
  return h(signed ? "span.bar.signed" : "span.bar", fill);
}

/** Rows of { name, note, size, text }. `full` is the size that fills the room; `sides` head the two directions. */
export function bars(rows, { full = Math.max(...rows.map((row) => Math.abs(row.size))), sides } = {}) {
  const signed = Boolean(sides) || rows.some((row) => row.size < 0);
  const item = ({ name, note, size, text }) =>
    h("li", h("span.name", h("bdi", name), " ", note && h("small", note)), bar(size / full, signed), h("span", text));
  const key = sides && h("li.sides", h("span.negative", "← ", h("bdi", sides[0])), h("span", h("bdi", sides[1]), " →"));
  return h("ul.bars", rows.length > 0 && key, rows.map(item));
}
