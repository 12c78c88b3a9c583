// What a model's description says: its place in the list, its heading, warnings and metrics, or how to begin.

import { token } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, reading, spaced, titleOf } from "./words.js";

const COUNTS = ["examples", "tokens"];

const metricsIn = (metrics) =>
  Object.keys(metrics).filter((key) => !COUNTS.includes(key) && Number.isFinite(metrics[key]));

export function modelItem(model, chosen) {
  const { name, spec, version, warnings } = model;
  const link = h(
    "a",
    { href: `#${name}`, ariaCurrent: model === chosen ? "page" : null },
    h("strong", name, warnings.length > 0 && h("span.badge", { title: "warnings" }, warnings.length)),
    h("small", [spec.learner, `${count(version)} examples`].filter(Boolean).join(" · ")),
    spec.follows && h("small", `follows ${spec.follows}`),
  );
  return h("li", { key: name }, link);
}

export function heading({ name, spec, version, size, pending, metrics, kafka }) {
  const sizes = Object.entries(size).map(([of, n]) => (of === "bytes" ? bytes(n) : `${count(n)} ${spaced(of)}`));
  const facts = [
    spec.learner,
    `${count(version)} examples`,
    ...sizes.reverse(),
    pending > 0 && `${count(pending)} waiting for labels`,
    kafka && (kafka.up ? `Kafka: ${count(kafka.lag)} records behind` : "Kafka does not answer"),
    "positive" in metrics && `positive class: ${metrics.positive}`,
  ];
  return [h("h1", name), h("p.note", facts.filter(Boolean).join(" · "))];
}

export const warningItems = ({ warnings }) => warnings.map(({ kind, detail }) => h("li", h("b", spaced(kind)), detail));

export function tiles({ metrics }) {
  const { recent = metrics } = metrics;
  const line = (metric, title, from) =>
    from && metric in from && h("small", title, h("span", reading(metric, from[metric])));
  const tile = (metric) =>
    h(
      "div.card.tile",
      h("h3", titleOf(metric)),
      h("strong", metric in recent ? reading(metric, recent[metric]) : "–"),
      line(metric, "baseline", recent.baseline),
      line(metric, "overall", metrics),
    );
  const span = `Each example is scored before it is learned. Large figures cover the latest ${count(recent.examples)}.`;
  return [metricsIn(metrics).map(tile), h("p.note", span)];
}

export function welcome({ name, spec }) {
  if (spec.follows)
    return [h("h2", "Waiting for examples"), h("p", `It will learn whatever ${spec.follows} learns next.`)];
  const example =
    { crf: '{"x": ["Ada", "wrote"], "y": ["B-NAME", "O"]}', dictionary: '{"x": [0.5, 1, 0, 2]}' }[spec.learner] ??
    (spec.task === "regression" ? '{"x": {"rooms": 3}, "y": 250.5}' : '{"x": "win a free prize", "y": "spam"}');
  const address = new URL(".", location).href.slice(0, -1);
  const header = token.get() ? ' -H "Authorization: Bearer $PASSONCE_TOKEN"' : "";
  const step = (text, command) => h("li", h("p", text), h("pre", command));
  return [
    h("h2", "Nothing learned yet"),
    h("p.note", "This page comes alive with the first example."),
    h(
      "ol",
      step("Send one example:", `curl '${address}/learn?model=${name}'${header} -d '${example}'`),
      step("Or a file that you have:", `passonce send data.csv --label COLUMN --url ${address} --model ${name}`),
      step("Or watch a made-up stream, on a server of its own:", "passonce demo --port 8001"),
    ),
  ];
}
