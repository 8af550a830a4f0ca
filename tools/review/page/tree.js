// The file tree.
import { h } from "dom.js";
import { isFiltered } from "filters.js";
import { number } from "format.js";
import { flatten } from "outline.js";
import { goTo } from "pane.js";
import { on, report, state } from "state.js";
import { extentOf, tick } from "ticks.js";
import { VirtualList } from "virtual-list.js";
import { checkbox, icon, kindMark, lineCounts, showExtent } from "widgets.js";

/** Deeper lines are indented no further, so that their names stay in view. */
const INDENT_MAX = 10;

/** @type {Map<string, boolean>} What the user has opened or closed, by id. */
const opened = new Map();

/** @type {import("outline.js").Line[]} */
let lines = [];

const list = new VirtualList((index) => makeRow(lines[index]));

/** @param {Branch} branch */
function isOpen(branch) {
  return opened.get(branch.id) ?? (branch.kind !== "fold" || isFiltered());
}

function rebuild() {
  lines = flatten(state.outline, isOpen);
  list.resize(lines.length);
}

/** @param {Branch} branch */
function toggle(branch) {
  opened.set(branch.id, !isOpen(branch));
  rebuild();
}

/**
 * @param {Branch} branch
 * @param {Entry[]} entries
 */
function makeWarning(branch, entries) {
  if (branch.kind === "section" || branch.kind === "directory") return null;
  if (entries.some(({ change }) => change.conflict_reason)) {
    return h("span.flag.conflict", { title: "conflict" }, icon("warning"));
  }
  return entries.some(({ change }) => change.risks.length)
    && h("span.flag.risk", { title: "risk" }, icon("warning"));
}

/** @param {import("outline.js").Line} line */
function makeRow({ branch, name, depth }) {
  const entries = state.outline.entries.slice(branch.start, branch.end);
  const file = branch.kind === "file" ? entries[0] : null;
  const box = checkbox(`Tick ${name}`, (ticked) => tick(entries, ticked));
  const row = h("div.row", {
    className: `is-${branch.kind}`,
    title: file?.label ?? name,
    onclick: () => (file ? goTo(file) : toggle(branch)),
    attrs: {
      role: "treeitem",
      "aria-level": String(depth + 1),
      [file ? "aria-selected" : "aria-expanded"]:
        String(file ? file === state.current : isOpen(branch)),
    },
  },
  !report && box,
  file ? kindMark(file.change.change) : icon("chevron"),
  h("span.name", {}, name, file?.change.type === "directory" && "/"),
  branch.kind !== "section" && entries.some((entry) => entry.unseen)
    && h("span.dot", { title: "changed since you last looked" }),
  makeWarning(branch, entries),
  file ? lineCounts(file.change) : h("span.total", {}, number(entries.length)));

  box.tabIndex = -1;
  showExtent(box, extentOf(entries));
  row.style.setProperty("--depth", String(Math.min(Math.max(depth - 1, 0), INDENT_MAX)));
  return row;
}

/** Opens what leads to the current entry, and brings its line into view. */
function revealCurrent() {
  const place = state.current ? state.outline.entries.indexOf(state.current) : -1;
  const holds = (/** @type {Branch} */ branch) => branch.start <= place && place < branch.end;
  let closed = false;

  for (let at = state.outline.sections.find(holds); at; at = at.children.find(holds)) {
    if (isOpen(at)) continue;
    opened.set(at.id, true);
    closed = true;
  }
  if (closed) rebuild();
  list.reveal(lines.findIndex(({ branch }) => branch.kind === "file" && holds(branch)));
}

export function makeTree() {
  on(["outline"], rebuild);
  on(["ticks"], () => list.draw());
  on(["current"], revealCurrent);
  list.element.setAttribute("role", "tree");
  list.element.setAttribute("aria-label", "Changed files");
  return list.element;
}
