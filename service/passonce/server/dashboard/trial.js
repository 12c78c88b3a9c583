// The box in which to try a prediction.

import { post } from "./api.js";
import { bars, byId, h, show } from "./dom.js";
import { picture } from "./weights.js";
import { chance, figure } from "./words.js";

const MOST_CLASSES = 5;
const MOST_REASONS = 5;
const HINTS = {
  crf: ["A sentence, or a JSON list of tokens", "Ada wrote to London"],
  dictionary: ["A signal, as a JSON list", "[0.5, 1, 0, 2]"],
};

const box = byId("example");
let model, learned, untouched;

box.addEventListener("input", () => (untouched = false));
box.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.form.requestSubmit();
});
box.form.onsubmit = async (event) => {
  event.preventDefault();
  const asked = model;
  const view = await predict(box.value.trim()).catch((error) => h("p.error", error.message));
  if (asked.name === model.name) show(byId("answer"), view);
};

/** Point the box at a model. `weights`, once they are known, suggest an example. */
export function aimTrial(chosen, weights) {
  if (chosen.name !== model?.name) {
    [box.value, untouched] = ["", true];
    show(byId("answer"));
  }
  [model, learned] = [chosen, weights];
  const [hint, placeholder] = HINTS[model.spec.learner] ?? ["Features as JSON, or plain text", '{"age": 31}'];
  show(byId("example-hint"), hint);
  box.placeholder = placeholder;
  if (untouched && weights && !box.value && model.spec.learner !== "crf") box.value = suggestion(weights);
}

/** An example made of the features that weigh most. Names alone cannot tell the words of a text from numbers. */
function suggestion({ weights = [], atoms = [], fields }) {
  const signal = atoms[0]?.map((value) => Number(value.toFixed(2)));
  if (signal) return JSON.stringify(fields ? Object.fromEntries(fields.map((name, n) => [name, signal[n]])) : signal);
  const record = new Map();
  for (const { feature } of weights) {
    const [, field, text] = feature.match(/^([^=:@(]+)(?:[=:](.*))?$/s) ?? [];
    if (field && !record.has(field)) record.set(field, text ?? 1);
  }
  const sure = [...record].some(([field, value]) => value !== 1 || /^\d+$/.test(field));
  return sure ? `{${[...record].map((pair) => pair.map((part) => JSON.stringify(part)).join(": ")).join(", ")}}` : "";
}

async function predict(typed) {
  const tagging = model.spec.learner === "crf";
  const json = /^[[{]/.test(typed) ? typed : JSON.stringify(tagging ? typed.split(/\s+/) : typed);
  const x = JSON.parse(json);
  const answer = await post(`predict?explain=true&model=${encodeURIComponent(model.name)}`, `{"x": ${json}}`);
  if (answer.y === null) return h("p", "The model has learned nothing yet.");
  return tagging ? tagged(x, answer) : answer.code ? rebuilt(answer) : decided(answer);
}

const tagged = (tokens, { y }) =>
  h(
    "p.tagged",
    tokens.map((token, n) => h(y[n] === "O" ? "span" : "span.marked", `${[token].flat()[0]}`, h("small", y[n]))),
  );

function rebuilt({ y, code, score, explanation }) {
  const worst = ({ feature, value, expected }) =>
    h("li", `x[${feature}] is ${figure(value)}, and ${figure(expected)} was expected`);
  return [
    h(
      "p.verdict",
      `Novelty ${figure(score)}`,
      h("small", `rebuilt from ${code.filter(Boolean).length} of ${code.length} atoms`),
    ),
    Array.isArray(y) && h("div.atoms", picture(y, "the reconstruction", learned ?? {})),
    h("ul.note", explanation.map(worst)),
  ];
}

function decided({ y, proba, score, std, base, explanation }) {
  const likeliest = Object.entries(proba ?? {})
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_CLASSES);
  const quantity = !proba && score === undefined;
  const aside = quantity ? std !== undefined && `± ${figure(std)}` : !proba && `score ${figure(score)}`;
  const reason = ({ feature, value, effect }) => ({
    name: feature,
    note: !/[=:]/.test(feature) && figure(value),
    size: effect,
    text: figure(effect),
  });
  const unit = quantity ? "the prediction" : proba ? "its log odds" : "its score";
  return [
    h("p.verdict", quantity ? figure(y) : `${y}`, aside && h("small", aside)),
    bars(
      likeliest.map(([name, size]) => ({ name, size, text: chance(size) })),
      1,
    ),
    h("p.note", explanation.length ? `What each feature added to ${unit}:` : "No feature moved this answer."),
    bars(explanation.slice(0, MOST_REASONS).map(reason)),
    h("p.note", `With no features, ${unit} would be ${figure(base)}.`),
  ];
}
