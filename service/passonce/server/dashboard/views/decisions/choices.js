// A model that chooses: what it earns, and how its choices are shared among the candidates.

import { seldom } from "../../lib/api.js";
import { bar } from "../../lib/bars.js";
import { card, h, note, show, table } from "../../lib/dom.js";
import { counted, figure, wholePercent } from "../../lib/words.js";
import { verdict } from "../overview/verdicts.js";

const MOST_CANDIDATES = 20;

export function choicesView() {
  const profileOf = seldom("profile");
  const [figures, shares] = [h("div.verdicts"), card("shares")];

  async function update(model) {
    const { reward, value, value_interval, examples } = model.metrics.recent;
    const range = value_interval?.map(figure).join(" to ");
    show(
      figures,
      verdict("Reward", { answer: figure(reward), detail: `The mean of the latest ${counted(examples, "decision")}.` }),
      range &&
        verdict("Without exploring", {
          answer: figure(value),
          detail: `What its best choices would have earned: ${range}, with 95% confidence.`,
        }),
    );
    show(shares, h("h2", "Candidates"), sharesTable(await profileOf(model)));
  }
  return { element: h("div.stack", figures, shares), update };
}

function sharesTable({ choices, sampled }) {
  if (!choices.length) return note("Their shares will show once this server has seen it learn.");
  const row = ({ name, share, reward }) => ({
    cells: [h("bdi", name), h("span.share", bar(share / choices[0].share), wholePercent(share)), figure(reward)],
  });
  const rest = choices.length - MOST_CANDIDATES;
  return [
    note(`In a random sample of ${counted(sampled, "decision")} that it has learned from.`),
    table(["Candidate", "Share of choices", "Mean reward"], choices.slice(0, MOST_CANDIDATES).map(row)),
    rest > 0 && note(`And ${counted(rest, "rarer candidate")}.`),
  ];
}
