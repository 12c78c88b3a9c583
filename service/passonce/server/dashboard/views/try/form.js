// A form with a control for each of the model's fields.

import { h } from "../../lib/dom.js";
import { exact } from "../../lib/words.js";

const MOST_FIELDS = 60;
const NUMERAL = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

let lists = 0;

export const fitsForm = ({ input, fields }) =>
  input === "features" &&
  fields.length > 0 &&
  fields.length <= MOST_FIELDS &&
  fields.every(({ name, kind }) => name && kind !== "vector");

export function fieldsForm({ fields }) {
  const controls = fields.map(controlFor);
  const fill = (valueOf) => fields.forEach((field, n) => (controls[n].value = textOf(valueOf(field))));
  fill(typicalOf);

  function read() {
    const filled = fields.map((field, n) => [field, controls[n].value.trim()]).filter(([, text]) => text);
    if (!filled.length) throw new Error("fill in at least one field");
    const x = nested(filled.map(([field, text]) => [field, valueOf(field, text)]));
    const doubts = filled.map((pair) => doubtAbout(...pair)).filter(Boolean);
    return { body: JSON.stringify({ x }), example: { x }, doubts };
  }

  return {
    element: h(
      "div.fields",
      fields.map((field, n) => labelFor(field, controls[n])),
    ),
    fill: ({ x }) =>
      fill(({ path }) => path.reduce((place, name) => (Object.hasOwn(place ?? 0, name) ? place[name] : null), x)),
    read,
  };
}

export const typicalX = (fields) =>
  nested(fields.filter(({ typical }) => typical != null).map((field) => [field, typicalOf(field)]));

/** From pairs of a field and its value. No prototype is in the way of a field called `__proto__`. */
function nested(pairs) {
  const x = Object.create(null);
  for (const [{ path }, value] of pairs)
    path.slice(0, -1).reduce((place, name) => (place[name] ??= Object.create(null)), x)[path.at(-1)] = value;
  return x;
}

/** With no more digits than its range calls for. */
function typicalOf({ kind, typical, range }) {
  if (kind !== "number" || typical === null || Number.isInteger(typical)) return typical;
  const places = 3 - Math.floor(Math.log10(range?.[1] - range?.[0] || Math.abs(typical) / 100));
  return places > 100 ? typical : Number(typical.toFixed(Math.max(places, 0)));
}

const controlFor = ({ name, kind }) =>
  h(kind === "text" ? "textarea" : "input", { ariaLabel: name, autocomplete: "off", placeholder: "missing" });

function labelFor({ name, kind, range, values }, control) {
  const list =
    values &&
    h(
      "datalist",
      { id: `values-${lists++}` },
      values.map((value) => h("option", { value })),
    );
  if (list) control.setAttribute("list", list.id);
  const ends = kind !== "date" && range?.map(exact);
  const hint = ends && ends[0] !== ends[1] ? ends.join(" to ") : kind === "code" ? "number" : kind;
  return h(
    kind === "text" ? "label.field.wide" : "label.field",
    h("span", h("bdi", name), " ", h("small", hint)),
    control,
    list,
  );
}

const textOf = (value) => (value == null ? "" : typeof value === "object" ? JSON.stringify(value) : `${value}`);

/** A number goes as one, so that no setting of the decimal mark can change it. A set of categories is typed as JSON. */
function valueOf({ name, kind, also }, text) {
  if (kind === "category" && /^\[".*"\]$/s.test(text)) return JSON.parse(text);
  if (kind !== "number" && kind !== "code") return text;
  if (NUMERAL.test(text)) return Math.abs(text) < Number.MAX_SAFE_INTEGER ? Number(text) : text;
  if (also || /^(true|false)$/i.test(text)) return text;
  throw new Error(`the field ${name} holds numbers, such as 1234.5, and “${text}” is not one`);
}

/** The range is only a sample's, so a number is doubted once it is as far outside as the range is wide. */
function doubtAbout(field, text) {
  if (isUnseen(field, text)) return `the model has never seen “${text}” in ${field.name}`;
  const [least, most] = field.range ?? [];
  const isFar = least < most && Math.max(text - most, least - text) > most - least;
  return isFar && `${text} is far from the usual values of ${field.name}, so the answer is a guess`;
}

function isUnseen({ kind, categories, values }, text) {
  const isKnown = (value) => value.toLowerCase() === text.toLowerCase();
  return kind === "category" && values.length >= categories && !text.startsWith('["') && !values.some(isKnown);
}
