// Making elements. Every string goes through here, and becomes text with nothing hidden in it.
import { splitUnsafe } from "text.js";

/**
 * @param {Element} parent
 * @param {string} text
 */
function appendText(parent, text) {
  splitUnsafe(text).forEach((part, place) => {
    if (place % 2) parent.append(h("span.escape", {}, part));
    else if (part) parent.append(part);
  });
}

/**
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function append(parent, ...children) {
  for (const child of children.flat()) {
    if (typeof child === "string") appendText(parent, child);
    else if (child) parent.append(child);
  }
}

/**
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, ...children);
}

/**
 * @template {string} Selector
 * @typedef {Selector extends `${infer Tag}.${string}` ? Tag : Selector} TagOf
 */

/**
 * @template {string} Selector
 * @param {Selector} selector a tag and its classes, as in "span.badge.risk"
 * @param {Partial<HTMLElementTagNameMap[TagOf<Selector> & keyof HTMLElementTagNameMap]>
 *   & {attrs?: Record<string, string>}} properties
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[TagOf<Selector> & keyof HTMLElementTagNameMap]}
 */
export function h(selector, { attrs = {}, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);

  if (classes.length) element.classList.add(...classes);
  if (element.title) element.title = splitUnsafe(element.title).join("");
  for (const [name, value] of Object.entries(attrs)) {
    element.setAttribute(name, splitUnsafe(value).join(""));
  }
  append(element, ...children);
  return /** @type {any} */ (element);
}
