// Challengers, each against the live model, and their promotion.

import { confirmAndAct } from "../../lib/actions.js";
import { linkTo } from "../../lib/address.js";
import { pathOf, send } from "../../lib/api.js";
import { button, h, note, table } from "../../lib/dom.js";
import { count, counted, reading, titleOf } from "../../lib/words.js";

const ENOUGH = 500; // examples
const CLEAR = 0.98; // of the live model's loss

/** Of a model's challengers; or, if it is one, of itself. */
export function challengersPanel(model) {
  const challengers = model.challengers.length || !model.comparison ? model.challengers : [model];
  if (!challengers.length) return [];
  const metrics = [...new Set(challengers.flatMap(({ comparison }) => metricsIn(comparison)))];
  const row = (each) => ({
    key: each.name,
    cells: [
      h("a", { href: linkTo(each.name) }, each.name),
      compared(each.comparison),
      ...metrics.map((metric) => contest(metric, each.comparison)),
      each.comparison.examples > 0
        ? button("Promote", () => promote(each), each.name)
        : h("small", "Nothing to compare yet"),
    ],
  });
  const leader = challengers[0].comparison.with;
  return [
    h("h2", "Challengers"),
    note("Each against ", h("a", { href: linkTo(leader) }, leader), ", on the same examples. The better is in bold."),
    h("div.stacking", table(["Model", "Compared on", ...metrics.map(titleOf), ""], challengers.map(row))),
  ];
}

export function isAhead(comparison) {
  const { examples, challenger, live, gain_interval, missed, refused } = comparison;
  if (gain_interval) return gain_interval[0] > 0;
  const metrics = examples >= ENOUGH && !missed && !refused ? metricsIn(comparison) : [];
  return metrics.length > 0 && metrics.every((metric) => challenger[metric] < CLEAR * live[metric]);
}

const metricsIn = ({ challenger }) => Object.keys(challenger).filter((metric) => Number.isFinite(challenger[metric]));

const isBetter = (metric, own, other) =>
  metric === "value" ? own[metric] > other[metric] : own[metric] < other[metric];

const compared = ({ examples, missed, refused }) =>
  h(
    "span",
    count(examples),
    Object.entries({ refused, missed }).map(([fate, n]) => n > 0 && [" ", h("span.badge", `${count(n)} ${fate}`)]),
  );

function contest(metric, { challenger, live }) {
  if (!(metric in challenger)) return "–";
  const side = (own, other) => h(isBetter(metric, own, other) ? "b" : "span", reading(metric, own[metric]));
  return h("span", side(challenger, live), " ", h("small", "against"), " ", side(live, challenger));
}

function promote({ name, version, comparison }) {
  const { with: leader, refused, missed, challenger, live } = comparison;
  const isBehind = metricsIn(comparison).every((metric) => isBetter(metric, live, challenger));
  const caution = isBehind ? `So far it has done worse than ${leader}. ` : "";
  const gaps =
    refused + missed > 0 ? ` It lacks ${counted(refused + missed, "example")} that it refused or missed.` : "";
  const consequence = `${caution}${leader} becomes a copy of ${name}, which has learned ${counted(version, "example")}.${gaps} A snapshot is taken first, to go back to.`;
  confirmAndAct({ question: `Promote ${name}?`, consequence, verb: "Promote" }, async () => {
    await send("POST", pathOf(name, "promote"));
    return `Promoted ${name}. To undo it, see the history of ${leader}.`;
  });
}
