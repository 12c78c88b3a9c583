// All of a model's figures, folded away until they are wanted.

import { folded, note, table } from "../../lib/dom.js";
import { count, counted, reading, spaced, titleOf } from "../../lib/words.js";

const COUNTS = ["examples", "tokens", "characters", "positive"];

export function metricsPanel({ metrics, size }) {
  const { recent = {} } = metrics;
  const names = Object.keys(metrics).filter((key) => !COUNTS.includes(key) && Number.isFinite(metrics[key]));
  const columns = [
    [`Latest ${count(recent.examples ?? 0)}`, recent],
    ["Blind guess", recent.baseline],
    [`All ${count(metrics.examples ?? 0)}`, metrics],
  ].filter(([, figures]) => figures);
  const cell = (metric, figures) => (metric in figures ? reading(metric, figures[metric]) : "–");
  const row = (metric) => ({ cells: [titleOf(metric), ...columns.map(([, figures]) => cell(metric, figures))] });
  const sizes = Object.entries(size).filter(([of, n]) => of !== "bytes" && n > 0);
  const holds = sizes.map(([of, n]) => counted(n, spaced(of).replace(/(?<=ss)es$|s$/, ""))).join(", ");
  return folded(
    "All metrics",
    note(
      "Each example is scored before it is learned. ",
      "positive" in metrics && `The positive class is ${metrics.positive}.`,
    ),
    names.length > 0 && table(["Metric", ...columns.map(([title]) => title)], names.map(row)),
    holds && note(`It holds ${holds}.`),
  );
}
