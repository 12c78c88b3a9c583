// Builds and updates the page. Strings only ever become text nodes, so no name or label can be read as markup.

const HANDLERS = ["onclick", "onchange", "oninput"];

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element, such as h("td.number", { title: "…" }, "12"). Lists of children are flattened, and falsy ones dropped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...present(children));
  return element;
}

/** Make `parent` hold these children, changing only what differs, so that focus and selections outlive a refresh. */
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((node, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.key !== node.key || node.nodeName === "CANVAS")
      old.replaceWith(node);
    else if (node instanceof Element) update(old, node);
    else if (old.data !== node.data) old.data = node.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, node) {
  for (const name of old.getAttributeNames())
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (name === "style")
      old.style.cssText = value; // the page's policy forbids setting the attribute
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const handler of HANDLERS) old[handler] = node[handler];
  const { value } = node;
  show(old, [...node.childNodes]);
  if (node instanceof HTMLSelectElement) old.value = value;
}

export const card = (name, ...children) => h(`section.card.${name}`, ...children);
export const note = (...children) => h("p.note", children);
export const notice = (...children) => h("p.notice", children);
export const labelled = (text, control) => h("label.field", h("span", text), control);
export const folded = (summary, ...children) => h("details", h("summary", summary), children);

/** `object` completes the button's name for those who cannot see its row. */
export const button = (text, onclick, object) =>
  h("button", { type: "button", onclick, ariaLabel: object ? `${text} ${object}` : null }, text);

/** Options from pairs of a value and its text. */
export const options = (pairs, chosen) =>
  pairs.map(([value, text]) => h("option", { value, key: value, defaultSelected: value === chosen }, text));

/** Each row is { key, cells }. Each cell carries its heading, to be shown beside it where the rows stack. */
export function table(headings, rows) {
  const cell = (content, at) => {
    const element = h("td", [content]);
    element.dataset.heading = headings[at];
    return element;
  };
  const head = headings.map((text) => h("th", text));
  const body = rows.map(({ cells, ...properties }) => h("tr", properties, cells.map(cell)));
  return h("table", h("thead", h("tr", head)), h("tbody", body));
}

/** Something to drop a file on, or to press to choose one. */
export function dropZone(text, accept, onFile) {
  const input = h("input", { type: "file", accept });
  const zone = h("label.drop", input, text);
  const take = (file) => file && onFile(file);
  input.onchange = () => {
    take(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
  zone.ondragover =
    zone.ondragleave =
    zone.ondrop =
      (event) => {
        event.preventDefault();
        zone.classList.toggle("over", event.type === "dragover");
        if (event.type === "drop") take(event.dataTransfer.files[0]);
      };
  return zone;
}
