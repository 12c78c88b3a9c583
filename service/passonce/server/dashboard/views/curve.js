// The learning curve of a model and of its challengers, with a mark wherever drift was seen.

import { around, chart } from "../lib/chart.js";
import { card, h, options, show } from "../lib/dom.js";
import { compact, count, figure, isShare, percent, shareTick, tick, titleOf } from "../lib/words.js";

const RIVAL_COLOURS = ["--second", "--third", "--fourth"];
const WIDE = 8; // times the usual loss. A curve that reaches so high gets a logarithmic scale.
const WIDEST = 1e9;
const SMOOTHED = 100; // examples. A mean of fewer shows mostly their luck.

export const MOST_RIVALS = RIVAL_COLOURS.length;

/** The metrics of a curve that are worth drawing, the chief one first. */
export function metricsOf(curve) {
  const names = Object.keys(curve.metrics).filter((name) => name !== "baseline");
  return names.includes("reward") ? ["reward", "value"] : names;
}

/** Each point is a mean with those just before it. Squares are drawn as their root, which is in the label's units. */
function drawn({ examples, metrics }, metric, series = metric) {
  const step = examples[1] - examples[0] || SMOOTHED;
  const points = Math.ceil(Math.min(SMOOTHED / step, examples.length / 8));
  const means = metrics[series]?.map((_, at, values) => mean(values.slice(Math.max(at + 1 - points, 0), at + 1)));
  return metric === "squared_error" ? means?.map(Math.sqrt) : means;
}

export const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** `draw` takes the model, its curve, and optionally `rivals`, each a description with a `curve`, and a `slider`. */
export function learningCurve(title, ...below) {
  const choice = h("select", { ariaLabel: "Metric" });
  const scale = h("small");
  const plot = chart();
  const element = card("curve", h("div.row", h("h2", title, " ", scale), choice), plot.element, below);

  function draw(model, curve, { rivals = [], slider } = {}) {
    const metrics = metricsOf(curve);
    show(choice, options(metrics.map((metric) => [metric, titleOf(metric)])));
    choice.hidden = metrics.length < 2;
    choice.onchange = () => draw(model, curve, { rivals, slider });
    if ((element.hidden = !metrics.length)) return;
    const metric = choice.value;
    const own = { label: model.name, x: curve.examples, y: drawn(curve, metric), colour: "--accent" };
    const others = rivals.map((rival, n) => rivalLine(rival, metric, RIVAL_COLOURS[n]));
    const lines = [own, ...others, baseline(model, curve, metric)].filter((line) => line?.y?.length);
    const y = axisFor(metric, lines);
    if (y.log) for (const line of lines) line.y = line.y.map((value) => Math.max(value, y.range[0]));
    show(scale, [choice.hidden && titleOf(metric), y.log && "logarithmic scale"].filter(Boolean).join(", "));
    const span = (line) => `${line.label} from ${count(line.x[0])} to ${count(line.x.at(-1))} examples`;
    plot.draw({
      lines,
      x: {
        label: "examples",
        read: count,
        tick: compact,
        range: [0, Math.max(own.x.at(-1), ...(slider?.stops ?? []))],
      },
      y,
      marks: curve.drift.map((x) => ({ x, label: "drift", colour: "--warning" })),
      slider,
      summary: `${titleOf(metric)} went from ${y.read(own.y[0])} to ${y.read(own.y.at(-1))}. Drift marks: ${curve.drift.length}. Lines: ${lines.map(span).join("; ")}.`,
    });
  }
  return { element, draw };
}

/** A challenger counts its own examples. Only those of the present comparison have a place among its leader's. */
function rivalLine({ name, version, comparison, curve }, metric, colour) {
  const first = curve.examples.findIndex((seen) => seen > version - comparison.examples);
  if (first < 0 || !comparison.examples) return null;
  const x = curve.examples.slice(first).map((seen) => seen + (comparison.offset ?? 0));
  return { label: name, x, y: drawn(curve, metric)?.slice(first), colour };
}

/** The curve has the baseline of its first metric. That of the error is always to answer the commonest class. */
function baseline({ metrics }, curve, metric) {
  const line = { label: "baseline", x: curve.examples, colour: "--muted", dash: true };
  if (curve.metrics.baseline && metric === metricsOf(curve)[0])
    return { ...line, y: drawn(curve, metric, "baseline") };
  const accuracy = metrics.baseline?.accuracy;
  return metric === "error" && accuracy && { ...line, y: line.x.map(() => 1 - accuracy) };
}

function axisFor(metric, lines) {
  const values = lines.flatMap((line) => line.y);
  const usual = lines[0].y.toSorted((a, b) => a - b)[lines[0].y.length >> 1];
  const [least, most] = [Math.min(...values), Math.max(...values)];
  if (isShare(metric)) return { read: percent, tick: shareTick, range: [0, 1.08 * most || 1] };
  if (["reward", "value"].includes(metric) || least < 0) return { read: figure, tick, range: around([0, least, most]) };
  if (most <= WIDE * usual || !usual) return { read: figure, tick, range: [0, 1.08 * most || 1] };
  return { read: figure, tick, log: true, range: [Math.max(least, usual / WIDE, most / WIDEST) / 1.5, 1.5 * most] };
}
