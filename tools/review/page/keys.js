// The keyboard. No key changes anything without a question.
import { commit } from "commit.js";
import { Dialog } from "dialog.js";
import { discard } from "discard.js";
import { h } from "dom.js";
import { search } from "filters.js";
import { currentCard, goTo, stepFile, stepHunk } from "pane.js";
import { refreshNow } from "session.js";
import { report, showTab, state, TABS } from "state.js";
import { setSplit } from "summary.js";
import { toggleTheme } from "theme.js";
import { extentOf, tick } from "ticks.js";
import { stepTimeline } from "timeline.js";
import { undoLastCommit } from "undo.js";

/** @typedef {[key: string, help: string, action: () => unknown]} Binding */

function tickSection() {
  const entries = state.outline.entries.filter(({ section }) => section === state.current?.section);

  tick(entries, extentOf(entries) !== "all");
}

/** @type {Binding[]} */
const READING = [
  ["j", "Next file, step or commit", () => stepFile(1)],
  ["k", "The previous one", () => stepFile(-1)],
  ["n", "Next hunk", () => stepHunk(1)],
  ["p", "Previous hunk", () => stepHunk(-1)],
  ["o", "Fold or unfold the file", () => currentCard()?.toggle()],
  ["/", "Filter the files", () => search.focus()],
];

/** @type {Binding[]} */
const ACTING = report ? [] : [
  ["x", "Tick the file or hunk", () => currentCard()?.toggleTick()],
  ["a", "Tick the whole section", tickSection],
  ["c", "Commit", commit],
  ["d", "Discard", discard],
  ["u", "Undo the last commit", undoLastCommit],
];

/** @type {Binding[]} */
const SERVED = report ? [] : [
  ["r", "Refresh", refreshNow],
  ...TABS.map(([tab, label], place) => /** @type {Binding} */ (
    [String(place + 1), label, () => showTab(tab)])),
];

/** @type {Binding[]} */
const TIMELINE = [["j", "", () => stepTimeline(1)], ["k", "", () => stepTimeline(-1)]];

/** @type {Binding[]} These work on every tab. */
const GENERAL = [
  ...SERVED,
  ["s", "Unified or side by side", () => setSplit(!state.split)],
  ["t", "Light or dark", toggleTheme],
  ["?", "These keys", showKeys],
];

export function showKeys() {
  new Dialog().show("Keys", h("dl.keys", {}, [...READING, ...ACTING, ...GENERAL].map(
    ([key, help]) => h("div", {}, h("dt", {}, h("kbd", {}, key)), h("dd", {}, help)))));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.altKey || event.metaKey || document.querySelector("dialog")) return;
  if (event.target === search && (event.key === "Enter" || event.key === "Escape")) {
    const entry = state.current ?? state.outline.entries[0];

    event.preventDefault();
    search.blur();
    if (entry) goTo(entry);
    return;
  }
  if (event.key === "Escape") currentCard()?.element.focus({ preventScroll: true });
  if (document.activeElement?.matches("input:not([type=checkbox]), textarea")) return;

  const bindings = [...state.tab === "changes" ? [...READING, ...ACTING] : TIMELINE, ...GENERAL];
  const action = bindings.find(([key]) => key === event.key)?.[2];
  if (!action) return;
  event.preventDefault();
  action();
}

export function startKeys() {
  document.addEventListener("keydown", onKey);
}
