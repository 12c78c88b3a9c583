// How a model's answers become decisions, which depends on its task.

import { choicesView } from "./choices.js";
import { intervalView } from "./interval.js";
import { labelsView, thresholdView } from "./threshold.js";

/** The view for this model, if it has one. */
export function decisionsOf({ spec, metrics }) {
  if ("reward" in metrics) return choicesView;
  if ("positive" in metrics || spec.learner === "reader") return thresholdView;
  if ("micro_f1" in metrics) return labelsView;
  return "coverage" in metrics && intervalView;
}
