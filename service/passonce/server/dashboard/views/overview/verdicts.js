// The answers to the first screen's three questions. Each is { tone, answer, detail }.

import { card, h, note } from "../../lib/dom.js";
import { count, counted, nameOf, reading, titleOf } from "../../lib/words.js";
import { mean, metricsOf } from "../curve.js";
import { isAhead } from "./challengers.js";

const FEW = 50; // examples
const RECENT = 1000; // examples, as in the model's metrics
const SETTLED = 3 * RECENT;
const RARE = 0.9; // the accuracy of a blind guess, past which accuracy says little
const HEADLINES = ["f1", "micro_f1", "accuracy", "reward", "rmse"];
const NOTABLE = 0.15; // a change of the loss
const SLIPS = 8; // examples

export const verdict = (question, { tone = "plain", answer, detail }) =>
  card("verdict", h("h2", question), h(`strong.${tone}`, answer), note(detail));

export function quality({ metrics: { recent }, warnings = [] }) {
  if (!recent?.examples) return { answer: "Too early to tell", detail: "No example has been scored yet." };
  const { examples, baseline = {} } = recent;
  const prefersRanking = "pr_auc" in recent && (baseline.accuracy > RARE || !beats("accuracy", recent));
  const metric = prefersRanking ? "pr_auc" : HEADLINES.find((name) => name in recent);
  if (!metric) return { answer: "See its metrics", detail: "They are below the curve." };
  const figure = `${titleOf(metric)} ${reading(metric, recent[metric])}`;
  const span = `the latest ${counted(examples, "example")}`;
  if (examples < FEW)
    return { answer: "Too early to tell", detail: `${figure}, on only ${counted(examples, "example")}.` };
  if (warnings.some(({ kind }) => kind === "leak"))
    return {
      tone: "bad",
      answer: "Suspiciously good",
      detail: `${figure}, but a column seems to give the label away.`,
    };
  if (!(metric in baseline)) return { answer: figure, detail: `On ${span}.` };
  const blind = `a blind guess gets ${reading(metric, baseline[metric])}`;
  if (beats(metric, recent)) return { tone: "good", answer: figure, detail: `On ${span}, where ${blind}.` };
  return { tone: "bad", answer: "No better than guessing", detail: `${figure} on ${span}, and ${blind}.` };
}

/** Whether it is ahead of the baseline by two standard errors, or so. */
function beats(metric, recent) {
  const [own, blind, n] = [recent[metric], recent.baseline[metric], recent.examples];
  if (metric === "rmse") return own < blind * (1 - 2 / n) * 0.99;
  if (metric === "pr_auc") return recent.auc > 0.5 + 2 / Math.sqrt(12 * n * blind * (1 - blind));
  return own > blind + 2 * Math.sqrt((blind * (1 - blind)) / n);
}

/** The end of the curve, against the stretch before it. */
export function trend(curve) {
  const [metric] = metricsOf(curve);
  const [values, total] = [curve.metrics[metric] ?? [], curve.examples.at(-1)];
  if (values.length < 16)
    return { answer: "Too early to tell", detail: "It takes a few hundred examples to see a trend." };
  const last = Math.min(curve.examples.filter((seen) => seen > total - RECENT).length, values.length >> 2);
  const earlier = values.slice(values.length >> 1, -last);
  const [now, before] = [mean(values.slice(-last)), median(earlier)];
  const noise = (1.5 * median(earlier.map((value) => Math.abs(value - before)))) / Math.sqrt(last);
  const span = total - curve.examples.at(-last - 1);
  const blind = median(curve.metrics.baseline ?? [metric === "error" ? 0.5 : 0]);
  const slight = blind * (0.02 + SLIPS / span); // near a loss of 0, a few examples make any ratio
  const least = Math.max(NOTABLE * Math.abs(before), 3 * noise, slight);
  const rise = metric === "reward" ? before - now : now - before;
  const figures = `${titleOf(metric)} is ${reading(metric, now)} on the latest ${count(span)}, and was ${reading(metric, before)} before.`;
  const drift = curve.drift.at(-1);
  if (rise > least) return { tone: "bad", answer: "Worse than it was", detail: figures };
  const detail = drift > total / 2 ? `${figures} The data changed at ${count(drift)}.` : figures;
  if (rise > 0 && drift > total - span) return { answer: "Just changed", detail };
  return { tone: "good", answer: rise < -least ? "Improving" : "Steady", detail };
}

/** A warning stays listed for ever. It needs nobody once its column is left out, or its drift is long got over. */
export function isPast({ kind, detail }, { columns, table_width }, curve) {
  const isNamed = !table_width; // with no header, `columns` and the warnings count differently
  if (isNamed && ["id_column", "leak", "mixed_column"].includes(kind))
    return Object.entries(columns ?? {}).some(([name, role]) => role === "ignore" && isAbout(name, detail));
  return kind === "drift" && curve.drift.at(-1) < curve.examples.at(-1) - SETTLED && trend(curve).tone === "good";
}

const isAbout = (column, detail) => detail.startsWith(`the column '${column}'`);

export function attention({ challengers }, warnings, { drift }) {
  const ahead = challengers.find(({ comparison }) => isAhead(comparison));
  const lead = ahead && `${ahead.name} is ahead, and could be promoted.`;
  const kinds = [...new Set(warnings.map(({ kind }) => nameOf(kind)))].join(", ");
  if (kinds)
    return { tone: "bad", answer: counted(warnings.length, "warning"), detail: [`See below: ${kinds}. `, lead] };
  if (ahead) return { answer: "A challenger", detail: lead };
  const detail = drift.length ? `It has got over the drift at ${count(drift.at(-1))}.` : "There are no warnings.";
  return { tone: "good", answer: "Nothing", detail };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
