// What the server found in a file, in words and in a table.

import { folded, h, note, notice, options, table } from "../../lib/dom.js";
import { chance, count, counted, exact, kindName, sentence } from "../../lib/words.js";
import { warningList } from "../warnings.js";

const ROLES = [
  ["category", "category"],
  ["text", "text"],
  ["ignore", "leave out"],
];

/** Why no model can be made with these settings, if none can. */
export function obstacle({ format, rows, columns, unlabelled, task, labels, distinct_labels, label_range }) {
  if (!rows)
    return format.endsWith("json")
      ? "name the field to predict, if its records are flat"
      : "no row of this file could be read";
  if (unlabelled === rows && format !== "conll") return "no row has a label: choose the column to predict";
  if (columns.length && columns.every(({ kind }) => ["label", "ignored", "empty"].includes(kind)))
    return "there is no column to predict it from";
  if (task === "regression") return label_range ? null : "this column holds no numbers, so it is no quantity";
  if (distinct_labels === null)
    return "this column has too many different values for classes: choose another, or a quantity";
  return labels.length === 1 && task === "classification"
    ? "every row has the same label: choose another column"
    : null;
}

export function labelSummary({ task, labels, distinct_labels, label_range }) {
  if (task === "regression") return label_range && note(`Numbers from ${label_range.map(exact).join(" to ")}.`);
  if (!labels.length || distinct_labels === null) return null;
  const items = labels.map(({ label, rows }) => h("li", h("bdi", `${label}`), " ", h("small", counted(rows, "row"))));
  const more = distinct_labels - labels.length;
  return h("ul.chips", { ariaLabel: "Labels" }, items, more > 0 && h("li", h("small", `and ${count(more)} more`)));
}

export function remarks({ rows, columns, skipped, reasons, unlabelled, warnings }, setRole) {
  const remedy = ({ kind, detail }) => {
    const named = columns.map(({ name }) => name).filter((name) => detail.includes(`'${name}'`));
    const offer = (text, names, role) =>
      h("button.quiet", { type: "button", onclick: () => setRole(names, role) }, text);
    if (!named.length) return null;
    if (kind === "mixed_column") return offer(`Read ${named[0]} as a category`, [named[0]], "category");
    return ["id_column", "leak"].includes(kind) && offer(`Leave out ${named.join(" and ")}`, named, "ignore");
  };
  return [
    warningList(warnings, remedy),
    unlabelled > 0 && unlabelled < rows && notice(`${counted(unlabelled, "row")} with no label will be left out.`),
    leftOut(
      skipped,
      "will be",
      reasons.map(({ line, detail }) => `line ${line}: ${detail}`),
    ),
  ];
}

export function leftOut(skipped, verb, reasons) {
  const items = reasons.map((reason) => h("li", sentence(reason)));
  return skipped > 0 && h("div.notice", folded(`${counted(skipped, "bad row")} ${verb} left out`, h("ul", items)));
}

export function columnsTable({ columns }, roles, setRole) {
  const control = ({ name, kind }) => {
    if (kind === "label") return h("span.badge.plain", "to predict");
    if (name.startsWith("(") || kind === "weight") return kind;
    const role = roles.get(name) ?? "";
    const pairs = [["", role ? "automatic" : kindName(kind)], ...ROLES.filter(([other]) => role || other !== kind)];
    return h(
      "select",
      { ariaLabel: `Read ${name} as`, onchange: ({ target }) => setRole([name], target.value) },
      options(pairs, role),
    );
  };
  const row = (column) => ({
    key: column.name,
    className: column.kind === "ignored" ? "ignored" : "",
    cells: [
      h("bdi", column.name),
      control(column),
      column.missing ? chance(column.missing) : column.missing === 0 ? "none" : "–",
      h("span.values", column.values.join(", ")),
    ],
  });
  return (
    columns.length > 0 && [
      h("h2", "Columns"),
      h("div.stacking", table(["Column", "Read as", "Missing", "Such as"], columns.map(row))),
    ]
  );
}
