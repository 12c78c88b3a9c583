// Calls the server. Paths are relative, so that the page also works behind a proxy's prefix.

const KEY = "passonce token";
const LEAST_REST = 2000; // ms
const REST = 30; // times as long as the last answer took

export const token = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export class Refusal extends Error {
  constructor(status, { detail, line }) {
    super(line > 1 ? `line ${line}: ${detail}` : detail);
    this.status = status;
  }
}

/** No reply, or only a proxy's. */
export class Silence extends Error {
  message = "The server does not answer.";
}

const silence = () => Promise.reject(new Silence());

export async function request(path, options = {}) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get() ?? "")); // a header holds bytes, not text
  const headers = bytes ? { Authorization: `Bearer ${bytes}` } : {};
  const reply = await fetch(path, { ...options, headers }).catch(silence);
  if (reply.ok) return reply;
  throw new Refusal(reply.status, await reply.json().catch(silence));
}

export const contentOf = (reply) => reply.json().catch(silence);
export const get = async (path, options) => contentOf(await request(path, options));
export const send = (method, path, body) => get(path, { method, body });
export const pathOf = (...parts) => ["models", ...parts.map(encodeURIComponent)].join("/");

/** A path with those of the parameters that have a value. */
export function query(path, parameters) {
  return `${path}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null))}`;
}

/** Asks a costly route of a model again only if the model has changed, and rarely while it is merely learning. */
export function seldom(route) {
  let last = {};
  return async (model, parameters = {}) => {
    const path = query(pathOf(model.name, route), parameters);
    const [subject, state] = [JSON.stringify([path, model.spec]), JSON.stringify([model.version, model.metrics])];
    const mayWait = model.version > last.version && performance.now() < last.due;
    if (subject === last.subject && (state === last.state || mayWait)) return last.answer;
    const began = performance.now();
    const answer = await get(path);
    const due = performance.now() + Math.max(LEAST_REST, REST * (performance.now() - began));
    last = { subject, state, version: model.version, due, answer };
    return answer;
  };
}
