// Building elements. Strings become text nodes, so no text is ever read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Replace an element's children. Lists are flattened; false, null and "" are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A picture from index.html, centred on a point. */
export const sprite = (name, size, x = 50, y = 50) =>
  svg("use", { href: `#${name}`, x: x - size / 2, y: y - size / 2, width: size, height: size });

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 100 100", "aria-hidden": "true" }, sprite(name, 100));

export const key = (label) => html("kbd", {}, label);

export const bold = (...words) => html("strong", {}, words);

export const range = (count) => [...Array(count).keys()];

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Blank lines part paragraphs; in a text without any, every line is one. */
export function paragraphs(text) {
  const parts = text.trim().split(/\n\s*\n/.test(text.trim()) ? /\n\s*\n/ : "\n");
  return parts.filter(Boolean).map((part) => html("p", { class: "typed" }, part));
}

/** Instructions: rows of a picture and its words. */
export const rules = (...rows) =>
  html("ul", { class: "rules" }, rows.map(([picture, ...words]) =>
    html("li", {}, picture ? icon(picture) : html("span"), html("span", {}, words))));

export const panel = (title, ...content) =>
  html("section", { class: "panel" }, html("h2", {}, title), content);
