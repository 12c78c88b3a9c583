// What a model has learned: its fields, how the answer moves with each, and its largest weights.

import { seldom } from "../../lib/api.js";
import { bar } from "../../lib/bars.js";
import { card, h, note, show, table } from "../../lib/dom.js";
import { chance, count, counted, fieldName, kindName, percent } from "../../lib/words.js";
import { effectPanel } from "./effect.js";
import { weightsPanel } from "./weights.js";

const WEIGHTS = 14;
const FEW = 8; // fields, under which there is room for the weights

export function fieldsView() {
  const [profileOf, weightsOf, effectOf] = ["profile", "weights", "effect"].map(seldom);
  const [list, effect, weights] = [card("list"), effectPanel(), card("weights")];
  const [left, right] = [h("div.stack", list), h("div.stack.beside", effect.element)];
  let chosen, drawnWeights;

  async function update(model) {
    const [profile, learned] = await Promise.all([profileOf(model), weightsOf(model, { top: WEIGHTS })]);
    const fields = profile.fields.filter(({ kind }) => kind !== "image").sort((a, b) => b.importance - a.importance);
    const hasEffect = (field) => profile.input === "features" && field.kind !== "vector";
    if (!fields.some(({ name }) => name === chosen)) chosen = fields.find(hasEffect)?.name;
    const choose = async (name) => {
      chosen = name;
      await update(model).catch(() => dispatchEvent(new Event("acted"))); // the refresh says what is wrong
      effect.element.scrollIntoView({ block: "nearest" });
    };
    const nameOf = (field) => {
      const text = h("bdi", fieldName(field.name));
      return hasEffect(field)
        ? h("button.quiet", { ariaPressed: field.name === chosen, onclick: () => choose(field.name) }, text)
        : text;
    };
    show(list, fields.length > 0 && fieldsTable(fields, profile.more_fields, nameOf));
    if (learned !== drawnWeights) show(weights, weightsPanel((drawnWeights = learned), profile, model));
    const shorter = fields.length > FEW || (fields.length && chosen === undefined) ? right : left;
    if (weights.parentNode !== shorter) shorter.append(weights);
    right.hidden = !fields.length;
    if ((effect.element.hidden = chosen === undefined)) return;
    const found = await effectOf(model, { field: chosen });
    if (found.field === chosen) effect.draw(found);
  }
  effect.element.hidden = true;
  return { element: h("div.halves", left, right), update };
}

function fieldsTable(fields, more, nameOf) {
  const most = Math.max(...fields.map(({ importance }) => importance));
  const columns = [
    ["Field", nameOf],
    ["Kind", ({ kind, length }) => (kind === "vector" ? `vector of ${count(length)}` : kindName(kind))],
    fields.some((field) => "missing" in field) && ["Missing", ({ missing }) => (missing ? chance(missing) : "none")],
    most >= 0 && ["Importance", ({ importance }) => h("span.share", bar(importance / most), percent(importance))],
  ].filter(Boolean);
  const rows = fields.map((field) => ({ key: field.name, cells: columns.map(([, cell]) => cell(field)) }));
  return [
    h("h2", "Fields"),
    most >= 0 &&
      note(
        "Importance is a field's share in how the answer varies on learned examples, which flatters names and ids. ",
        "Pick a field to see its effect.",
      ),
    table(
      columns.map(([title]) => title),
      rows,
    ),
    more > 0 && note(`And ${counted(more, "more field")}.`),
  ];
}
