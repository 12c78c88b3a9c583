// How the answer changes with one field: a line for a number or a date, and bars for categories or words.

import { bars } from "../../lib/bars.js";
import { around, chart } from "../../lib/chart.js";
import { card, h, note, show } from "../../lib/dom.js";
import { counted, fieldName, figure, figureWithin, percent, shareTick } from "../../lib/words.js";

const COLOURS = ["--accent", "--second", "--third", "--fourth"];
const HOUR = 3_600_000; // ms
const FLAT = 0.1; // of probability: the least that the axis spans, so that no effect looks like none

export function effectPanel() {
  const [title, plot, list, remark] = [h("h2"), chart(210), h("div"), note()];

  function draw(effect) {
    const { field, kind, values, unit, lines, examples } = effect;
    const isLine = !["category", "text"].includes(kind) && values.length > 1;
    const subject =
      unit === "quantity"
        ? "prediction"
        : lines.length > 1
          ? `${unit} of each class`
          : `${unit} of “${lines[0]?.class}”`;
    const change = kind === "text" ? "each of these words added" : `${fieldName(field)} set to each value`;
    show(title, "The effect of ", h("bdi", fieldName(field)));
    plot.element.hidden = !isLine || !lines.length;
    if (!lines.length || (!isLine && values.length < 2 - (kind === "text"))) {
      show(list);
      return show(remark, "The server has not seen this field vary yet, so there is nothing to plot.");
    }
    show(remark, `The mean ${subject} for ${counted(examples, "example")}, with ${change}.`);
    show(list, !isLine && lines.map((line) => barsOf(effect, line)));
    if (isLine) plot.draw(figureOf(effect));
  }
  return { element: card("effect", title, remark, plot.element, list), draw };
}

function readerOf({ unit, lines }) {
  const [least, most] = around(lines.flatMap(({ answers }) => answers));
  return unit === "probability" ? percent : (value) => figureWithin(value, (most - least) / 2);
}

function barsOf(effect, { class: name, usual, answers }) {
  const read = readerOf(effect);
  const rows = effect.values.map((value, n) => ({ name: value, size: answers[n] - usual, text: read(answers[n]) }));
  const full = Math.max(...rows.map(({ size }) => Math.abs(size)), effect.unit === "probability" ? FLAT / 2 : 0);
  const sides = [`under the usual ${read(usual)}`, "over it"];
  return [
    effect.lines.length > 1 && h("h3", name),
    bars(
      rows.sort((a, b) => b.size - a.size),
      { full, sides },
    ),
  ];
}

function figureOf(effect) {
  const { field, kind, values, unit, lines } = effect;
  const x = kind === "date" ? values.map(timeOf) : values;
  const span = x.at(-1) - x[0];
  const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 7, useGrouping: "min2" });
  const readX = kind === "date" ? (time) => dateOf(time, span, values[0]) : number;
  const answers = lines.flatMap((line) => line.answers);
  const [least, most] = around(answers);
  const room = Math.max(FLAT - (most - least), 0) / 2;
  const read = readerOf(effect);
  const ends = (line) =>
    `from ${read(line.answers[0])} at ${values[0]} to ${read(line.answers.at(-1))} at ${values.at(-1)}`;
  return {
    lines: lines.map((line, n) => ({ label: line.class ?? "prediction", x, y: line.answers, colour: COLOURS[n] })),
    x: { label: fieldName(field), read: readX, tick: readX, range: [x[0], x.at(-1)] },
    y:
      unit === "probability"
        ? { read, tick: shareTick, range: [Math.max(least - room, 0), Math.min(most + room, 1)] }
        : { read, tick: (value) => (Math.abs(value) >= 1e6 ? figure(value) : number(value)), range: [least, most] },
    summary: lines.map((line) => `${line.class ?? "The prediction"} goes ${ends(line)}.`).join(" "),
  };
}

const isClock = (value) => value[2] === ":";
const timeOf = (value) =>
  Date.parse(isClock(value) ? `1970-01-01T${value}Z` : value.includes("T") ? `${value}Z` : value);

function dateOf(time, span, like) {
  const text = new Date(time).toISOString();
  return isClock(like) || span < 48 * HOUR ? text.slice(11, 16) : text.slice(0, 10);
}
