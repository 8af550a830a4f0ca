// The tab with all that can be taken back in the workspace, the latest first.
import { h } from "dom.js";
import { labelOf } from "entries.js";
import { ago, count, number } from "format.js";
import { makePanel, makeTable } from "panel.js";
import { loadHistory, undoButton } from "undo.js";
import { badge, remark } from "widgets.js";

const PATHS_SHOWN = 3;

/** @param {HistoryEntry} entry */
function describe({ label, whole_session: whole, paths, count: total }) {
  const names = paths.slice(0, PATHS_SHOWN).map(labelOf);
  const head = whole ? "The whole session" : label;

  return [
    head && `${head}${names.length ? ": " : ""}`,
    !head && !names.length && count(total, "change"),
    h("code", {}, names.join(", ")),
    names.length > 0 && total > names.length && ` and ${number(total - names.length)} more`,
  ];
}

/** @param {HistoryEntry[]} entries */
function draw(entries) {
  if (!entries.length) return remark("There is nothing to take back.");
  return makeTable(["Action", "Session", "What", "When", ""], entries, (entry) => [
    badge(entry.action, entry.action === "commit" ? "running" : ""),
    entry.session,
    describe(entry),
    ago(entry.time),
    entry.action !== "damaged" && undoButton("Undo", entry.session_id, entry.id),
  ]);
}

export function makeHistory() {
  return h("div.sheet", {}, h("section.history", {}, h("h2", {}, "History of this workspace"),
    h("p", {}, "Any entry can be undone, in any order. Text that was edited since is merged."),
    makePanel("history", "listing", () => loadHistory(), draw)));
}
