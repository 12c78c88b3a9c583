// The first screen: is it good, is it still good, and what needs me.

import { linkTo } from "../../lib/address.js";
import { get, pathOf } from "../../lib/api.js";
import { card, h, show } from "../../lib/dom.js";
import { learningCurve, MOST_RIVALS } from "../curve.js";
import { warningList } from "../warnings.js";
import { challengersPanel } from "./challengers.js";
import { metricsPanel } from "./metrics.js";
import { attention, isPast, quality, trend, verdict } from "./verdicts.js";

export function overview() {
  const [verdicts, warnings] = [h("div.verdicts"), h("div.warnings")];
  const [curve, challengers, metrics] = [learningCurve("Learning curve"), card("challengers"), card("metrics")];

  async function update(model) {
    const withCurve = async (each) => ({ ...each, curve: await get(pathOf(each.name, "curve")) });
    const [own, ...rivals] = await Promise.all([model, ...model.challengers.slice(0, MOST_RIVALS)].map(withCurve));
    const open = model.warnings.filter((warning) => !isPast(warning, model.spec, own.curve));
    show(
      verdicts,
      verdict("Is it good?", quality({ ...model, warnings: open })),
      verdict("Is it still good?", trend(own.curve)),
      verdict("What needs you?", attention(model, open, own.curve)),
    );
    const remedy = ({ kind }) => kind === "drift" && h("a", { href: linkTo(model.name, "history") }, "See its history");
    show(warnings, warningList(open, remedy));
    curve.draw(model, own.curve, { rivals });
    show(challengers, challengersPanel(model));
    show(metrics, metricsPanel(model));
  }
  return { element: h("div.stack", verdicts, warnings, curve.element, challengers, metrics), update };
}
