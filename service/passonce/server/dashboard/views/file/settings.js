// How a file will be read, and what can be changed of that before it is learned.

import { get, query } from "../../lib/api.js";
import { card, folded, h, labelled, notice, options, show } from "../../lib/dom.js";
import { counted, sentence } from "../../lib/words.js";
import { columnsTable, labelSummary, obstacle, remarks } from "./preview.js";

const TASKS = [
  ["classification", "a class"],
  ["regression", "a quantity"],
  ["multilabel", "a list of labels"],
];
const CONVENTIONS = {
  decimal: ["Decimal mark", ["point", "1,234.5"], ["comma", "1.234,5"]],
  date_order: ["Dates", ["dmy", "day first"], ["mdy", "month first"]],
  delimiter: ["Delimiter", [",", "comma"], [";", "semicolon"], ["tab", "tab"], ["|", "bar"]],
};
const NAME_LENGTH = 58; // which leaves room for a number

/** `onStart` is told the model's name and the number of rows, once the server has begun to learn them. */
export function settingsPanel(file, onStart) {
  const chosen = {}; // options, as the server takes them
  const roles = new Map(); // by column
  const [title, controls, summary] = [h("h2", file.name), h("div.contents"), h("div")];
  const [problems, columns] = [h("div.warnings", { role: "status" }), card("columns")];
  const name = h("input", {
    required: true,
    pattern: "[\\w\\-][\\w.\\-]{0,63}",
    title: "Up to 64 letters, digits, _, - and .",
  });
  const start = h("button.primary", "Learn");
  const conventions = folded(
    "Numbers, dates and delimiter",
    h("div.fields", Object.entries(CONVENTIONS).map(conventionControl)),
  );
  const form = h(
    "form.stack",
    h("div.fields", controls, labelled("Name of the model", name)),
    summary,
    problems,
    conventions,
    h("div", start),
  );
  const element = h("div.stack", card("settings", title, form), columns);
  let [found, latest, turn] = [null, Promise.resolve(), 0];

  function conventionControl([option, [text, ...pairs]]) {
    const onchange = ({ target }) => change({ [option]: target.value || null });
    return labelled(text, h("select", { onchange }, options([["", "automatic"], ...pairs])));
  }

  function parameters() {
    const listed = (role) =>
      [...roles]
        .filter(([column, own]) => own === role && column !== chosen.label)
        .map(([column]) => `"${column.replaceAll('"', '""')}"`);
    return {
      ...chosen,
      ...Object.fromEntries(["ignore", "category", "text"].map((role) => [role, listed(role).join(",") || null])),
    };
  }

  function setRole(names, role) {
    for (const column of names) roles.set(column, role);
    change({});
  }

  function change(changes) {
    Object.assign(chosen, changes);
    element.ariaBusy = true;
    if (!found) show(summary, h("p.note", "Reading the file…"));
    const mine = ++turn;
    const read = () => mine === turn && file.preview(parameters()).catch((error) => ({ error }));
    latest = latest.then(read).then((reply) => mine === turn && present(reply)); // one at a time: a large file is slow
  }

  function present(reply) {
    const isFirst = !found;
    element.ariaBusy = false;
    const fault = reply.error?.message ?? obstacle(reply);
    start.disabled = Boolean(fault);
    show(problems, fault && notice(sentence(fault)), !reply.error && remarks(reply, setRole));
    if (reply.error) {
      conventions.open = true;
      return show(summary);
    }
    found = reply;
    chosen.label = found.label;
    show(title, file.name, " ", h("small", [counted(found.rows, "row"), found.dialect].filter(Boolean).join(", ")));
    show(controls, labelled("Column to predict", labelControl()), found.task && labelled("It holds", taskControl()));
    show(summary, labelSummary(found));
    show(columns, columnsTable(found, roles, setRole));
    if (isFirst) controls.querySelector("select, input").focus();
  }

  function labelControl() {
    const onchange = ({ target }) => change({ label: target.value || null, task: null });
    if (!found.columns.some(({ kind }) => kind === "label")) return h("input", { placeholder: "y", onchange });
    const names = found.columns
      .filter((column) => column.name !== "(no heading)")
      .map((column) => [column.name, column.name]);
    return h("select", { onchange }, options(names, found.label));
  }

  const taskControl = () =>
    h("select", { onchange: ({ target }) => change({ task: target.value }) }, options(TASKS, found.task));

  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = true;
    try {
      await latest;
      if (start.disabled) return;
      await file.learn({ ...parameters(), task: found.task, on_error: "skip", model: name.value });
      onStart(name.value, found.rows - found.unlabelled);
    } catch (error) {
      show(problems, notice(sentence(error.message)), remarks(found, setRole));
      if (error.status === 409) name.focus();
    } finally {
      form.ariaBusy = false;
    }
  };

  freeName(file.name).then((free) => (name.value ||= free));
  change({});
  return element;
}

/** The file's name as a model's, with a number if another has it. */
async function freeName(fileName) {
  const letters = fileName.split(".")[0].normalize("NFKD").replace(/\p{M}/gu, "");
  const stem =
    letters
      .replace(/[^\w-]+/g, "-")
      .replace(/^-+|-+$/g, "")
      .slice(0, NAME_LENGTH) || "model";
  const alike = await get(query("models", { search: stem, limit: 100 })).catch(() => []);
  const isTaken = (name) => alike.some((model) => model.name.toLowerCase() === name.toLowerCase());
  let name = stem;
  for (let n = 2; isTaken(name); n++) name = `${stem}-${n}`;
  return name;
}
