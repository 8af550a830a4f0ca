// A part of a tab that shows a command's answer, and keeps it fresh while the tab is open.
import { Failure } from "api.js";
import { fill, h } from "dom.js";
import { on, state } from "state.js";
import { sentence } from "toast.js";
import { remark } from "widgets.js";

/**
 * @template Data
 * @param {Tab} tab
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => Child | Child[]} draw
 */
export function makePanel(tab, load, draw) {
  const element = h("div.panel", {}, remark("Loading…"));
  let drawn = "";
  let loading = false;

  async function update() {
    const { session } = state;
    const data = await load();
    const news = JSON.stringify([session, data, new Date().getMinutes()]);

    if (news === drawn || session !== state.session) return;
    fill(element, draw(data));
    drawn = news;
  }

  on(["tab", "pulse"], async () => {
    if (state.tab !== tab || loading) return;
    loading = true;
    await update().catch((error) => {
      if (!(error instanceof Failure)) throw error;
      fill(element, remark(sentence(error.message)));
      drawn = "";
    }).finally(() => { loading = false; });
  });
  return element;
}

/**
 * @param {string[]} headings
 * @param {(Child | Child[])[][]} rows
 */
export function makeTable(headings, rows) {
  return h("table.list", {}, h("thead", {}, h("tr", {}, headings.map((text) => h("th", {}, text)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))))));
}
