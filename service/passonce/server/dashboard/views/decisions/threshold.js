// Precision and recall against the threshold, which can be moved and saved.

import { act } from "../../lib/actions.js";
import { get, pathOf, send } from "../../lib/api.js";
import { around, chart, nearest } from "../../lib/chart.js";
import { button, card, h, labelled, note, show } from "../../lib/dom.js";
import { figure, percent, shareTick, tick } from "../../lib/words.js";
import { verdict } from "../overview/verdicts.js";

const USUAL = 0.5;
const TAIL = 0.05; // of recall. The highest scores can lie so far out that they would take up the plot.

export function thresholdView() {
  const [figures, remark, plot, choice] = [h("div.verdicts"), note(), chart(260), h("div.row.choice")];
  let picked; // the threshold under the handle, once it has been moved

  function draw(model, tables) {
    const hasChances = tables.reliability.length > 0;
    const inUse = hasChances ? (model.spec.threshold ?? USUAL) : 0;
    const rows = including(inUse, tables.thresholds).filter(({ threshold, recall }) =>
      hasChances ? threshold > 0 && threshold < 1 : recall > TAIL,
    );
    plot.element.hidden = !rows.length;
    if (!rows.length) return show(remark, "There is nothing to plot until both outcomes have been scored.");
    const words = wordsFor(model, tables.positive, hasChances);
    const stops = rows.map(({ threshold }) => threshold);
    const at = nearest(stops, picked ?? inUse);
    const { threshold, precision, recall, isBetween } = rows[at];
    const onMove = (to) => {
      picked = stops[to];
      draw(model, tables);
    };
    show(
      figures,
      Object.entries(words.figures).map(([key, [title, detail]]) =>
        verdict(title, { answer: percent(rows[at][key]), detail }),
      ),
    );
    show(remark, words.meaning, " Drag the handle, or use the arrow keys.");
    const line = (label, colour) => ({ label, x: stops, y: rows.map((row) => row[label]), colour });
    const text = `${figure(threshold)}: precision ${percent(precision)}, recall ${percent(recall)}`;
    plot.draw({
      lines: [line("precision", "--accent"), line("recall", "--second")],
      x: { label: "threshold", read: figure, tick, range: hasChances ? [0, 1] : around([0, ...stops]) },
      y: { read: percent, tick: shareTick, range: [0, 1] },
      marks: words.whyFixed ? [] : [{ x: inUse, label: "in use", colour: "--muted" }],
      slider: { label: "Threshold", stops, at, text, onMove },
      summary: "Precision and recall by threshold",
    });
    const buttons = [
      h("button.primary", { onclick: () => save(model, threshold) }, "Save this threshold"),
      model.spec.threshold != null && button("Reset", () => save(model, (picked = null))),
    ];
    const status = note(words.whyFixed ?? `In use: ${figure(inUse)}.`, isBetween && " These figures are interpolated.");
    show(
      choice,
      h("div", h("b", `Threshold ${figure(threshold)}`), status),
      !words.whyFixed && h("span.buttons", buttons),
    );
  }

  const element = h("div.stack", figures, card("threshold", h("h2", "Threshold"), remark, plot.element, choice));
  return { element, update: async (model) => draw(model, await get(pathOf(model.name, "thresholds"))) };
}

/** The table steps by recall, so it seldom has a row for the threshold in use, and the nearest can be far off. */
function including(threshold, rows) {
  const at = rows.findIndex((row) => row.threshold >= threshold);
  if (at < 1 || rows[at].threshold === threshold) return rows;
  const [below, above] = [rows[at - 1], rows[at]];
  const share = (threshold - below.threshold) / (above.threshold - below.threshold);
  const between = Object.keys(below).map((key) => [key, below[key] + share * (above[key] - below[key])]);
  return rows.toSpliced(at, 0, { ...Object.fromEntries(between), threshold, isBetween: true });
}

/** A reader's threshold is on its confidence, and parts the readings to accept from those to check. */
function wordsFor({ spec }, positive, hasChances) {
  if (spec.learner === "reader")
    return {
      figures: {
        precision: ["Precision", "of the accepted readings are right."],
        recall: ["Recall", "of the right readings are accepted."],
        flagged: ["Accepted", "of all readings. The rest are to be checked."],
      },
      meaning: "Accept a reading from this confidence on.",
      whyFixed: "Compare each answer's confidence with it.",
    };
  return {
    figures: {
      precision: ["Precision", `of its answers “${positive}” are right.`],
      recall: ["Recall", `of the true “${positive}” are found.`],
      flagged: ["Flagged", `of all examples get “${positive}”.`],
    },
    meaning: `Answer “${positive}” from this ${hasChances ? "probability" : "lead in score"} on.`,
    whyFixed: hasChances ? null : "This learner gives no probabilities, so compare its scores yourself.",
  };
}

/** With several labels there is one threshold for all, and no table to pick it from. */
export function labelsView() {
  const input = h("input", { type: "number", min: 0.01, max: 0.99, step: "any", required: true });
  const form = h(
    "form.row.start.bottom",
    labelled("A label is given from this probability on", input),
    h("button.primary", "Save this threshold"),
  );
  const figures = h("div.verdicts");
  async function update(model) {
    const { precision, recall } = model.metrics.recent;
    input.defaultValue = model.spec.threshold ?? USUAL;
    form.onsubmit = (event) => {
      event.preventDefault();
      save(model, input.valueAsNumber);
    };
    show(
      figures,
      verdict("Precision", { answer: percent(precision), detail: "of the labels that it gave lately were right." }),
      verdict("Recall", {
        answer: percent(recall),
        detail: "of the true labels were given. A lower threshold finds more.",
      }),
    );
  }
  return { element: h("div.stack", figures, card("threshold", h("h2", "Threshold"), form)), update };
}

function save({ name }, threshold) {
  act(async () => {
    await send("PATCH", pathOf(name), JSON.stringify({ threshold }));
    return `The threshold of ${name} is now ${figure(threshold ?? USUAL)}.`;
  });
}
