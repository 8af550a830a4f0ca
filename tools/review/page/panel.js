// A part of a tab that shows a command's answer, and keeps it fresh while the tab is open.
import { fill, h } from "dom.js";
import { on, state } from "state.js";
import { describeFailure } from "toast.js";
import { growingList, remark } from "widgets.js";

const FIRST_ROWS = 200;

/**
 * @template Data
 * @param {Tab} tab
 * @param {"pulse" | "listing"} topic when to load it again. What reads a layer has to freeze it,
 *   and so must not follow the pulse.
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child | Child[]} draw
 */
export function makePanel(tab, topic, load, draw) {
  const element = h("div.panel", {}, remark("Loading…"));
  let drawn = "";
  let loading = false;
  let due = false;

  async function update() {
    const { session } = state;
    const data = await load();
    const news = JSON.stringify([session, data,
      topic === "listing" && state.listing?.revision, new Date().getMinutes()]);

    if (news === drawn || session !== state.session) return;
    fill(element, draw(data));
    drawn = news;
  }

  on(["tab", topic], async () => {
    due = state.tab === tab;
    if (loading) return;
    for (loading = true; due;) {
      due = false;
      await update().catch((error) => {
        fill(element, remark(describeFailure(error)));
        drawn = "";
      });
    }
    loading = false;
  });
  return element;
}

/**
 * @template Item
 * @param {string[]} headings
 * @param {Item[]} items
 * @param {(item: Item) => (Child | Child[])[]} cellsOf
 */
export function makeTable(headings, items, cellsOf) {
  const [body, more] = growingList(h("tbody"), items, FIRST_ROWS, (item) => (
    h("tr", {}, cellsOf(item).map((cell) => h("td", {}, cell)))));

  return [h("table.list", {},
    h("thead", {}, h("tr", {}, headings.map((text) => h("th", {}, text)))), body), more];
}
