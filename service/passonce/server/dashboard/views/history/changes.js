// What can be done with a model's snapshots.

import { act, confirmAndAct } from "../../lib/actions.js";
import { pathOf, query, request, send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { counted, moment } from "../../lib/words.js";

const TWICE = 2000; // ms, within which a second press is taken for a slip

let taken = {}; // the last snapshot from this page

export function takeSnapshot({ name, spec, version, metrics }) {
  const state = JSON.stringify([spec, version, metrics]);
  act(async () => {
    if (name === taken.name && performance.now() < taken.time + TWICE) return taken.message;
    if (name === taken.name && state === taken.state) return "Nothing has changed since the last snapshot.";
    const snapshot = await send("POST", pathOf(name, "snapshots"));
    taken = {
      name,
      state,
      time: performance.now(),
      message: `Took a snapshot at ${counted(snapshot.version, "example")}.`,
    };
    return taken.message;
  });
}

export function goBack(name, snapshot, isDamaged) {
  const safety = isDamaged
    ? "The damaged files are set aside."
    : "A snapshot is taken first, so that this can be undone.";
  const consequence = `It becomes what it was on ${moment(snapshot.created)}, at ${counted(snapshot.version, "example")}. ${safety}`;
  confirmAndAct({ question: `Roll back ${name}?`, consequence, verb: "Roll back" }, () => restore(name, snapshot));
}

export function undo(name, snapshot, change) {
  const consequence = `${name} becomes what it was just before, at ${counted(snapshot.version, "example")}. What it has learned since is kept in a snapshot.`;
  confirmAndAct({ question: `Undo the ${change}?`, consequence, verb: "Undo" }, () => restore(name, snapshot));
}

async function restore(name, { id, version }) {
  await send("POST", query(pathOf(name, "restore"), { snapshot: id }));
  return `${name} is back at ${counted(version, "example")}.`;
}

export function download(name, { id }) {
  act(async () => {
    const file = await (await request(pathOf(name, "snapshots", id))).blob(); // a plain link could not carry the token
    const href = URL.createObjectURL(file);
    h("a", { href, download: `${name}-${id}.passonce` }).click();
    URL.revokeObjectURL(href);
  });
}

export function deleteModel(name) {
  const consequence = "All that it has learned goes, and so do its snapshots. This cannot be undone.";
  confirmAndAct({ question: `Delete ${name}?`, consequence, verb: "Delete" }, async () => {
    await send("DELETE", pathOf(name));
    taken = {};
    return `Deleted ${name}.`;
  });
}
