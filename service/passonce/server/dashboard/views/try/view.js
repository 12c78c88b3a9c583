// Trying a prediction: in a form made from the model's fields, as text or JSON, or with an image.

import { get, pathOf, query, seldom, send } from "../../lib/api.js";
import { button, card, h, note, notice, show } from "../../lib/dom.js";
import { sentence } from "../../lib/words.js";
import { answerOf } from "./answers.js";
import { fieldsForm, fitsForm, typicalX } from "./form.js";
import { imagePad } from "./image.js";
import { textBox } from "./typed.js";

const MISLEADING = ["unknown_field", "field_kind"]; // with these, the answer is to another question than was meant

// An editor is { element, fill(example), read() }. `read` gives { body, example, doubts }, or throws what is wrong.

export function tryView() {
  const profileOf = seldom("profile");
  const [modes, room, more] = [h("div.switch"), h("div"), h("span")];
  const submit = h("button.primary", "Predict");
  const form = h("form.stack", { noValidate: true }, room, h("div.row.start", submit, more));
  const answer = h("div.stack", { ariaLive: "polite" }, note("Press Predict. Nothing that you try here is learned."));
  let model, profile, editors, editor, shape, isTouched;
  let [turn, next] = [0, 0];

  function use(name, example) {
    editor = editors[name];
    if (example) editor.fill(example);
    room.replaceChildren(editor.element);
    const mode = (other) => h("button", { ariaPressed: other === name, onclick: () => use(other, carried()) }, other);
    show(modes, Object.keys(editors).length > 1 && Object.keys(editors).map(mode));
  }

  function carried() {
    try {
      return editor.read().example;
    } catch {
      return null; // what cannot be read stays where it was typed
    }
  }

  function fillWithAnother() {
    editor.fill(profile.examples[next++ % profile.examples.length]);
    form.requestSubmit();
  }

  form.oninput = () => (isTouched = true);
  form.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    isTouched = true;
    const mine = ++turn;
    answer.ariaBusy = true;
    const shown = await predict(model, profile, editor).catch((error) => notice(sentence(error.message)));
    if (mine !== turn) return;
    answer.ariaBusy = false;
    show(answer, shown);
    answer.scrollIntoView({ block: "nearest" });
  };

  async function update(latest) {
    [model, profile] = [latest, await profileOf(latest)];
    const now = JSON.stringify([profile.input, profile.fields.map(({ name, kind }) => [name, kind])]);
    show(more, profile.examples.length > 1 && button("Another example", fillWithAnother));
    if (now === shape || isTouched) return;
    shape = now;
    editors = editorsFor(
      model,
      () => profile,
      () => form.requestSubmit(),
    );
    use(Object.keys(editors)[0], await firstExample(model, profile));
    form.hidden = false;
  }

  form.hidden = true;
  const question = card("question", h("div.row", h("h2", "Example"), modes), form);
  return { element: h("div.halves", question, card("answer", h("h2", "Answer"), answer)), update };
}

function editorsFor(model, profileNow, submit) {
  if (profileNow().input === "images") return { Image: imagePad(model, profileNow(), submit) };
  const box = textBox(model, profileNow);
  return fitsForm(profileNow()) ? { Form: fieldsForm(profileNow()), JSON: box } : { JSON: box };
}

/** A form starts from each field's typical value. Anything else starts from a learned example, if there is one. */
async function firstExample(model, profile) {
  const { fields, examples, choices } = profile;
  if (choices?.length) return { x: examples[0].x, candidates: choices.slice(0, 5).map(({ x }) => x) };
  const typical = fields.find(({ name }) => name === "")?.typical;
  if (typical) return { x: typical };
  if (fitsForm(profile)) return null;
  if (examples.length || profile.input !== "features") return examples[0];
  if (model.spec.learner !== "dictionary") return { x: typicalX(fields) };
  const { atoms, offset = atoms[0], fields: names } = await get(pathOf(model.name, "weights"));
  const mean = offset.map((value) => Number(value.toPrecision(6)));
  return { x: names ? Object.fromEntries(names.map((name, n) => [name, mean[n]])) : mean };
}

async function predict(model, profile, editor) {
  const { body, example, doubts = [] } = editor.read();
  const { task, input } = profile;
  const wants = task === "choice" || input !== "features" ? {} : { explain: true };
  if ("coverage" in model.metrics && task === "regression") wants.quantiles = "0.05,0.95";
  const reply = await send(
    "POST",
    query(task === "choice" ? "choose" : "predict", { model: model.name, ...wants }),
    body,
  );
  const { warnings = [] } = reply;
  const faults = warnings.filter(({ kind }) => MISLEADING.includes(kind));
  if (faults.length) return faults.map(({ detail }) => notice(sentence(detail)));
  const remarks = [...doubts, ...warnings.map(({ detail }) => detail)].map((text) => notice(sentence(text)));
  const { label } = model.spec;
  const subject = label && !/^(-?\d+|y|first|last)$/.test(label) && note(label);
  return [remarks, subject, await answerOf(reply, example, model, profile)];
}
