// @ts-check
// Every element is made here, and text only ever becomes a text node.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[] | (Leaf | Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/** Control characters, and those that reorder the text around them. */
const unseen = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
const visible = (text) => text.replace(unseen, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);

/** @param {Child[]} children */
const nodesOf = (children) =>
  children.flat(2).flatMap((child) => {
    if (child instanceof Node) return [child];
    return child || child === 0 ? [document.createTextNode(visible(String(child)))] : [];
  });

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (name === 'style') element.style.cssText = String(value);
    else if (name.startsWith('aria-') ? value !== undefined : value || value === 0) element.setAttribute(name, String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * Makes an element. A function among its attributes is a handler, such as onclick.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) => furnish(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/**
 * Gives an element new content by changing only what differs, so that a refresh
 * disturbs no focus, selection or click. Rows are known by their data-key.
 * @param {Element} element
 * @param {Child[]} children
 */
export function patch(element, ...children) {
  const focused = document.activeElement;
  patchChildren(element, nodesOf(children));
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** @param {Node[]} nodes */
function byKey(nodes) {
  /** @type {Map<string, Node>} */
  const keyed = new Map();
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const node of nodes) {
    const kind = node.nodeName + (node instanceof Element ? ` ${node.getAttribute('data-key')}` : '');
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    keyed.set(`${seen.get(kind)} ${kind}`, node);
  }
  return keyed;
}

/**
 * @param {Element} parent
 * @param {Node[]} children
 */
function patchChildren(parent, children) {
  const present = byKey([...parent.childNodes]);
  const wanted = byKey(children);
  for (const [key, node] of present) if (!wanted.has(key)) parent.removeChild(node);
  let next = parent.firstChild;
  for (const [key, model] of wanted) {
    const node = present.get(key) ?? model;
    if (node !== model) imitate(node, model);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function imitate(node, model) {
  if (!(node instanceof HTMLElement || node instanceof SVGElement) || !(model instanceof HTMLElement || model instanceof SVGElement)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (name === 'style') node.style.cssText = value;
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  node.onclick = model.onclick;
  patchChildren(node, [...model.childNodes]);
}
