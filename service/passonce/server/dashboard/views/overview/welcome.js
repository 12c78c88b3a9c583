// A model that has learned nothing: how to begin.

import { token } from "../../lib/api.js";
import { card, h, note, show } from "../../lib/dom.js";
import { warningList } from "../warnings.js";
import { challengersPanel } from "./challengers.js";

const IMAGE = '{"x": [[0, 255, 0], [0, 255, 0], [0, 255, 0]], "y": "1"}';
const EXAMPLES = {
  crf: '{"x": ["Ada", "wrote"], "y": ["B-NAME", "O"]}',
  dictionary: '{"x": [0.5, 1, 0, 2]}',
  convnet: IMAGE,
  reader: IMAGE,
  regression: '{"x": {"rooms": 3}, "y": 250.5}',
  multilabel: '{"x": "wheat prices rose", "y": ["grain", "wheat"]}',
  choice: '{"x": {"user": "u7"}, "candidates": ["a", "b"], "choice": 1, "probability": 0.5, "y": 1}',
  classification: '{"x": "win a free prize", "y": "spam"}',
};

export function welcomeView() {
  const [warnings, welcome, challengers] = [h("div.warnings"), card("welcome"), card("challengers")];
  async function update(model) {
    show(warnings, warningList(model.warnings));
    show(welcome, model.spec.follows ? waiting(model) : firstSteps(model));
    show(challengers, challengersPanel(model));
  }
  return { element: h("div.stack", warnings, welcome, challengers), update };
}

const waiting = ({ spec }) => [
  h("h2", "Waiting for examples"),
  note(`It will learn whatever ${spec.follows} learns next.`),
];

function firstSteps({ name, spec }) {
  const example = EXAMPLES[spec.learner] ?? EXAMPLES[spec.task ?? "classification"];
  const address = new URL(".", location).href.slice(0, -1);
  const header = token.get() ? ' -H "Authorization: Bearer $PASSONCE_TOKEN"' : "";
  const step = (text, command) => h("div", note(text), h("pre", command));
  return [
    h("h2", "Nothing learned yet"),
    h("p", "Drop a CSV file or a workbook, pick the column to predict, and watch it learn."),
    h("div", h("a.button.primary", { href: "#/new" }, "Start from a file")),
    step(
      "Or send an example, and this page comes alive:",
      `curl '${address}/learn?model=${name}'${header} -d '${example}'`,
    ),
    step("Or watch a made-up stream, on a server of its own:", "passonce demo --port 8001"),
  ];
}
