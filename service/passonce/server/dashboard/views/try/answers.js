// A prediction as people read it, for each sort of model.

import { bars } from "../../lib/bars.js";
import { h, note } from "../../lib/dom.js";
import { chance, exact, featureName, figure, figureWithin, wholePercent } from "../../lib/words.js";
import { rebuilt } from "./signal.js";

const MOST_CLASSES = 5;
const MOST_REASONS = 6;
const UNSURE = 0.8;

export function answerOf(reply, example, model, profile) {
  if (profile.task === "choice") return chosen(reply, example);
  if (typeof reply.confidence === "number")
    return headline(reply.y ?? "No reading", `confidence ${chance(reply.confidence)}`);
  if (reply.y === null) return note("The model has learned nothing yet.");
  if (profile.input === "tokens") return tagged(reply, example.x);
  if (reply.code) return rebuilt(reply, example.x, model);
  if (profile.task === "regression") return quantity(reply, profile);
  return classified(reply, model, profile);
}

const headline = (answer, aside) => h("p.headline", h("bdi", `${answer}`), " ", aside && h("small", aside));

function quantity(reply, profile) {
  const { y, std, quantiles, base } = reply;
  const [low, high] = Object.values(quantiles ?? {}).map((bound) => figureWithin(bound, std));
  return [
    headline(figureWithin(y, std), std > 0 && `± ${figureWithin(std, std)}`),
    quantiles && h("p", `Nine times in ten, between ${low} and ${high}.`),
    reasons(reply, profile, ["lowers it", "raises it"], `With no features it would be ${figureWithin(base, std)}.`),
  ];
}

function classified(reply, { spec }, profile) {
  const { y, proba, scores, base } = reply;
  const ranked = Object.entries(proba ?? scores).sort((a, b) => b[1] - a[1]);
  const rows = ranked
    .slice(0, MOST_CLASSES)
    .map(([name, size]) => ({ name, size, text: proba ? chance(size) : figure(size) }));
  const subject = Array.isArray(y) ? ranked[0]?.[0] : `${y}`;
  const sides = [`against “${subject}”`, `for “${subject}”`];
  const start = (unit) => `With no features, its ${unit} would be ${figure(base)}.`;
  return [
    headline(
      Array.isArray(y) ? y.join(", ") || "No label" : y,
      spec.threshold && `at the threshold ${figure(spec.threshold)}`,
    ),
    ranked.length === 1 && !Array.isArray(y) && note("It has seen only one class so far."),
    bars(rows, proba ? { full: 1 } : {}),
    reply.explanation && reasons(reply, profile, sides, start(proba ? "log odds" : "score")),
  ];
}

function reasons({ explanation }, { fields }, sides, remark) {
  if (!explanation.length) return note("No feature moved this answer.");
  const isNumber = (feature) => fields.some(({ name }) => name === feature);
  const row = ({ feature, value, effect }) => ({
    name: featureName(feature),
    note: isNumber(feature) && `= ${exact(value)}`,
    size: effect,
    text: figure(Math.abs(effect)),
  });
  return [
    h("h3", "Why"),
    bars(explanation.slice(0, MOST_REASONS).map(row), { sides }),
    note(`Each bar is the answer less the answer without that feature. ${remark}`),
  ];
}

function tagged({ y, confidence }, tokens) {
  const token = (tag, n) =>
    h(
      tag === "O" ? "span" : "span.marked",
      h("bdi", `${[tokens[n]].flat()[0]}`),
      h("b", tag),
      h(confidence[n] < UNSURE ? "small.unsure" : "small", wholePercent(confidence[n])),
    );
  return [h("p.tagged", y.map(token)), note("Under each tag is the model's confidence in it.")];
}

function chosen({ choice, ranking, scores }, { candidates }) {
  const named = (candidate) =>
    typeof candidate === "object"
      ? Object.entries(candidate)
          .map(([name, value]) => `${name}=${JSON.stringify(value).replace(/^"|"$/g, "")}`)
          .join(", ")
      : `${candidate}`;
  const rows = ranking
    .slice(0, 20)
    .map((n) => ({ name: named(candidates[n]), size: scores[n], text: figure(scores[n]) }));
  return [headline(named(candidates[choice])), bars(rows), note("The reward expected of each candidate.")];
}
