// Small parts that several views use.
import { append, fill, h } from "dom.js";
import { number } from "format.js";

/** Strokes on a grid of 16. */
export const ICONS = {
  chevron: "M6 4l4 4-4 4",
  fork: "M4 2v5a3 3 0 0 0 3 3h6M10 7l3 3-3 3",
  layers: "M8 2l6 3.2-6 3.2-6-3.2zM2 8.2l6 3.2 6-3.2M2 11.2l6 3.2 6-3.2",
  pause: "M6 4v8M10 4v8",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5h4.5M8 8h6M8 11h4.5",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.5v.1",
};

/** @type {Record<ChangeKind, string>} */
const LETTERS = {
  added: "A", modified: "M", deleted: "D", renamed: "R", type: "T", metadata: "P",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");

  svg.setAttribute("class", `icon ${name}`);
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/**
 * @param {Child | Child[]} label
 * @param {() => unknown} action
 * @param {string} [className]
 */
export function button(label, action, className = "") {
  return h("button", { type: "button", className, onclick: () => action() }, label);
}

/**
 * @param {string} label for those who cannot see what it stands beside
 * @param {(checked: boolean) => unknown} action
 */
export function checkbox(label, action) {
  const box = h("input", { type: "checkbox", attrs: { "aria-label": label } });

  box.onclick = (event) => event.stopPropagation();
  box.onchange = () => action(box.checked);
  return box;
}

/**
 * @param {HTMLInputElement} box
 * @param {"all" | "some" | "none"} extent
 */
export function showExtent(box, extent) {
  box.checked = extent === "all";
  box.indeterminate = extent === "some";
}

/**
 * @param {HTMLElement} element
 * @param {boolean} pressed
 */
export function showPressed(element, pressed) {
  element.setAttribute("aria-pressed", String(pressed));
}

/**
 * @param {string} text
 * @param {string} [className]
 */
export function badge(text, className = "") {
  return h("span.badge", { className }, text);
}

/** @param {ChangeKind} kind */
export function kindMark(kind) {
  return h("span.kind", { className: kind, title: kind }, LETTERS[kind]);
}

/** @param {{additions?: number, deletions?: number}} counts */
export function lineCounts({ additions, deletions }) {
  return h("span.counts", {},
    !!additions && h("span.added", {}, `+${number(additions)}`),
    !!deletions && h("span.deleted", {}, `−${number(deletions)}`));
}

/**
 * Fills a list with its first items, and gives it with a button that doubles their number.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {number} first
 * @param {(item: Item) => HTMLElement} draw
 * @returns {Child[]}
 */
export function growingList(list, items, first, draw) {
  const more = button("", grow, "link further");

  function grow() {
    const shown = list.childElementCount;

    append(list, items.slice(shown, Math.max(2 * shown, first)).map(draw));
    fill(more, `List more than ${number(list.childElementCount)} of ${number(items.length)}`);
    if (list.childElementCount === items.length) more.remove();
  }

  grow();
  return [items.length > 0 && list, items.length > first && more];
}

/** @param {(Child | Child[])[]} children */
export function remark(...children) {
  return h("p.remark", {}, ...children);
}
