// A list of things that happened, the latest first, of which one is open beside it.
import { h } from "dom.js";
import { makePanel } from "panel.js";
import { state } from "state.js";
import { button, growingList, remark } from "widgets.js";

const FIRST_ITEMS = 200;

/** @param {1 | -1} step */
export function stepTimeline(step) {
  const items = [...document.querySelectorAll("main > :not([hidden]) .timeline li button")];
  const next = items[items.findIndex((item) => item.matches("[aria-current=true]")) + step];

  if (!(next instanceof HTMLElement)) return;
  next.focus();
  next.click();
}

/**
 * @template Item
 * @param {Tab} tab
 * @param {object} view
 * @param {() => Promise<Item[]>} view.load
 * @param {(item: Item) => Child[]} view.describe
 * @param {(item?: Item) => void} view.open
 * @param {(item: Item) => string | number} view.idOf
 * @param {string} view.emptiness
 */
export function makeTimeline(tab, { load, describe, open, idOf, emptiness }) {
  const identify = (/** @type {Item} */ item) => `${state.session} ${idOf(item)}`;
  let chosen = "";

  /** @param {Item[]} items */
  function draw(items) {
    const first = items.find((item) => identify(item) === chosen) ?? items.at(0);
    const list = h("ol.timeline");

    open(first);
    if (!first) return remark(emptiness);
    return growingList(list, items, FIRST_ITEMS, (item) => {
      const element = button(describe(item), () => {
        list.querySelector("[aria-current=true]")?.setAttribute("aria-current", "false");
        element.setAttribute("aria-current", "true");
        chosen = identify(item);
        open(item);
      });

      element.setAttribute("aria-current", String(item === first));
      return h("li", {}, element);
    });
  }

  return h("aside", {}, makePanel(tab, "listing", load, draw));
}
