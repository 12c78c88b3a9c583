// Whatever changes a model: asked about first, done one at a time, and reported.

import { Silence } from "./api.js";
import { byId, show } from "./dom.js";
import { sentence } from "./words.js";

const TOAST = 8000; // ms
const SLOW = 1500; // ms
const WAITING = "Waiting for the server…";

let busy, timer;

/** Run an action, and show the message that it returns or the error that it throws. */
export async function act(action) {
  if (busy) return toast(WAITING);
  if (document.body.classList.contains("stale")) return toast("The server does not answer, so nothing was sent.");
  busy = true;
  const slow = setTimeout(toast, SLOW, WAITING);
  const outcome = await action().catch((error) =>
    error instanceof Silence ? "The server did not answer, so that may not have been done." : sentence(error.message),
  );
  clearTimeout(slow);
  busy = false;
  toast(outcome);
  dispatchEvent(new Event("acted"));
}

/** The same, if the user agrees. */
export function confirmAndAct({ question, consequence, verb }, action) {
  const dialog = byId("confirm");
  show(byId("question"), question);
  show(byId("consequence"), consequence);
  show(byId("agree"), verb);
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && act(action);
  dialog.showModal();
}

function toast(message) {
  show(byId("toast"), message);
  clearTimeout(timer);
  if (!busy) timer = setTimeout(show, TOAST, byId("toast"));
}
