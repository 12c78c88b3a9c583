// A file as it is being learned, and the model that comes of it.

import { linkTo } from "../../lib/address.js";
import { Silence } from "../../lib/api.js";
import { button, card, h, note, notice, show } from "../../lib/dom.js";
import { count, counted, sentence } from "../../lib/words.js";
import { learningCurve } from "../curve.js";
import { quality, verdict } from "../overview/verdicts.js";
import { warningList } from "../warnings.js";
import { leftOut } from "./preview.js";

const PERIOD = 300; // ms
const COMPILING = 5000; // ms with no progress, after which that is the likely cause

export function learningPanel(file, name, rows, { onDone, onCancel, onBack }) {
  const [status, figures, curve] = [
    card("learning", { role: "status" }),
    h("div.verdicts"),
    learningCurve("Learning curve"),
  ];
  const element = h("div.stack", { tabIndex: -1 }, status, figures, curve.element);
  const began = performance.now();

  async function poll() {
    const job = await file
      .progress()
      .catch((error) => (error instanceof Silence ? null : { state: "failed", detail: error.message }));
    if (!element.isConnected) return;
    if (job) show(status, { learning, done, failed }[job.state](job));
    if (job?.metrics) {
      show(figures, verdict("Is it good?", quality(job)));
      curve.draw({ name, metrics: job.metrics }, job.curve);
    }
    if (job?.state === "done") onDone();
    else if (job?.state !== "failed") setTimeout(poll, PERIOD);
  }

  function learning({ examples }) {
    const isSlow = !examples && performance.now() > began + COMPILING;
    return [
      h("div.row", h("h2", `Learning ${file.name}`), button("Cancel", onCancel)),
      h("progress", { ariaLabel: "Rows learned", max: rows, ...(examples && { value: examples }) }),
      h(
        "p.note",
        { ariaLive: "off" },
        `${count(examples)} of ${counted(rows, "row")}. `,
        isSlow && "A first run compiles, and a sorted file is read whole to be shuffled.",
      ),
    ];
  }

  const done = ({ examples, shuffled, skipped, reasons, warnings }) => [
    h("h2", `${name} is ready`),
    note(
      `It learned ${counted(examples, "example")} in one pass. `,
      shuffled && "The rows were sorted by their label, so they were learned shuffled.",
    ),
    leftOut(skipped, skipped === 1 ? "was" : "were", reasons),
    warningList(warnings.filter(({ kind }) => kind !== "drift")),
    h(
      "div.buttons",
      h("a.button.primary", { href: linkTo(name) }, "Open the model"),
      h("a.button", { href: linkTo(name, "try") }, "Try it"),
    ),
  ];

  const failed = ({ detail }) => [
    h("h2", "No model was made"),
    notice(sentence(detail)),
    h("div", button("Back", onBack)),
  ];

  curve.element.hidden = true;
  show(status, learning({ examples: 0 }));
  poll();
  return element;
}
