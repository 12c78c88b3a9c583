// A box for a text, a sentence or JSON. What is typed is read as it was meant, or else refused with the cause.

import { h, labelled } from "../../lib/dom.js";

const EXAMPLE_KEYS = ["x", "y", "weight", "id"];
const MEANT_AS_JSON = /^\{\s*["'}]|^\{?\s*"?x"?\s*:/; // even in a box for text
const ONE_LINE = 30; // fields, past which JSON is not spread over lines

export function textBox(model, profileNow) {
  const { input, task, fields } = profileNow();
  const isText = fields.some(({ name, kind }) => name === "" && kind !== "vector");
  const hint =
    (input === "tokens" && "A sentence, or a JSON list of tokens") ||
    (task === "choice" && "A context and its candidates, as JSON") ||
    (model.spec.learner === "dictionary" && "A signal as JSON, with null for a gap to fill") ||
    (isText ? "A text. The order of its words does not count, and is not kept." : "Features as JSON");
  const box = h(isText || input === "tokens" ? "textarea" : "textarea.code", { spellcheck: false, rows: 4 });

  function fill({ x, candidates }) {
    const isPlain = input === "tokens" && x.every((token) => typeof token === "string" && /^\S+$/.test(token));
    if (candidates)
      box.value = `{"x": ${oneLine(x)},\n "candidates": [\n  ${candidates.map(oneLine).join(",\n  ")}\n]}`;
    else if (isPlain || (isText && typeof x === "string")) box.value = [x].flat().join(" ");
    else box.value = Array.isArray(x) || Object.keys(x).length > ONE_LINE ? oneLine(x) : JSON.stringify(x, null, 2);
  }

  function read() {
    const typed = box.value.trim();
    if (!typed) throw new Error("type an example first");
    const isWords = (isText || (input === "tokens" && !isList(typed))) && !MEANT_AS_JSON.test(typed);
    const json = isWords ? JSON.stringify(input === "tokens" ? typed.split(/\s+/) : typed) : typed;
    const body = isWhole(parsed(json), profileNow()) ? json : `{"x": ${json}}`; // as typed, so that long ids stay exact
    const example = JSON.parse(body);
    if ("id" in example) throw new Error("leave out the id: with one, the example would be kept to be learned");
    if (task === "choice" && !example.candidates) throw new Error('add the "candidates" to choose among');
    if (input === "features") checkFields(example.x, profileNow(), model.spec);
    return { body, example };
  }
  return { element: labelled(hint, box), fill, read };
}

const oneLine = (value) =>
  JSON.stringify(value, null, 1)
    .replace(/([[{])\n */g, "$1")
    .replace(/\n *([\]}])/g, "$1")
    .replace(/\n */g, " ");
const isObject = (value) => value?.constructor === Object;

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch (error) {
    const bare = json.replace(/"(\\.|[^"\\])*"/g, "");
    const excess = (open, close) => bare.split(open).length - bare.split(close).length;
    const lacking = [..."{}[]"].find((mark, n, marks) => excess(marks[n ^ 1], mark) > 0);
    throw new Error(`this is not JSON: ${lacking ? `a ${lacking} is missing` : error.message}`);
  }
}

function isList(typed) {
  try {
    return JSON.parse(typed).every((token) => typeof token === "string" || Array.isArray(token));
  } catch {
    return /^\[\s*\[?\s*"/.test(typed);
  }
}

/** Whether it is a body such as {"x": …}, and not the features alone, of which one may be called x. */
function isWhole(value, { task, fields }) {
  if (!isObject(value) || task === "choice") return task === "choice" && isObject(value);
  if (!("x" in value) || Object.keys(value).some((key) => !EXAMPLE_KEYS.includes(key))) return false;
  const own = fields.filter(({ path }) => path[0] === "x" && path.length);
  if (!isObject(value.x)) return !own.length;
  return !own.some(({ path }) => path[1] in value.x);
}

/** The server lets an unknown field pass where fields come and go. Here it is more likely a slip. */
function checkFields(x, { fields, more_fields }, { columns, label }) {
  if (!fields.length || more_fields) return;
  const known = [...new Set(fields.map(({ name, path }) => path[0] ?? name))].filter(Boolean);
  if (Array.isArray(x) && x.some((item) => isObject(item) && "x" in item)) throw new Error("try one example at a time");
  if (!isObject(x)) {
    if (Array.isArray(x) || known.length < fields.length) return;
    throw new Error(`this model takes named fields, such as {${JSON.stringify(known[0])}: …}`);
  }
  const allowed = [...known, ...Object.keys(columns ?? {}), `${label}`].map((name) => name.toLowerCase());
  const stranger = Object.keys(x).find((name) => !/^\d+$/.test(name) && !allowed.includes(name.trim().toLowerCase()));
  if (stranger === undefined) return;
  const lacking = known.filter((name) => !(name in x));
  const listed = (lacking.length ? lacking : known).slice(0, 8).join(", ");
  const advice = !known.length
    ? "It takes x itself, with no names"
    : `${lacking.length ? "Not given" : "Its fields"}: ${listed}`;
  throw new Error(`this model has no field “${stranger}”. ${advice}`);
}
