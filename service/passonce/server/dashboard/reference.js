// The API's reference, made from its OpenAPI document. It shares an origin with the token, so it loads nobody's script.

import { get } from "./lib/api.js";
import { byId, h, show } from "./lib/dom.js";

const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

function examples(title, content = {}) {
  const values = Object.values(content).flatMap((body) =>
    body.example ? [body.example] : Object.values(body.examples ?? {}).map(({ value }) => JSON.stringify(value)),
  );
  return values.length > 0 && [h("p.note", title), h("pre", values.join("\n"))];
}

function parameter({ name, description, schema, in: place }) {
  const notes = [
    place === "header" && "a header",
    schema.enum?.join(", "),
    schema.default && !description?.includes("default") && `by default “${schema.default}”`,
  ];
  return h("li", h("code", name), " ", prose(description), " ", h("span.note", notes.filter(Boolean).join("; ")));
}

function route(path, method, { summary, description, parameters = [], requestBody, responses }) {
  return h(
    "section.card",
    h("h2", `${method.toUpperCase()} ${path}`),
    h("p", prose(description ?? summary)),
    h("ul", parameters.filter((each) => each.in !== "path").map(parameter)),
    examples("Bodies", requestBody?.content),
    examples("Reply", responses["200"]?.content),
  );
}

const { paths } = await get("openapi.json");
show(
  byId("routes"),
  Object.entries(paths).map(([path, methods]) => Object.entries(methods).map((each) => route(path, ...each))),
);
