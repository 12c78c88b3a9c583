// A list of warnings, of which only the first few are open.

import { folded, h, notice } from "../lib/dom.js";
import { capital, counted, sentence, spaced } from "../lib/words.js";

const OPEN = 3;

/** The server's advice names its options, which this page has no place for. */
const withoutOption = (detail) =>
  detail
    .replace(/name it in ignore=$/, "leave it out")
    .replace(/belongs in ignore=$/, "should be left out")
    .replace(/name it in (category|text)=$/, "read it as a $1");

/** `remedy` gives what can be done about a warning, if anything. */
export function warningList(warnings, remedy = () => null) {
  const items = warnings.map((each) =>
    notice(h("b", capital(spaced(each.kind))), sentence(withoutOption(each.detail)), " ", remedy(each)),
  );
  const rest = items.splice(OPEN);
  return [items, rest.length > 0 && folded(counted(rest.length, "more warning"), h("div.warnings", rest))];
}
