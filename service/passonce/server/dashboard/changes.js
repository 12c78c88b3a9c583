// The panels that change a model: challengers to promote, and snapshots to roll back to.

import { pathOf, post, request } from "./api.js";
import { confirmed, h, table } from "./dom.js";
import { bytes, count, reading, titleOf } from "./words.js";

const REASONS = { requested: "on request", promotion: "before a promotion", restore: "before a roll-back", automatic: "automatically" };

/** `act` runs an action, and shows the message that it returns or the error that it throws. */
export function challengersPanel(challengers, act) {
  if (!challengers.length) return [];
  const metrics = [...new Set(challengers.flatMap(({ comparison }) => Object.keys(comparison.challenger)))].filter(
    (metric) => metric !== "value_interval",
  );
  const row = ({ name, comparison }) =>
    h(
      "tr",
      { key: name },
      h("td", h("a", { href: `#${name}` }, name)),
      h("td", count(comparison.examples), comparison.missed > 0 && h("small", `${count(comparison.missed)} missed`)),
      metrics.map((metric) => h("td", contest(metric, comparison))),
      h(
        "td",
        button("Promote", name, () => act(() => promote(name, comparison.with))),
      ),
    );
  return [
    h("h2", "Challengers"),
    h(
      "p.note",
      `Each against ${challengers[0].comparison.with}, on the examples that both learned. The better is in bold.`,
    ),
    table(["Model", "Examples", ...metrics.map(titleOf), ""], challengers.map(row)),
  ];
}

function contest(metric, { challenger, live }) {
  if (!(metric in challenger)) return "–";
  const isBetter = (own, other) => (metric === "value" ? own > other : own < other);
  const side = (own, other) => h(isBetter(own[metric], other[metric]) ? "b" : "span", reading(metric, own[metric]));
  return [side(challenger, live), h("small", "against"), " ", side(live, challenger)];
}

export function snapshotsPanel(name, snapshots, act) {
  const row = (snapshot) =>
    h(
      "tr",
      { key: snapshot.id },
      h("td", new Date(snapshot.created).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })),
      h("td", count(snapshot.version)),
      h("td", REASONS[snapshot.reason]),
      h("td", bytes(snapshot.bytes)),
      h(
        "td",
        button("Download", snapshot.id, () => act(() => download(name, snapshot.id))),
        button("Roll back", `to ${count(snapshot.version)} examples`, () => act(() => rollBack(name, snapshot))),
      ),
    );
  const rows = snapshots.map(row).reverse();
  return [
    h("div.row", h("h2", "Snapshots"), h("button", { onclick: () => act(() => keep(name)) }, "Take a snapshot")),
    rows.length ? table(["Time", "Examples", "Taken", "Size", ""], rows) : h("p.note", "There are none yet."),
  ];
}

const button = (text, object, onclick) => h("button", { onclick, ariaLabel: `${text} ${object}` }, text);

async function promote(name, leader) {
  const consequence = `${leader} becomes a copy of ${name}. A snapshot is taken first, to roll back to.`;
  if (!(await confirmed(`Promote ${name}?`, consequence, "Promote"))) return "";
  await post(pathOf(name, "promote"));
  return `Promoted ${name}. To undo it, roll back ${leader}.`;
}

async function keep(name) {
  const { version } = await post(pathOf(name, "snapshots"));
  return `Took a snapshot at ${count(version)} examples.`;
}

async function rollBack(name, { id, version }) {
  const consequence = `It goes back to ${count(version)} examples. A snapshot of it as it is now is taken first.`;
  if (!(await confirmed(`Roll back ${name}?`, consequence, "Roll back"))) return "";
  await post(`${pathOf(name, "restore")}?snapshot=${encodeURIComponent(id)}`);
  return `Rolled back to ${count(version)} examples.`;
}

async function download(name, id) {
  const file = await (await request(pathOf(name, "snapshots", id))).blob(); // a plain link could not carry the token
  const href = URL.createObjectURL(file);
  h("a", { href, download: `${name}-${id}.passonce` }).click();
  URL.revokeObjectURL(href);
  return "";
}
