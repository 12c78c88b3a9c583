// Starting from a file: send it, see how it will be read, and watch it being learned.

import { card, dropZone, h, note, notice, show } from "../../lib/dom.js";
import { bytes, sentence } from "../../lib/words.js";
import { learningPanel } from "./learning.js";
import { settingsPanel } from "./settings.js";
import { upload } from "./upload.js";

export function fileView() {
  const invitation = [
    h("b", "Drop a file here, or choose one"),
    note("CSV, Excel, Parquet or JSON Lines, with an example in each row"),
  ];
  const zone = dropZone(invitation, "", begin);
  const [status, step] = [h("div.warnings", { role: "status" }), h("div")];
  const element = h("div.stack.file", zone, status, step);
  let file, isDone; // as the server holds it
  let turn = 0;

  function go(panel, stage) {
    step.replaceChildren(panel ?? "");
    element.dataset.stage = stage;
  }

  function reset() {
    file?.remove();
    [file, isDone] = [];
    go(null, "choosing");
    show(status);
    return ++turn;
  }

  async function begin(chosen) {
    const mine = reset();
    const onProgress = (sent) => {
      if (mine !== turn) return false;
      show(
        status,
        card(
          "sending",
          h("p", `Sending ${chosen.name}, ${bytes(chosen.size)}`),
          h("progress", { value: sent, max: chosen.size }),
        ),
      );
      return true;
    };
    try {
      const sent = await upload(chosen, onProgress);
      if (mine !== turn) return sent.remove();
      file = sent;
      show(status);
      const settings = settingsPanel(file, (name, rows) => learn(name, rows, settings));
      go(settings, "reading");
    } catch (error) {
      if (mine === turn) show(status, notice(sentence(error.message)));
    }
  }

  function learn(name, rows, settings) {
    const onDone = () => {
      file.remove();
      [file, isDone] = [null, true];
    };
    go(learningPanel(file, name, rows, { onDone, onCancel: reset, onBack: () => go(settings, "reading") }), "learning");
    step.firstChild.focus();
  }

  addEventListener("pagehide", () => element.dataset.stage === "reading" && file.remove());
  return { element, open: () => element.hidden && isDone && reset() };
}
