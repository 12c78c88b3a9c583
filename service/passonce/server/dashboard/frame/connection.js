// Whether what is shown is still true, and the token that it may take to ask.

import { get, Refusal, Silence, token } from "../lib/api.js";
import { byId, show } from "../lib/dom.js";
import { sentence } from "../lib/words.js";

export const PATIENCE = 4000; // ms. A frozen server takes requests, and never refuses them.
const STARTING = "The server is starting. Its very first start compiles for a few minutes.";

let heard; // when the server last answered

export function connected() {
  heard = new Date();
  report("Live");
  byId("page").hidden = false;
}

/** Say what went wrong. Returns whether it is worth asking again. */
export async function lost(error) {
  if (error.status === 401 || (error.status === 403 && token.get())) return askForToken(error);
  if (!(error instanceof Silence || error instanceof Refusal)) reportError(error);
  const began = heard;
  const cause = error instanceof Silence && (await isStarting()) ? STARTING : sentence(error.message);
  const age = heard && `The figures below are stale: they are from ${heard.toLocaleTimeString()}.`;
  if (heard === began) report("No answer", [cause, age, "Trying again…"].filter(Boolean).join(" "));
  return true;
}

const isStarting = () =>
  get("ready", { signal: AbortSignal.timeout(PATIENCE / 8) }).then(
    () => false,
    (error) => error.status === 503,
  );

function report(status, trouble) {
  document.body.classList.toggle("stale", Boolean(trouble));
  byId("connection").className = status === "Live" ? "good" : "bad";
  show(byId("connection"), status);
  show(byId("trouble"), trouble);
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !token.get();
}

function askForToken(refusal) {
  const wrong = refusal.status === 401 ? "That is not this server's token." : sentence(refusal.message);
  show(byId("refusal"), token.get() && wrong);
  token.forget();
  report("Signed out");
  byId("page").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
  return false;
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  dispatchEvent(new Event("acted"));
};
byId("sign-out").onclick = () => {
  token.forget();
  location.reload();
};
