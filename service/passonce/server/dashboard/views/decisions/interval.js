// A regression's intervals: how often they hold, and how wide they are from low predictions to high ones.

import { query, seldom, send } from "../../lib/api.js";
import { around, chart } from "../../lib/chart.js";
import { card, h, note, options, show } from "../../lib/dom.js";
import { counted, figure, figureWithin, percent, tick } from "../../lib/words.js";
import { verdict } from "../overview/verdicts.js";

const LEVELS = { "50%": [0.25, 0.75], "80%": [0.1, 0.9], "90%": [0.05, 0.95], "98%": [0.01, 0.99] };
const LEEWAY = 0.05; // of coverage

export function intervalView() {
  const profileOf = seldom("profile");
  const level = h(
    "select",
    { ariaLabel: "Level" },
    options(
      Object.keys(LEVELS).map((name) => [name, `${name} interval`]),
      "90%",
    ),
  );
  const [figures, remark, plot] = [h("div.verdicts"), note(), chart(280)];
  let drawn = {};

  async function update(model) {
    level.onchange = () => dispatchEvent(new Event("acted"));
    const { examples } = await profileOf(model);
    const name = level.value;
    if (examples !== drawn.examples || name !== drawn.name)
      drawn = { examples, name, rows: await intervals(model, examples, LEVELS[name]) };
    const { rows } = drawn;
    const { coverage, examples: scored } = "coverage" in model.metrics.recent ? model.metrics.recent : model.metrics;
    const width = rows.map(({ low, high }) => high - low).sort((a, b) => a - b)[rows.length >> 1];
    const tone = Math.abs(coverage - 0.9) < LEEWAY ? "good" : "bad";
    show(
      figures,
      verdict("Do its intervals hold?", {
        tone,
        answer: percent(coverage),
        detail: `of the latest ${counted(scored, "label")} fell within their 90% intervals.`,
      }),
      rows.length > 0 &&
        verdict("How wide are they?", { answer: figure(width), detail: `is the usual width of a ${name} interval.` }),
    );
    if ((plot.element.hidden = !rows.length))
      return show(remark, "They will be drawn once this server has seen it learn.");
    show(
      remark,
      `For ${counted(rows.length, "example")} that it has learned, so the labels fit better than new ones will. Ask for quantiles=${LEVELS[name]}.`,
    );
    const x = rows.map(({ y }) => y);
    const line = (label, key, style) => ({ label, x, y: rows.map((row) => row[key]), colour: "--accent", ...style });
    const lines = [
      line("high", "high", { dash: true }),
      line("low", "low", { dash: true }),
      line("label", "label", { dots: true, colour: "--second" }),
    ];
    const read = (value) => figureWithin(value, width / 2);
    plot.draw({
      lines,
      band: true,
      x: { label: "prediction", read, tick, range: around(x) },
      y: { read, tick, range: around(lines.flatMap(({ y }) => y)) },
      summary: `The ${name} interval is usually ${figure(width)} wide.`,
    });
  }
  const panel = card("interval", h("div.row", h("h2", "Intervals"), level), remark, plot.element);
  return { element: h("div.stack", figures, panel), update };
}

/** By rising prediction. */
async function intervals({ name }, examples, levels) {
  if (!examples.length) return [];
  const body = JSON.stringify(examples.map(({ x }) => ({ x })));
  const { predictions } = await send("POST", query("predict", { model: name, quantiles: levels }), body);
  const row = ({ y, quantiles }, n) => ({
    y,
    low: quantiles[levels[0]],
    high: quantiles[levels[1]],
    label: Number(examples[n].y),
  });
  return predictions.map(row).sort((a, b) => a.y - b.y);
}
