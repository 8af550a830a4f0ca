// The keyboard. No key changes anything without a question.
import { refreshNow } from "banners.js";
import { commit } from "commit.js";
import { Dialog } from "dialog.js";
import { discard } from "discard.js";
import { h } from "dom.js";
import { search } from "filters.js";
import { currentCard, goTo, stepFile, stepHunk } from "pane.js";
import { report, showTab, state } from "state.js";
import { setSplit } from "summary.js";
import { toggleTheme } from "theme.js";
import { extentOf, tick } from "ticks.js";
import { undo } from "undo.js";

/** @typedef {[key: string, help: string, action: () => unknown]} Binding */

/** @param {Entry[]} entries */
function toggle(entries) {
  tick(entries, extentOf(entries) !== "all");
}

function tickHere() {
  const hunk = document.activeElement?.closest(".current .hunk")?.querySelector("input");

  if (hunk) hunk.click();
  else if (state.current) toggle([state.current]);
}

/** @type {Binding[]} */
const READING = [
  ["j", "Next file", () => stepFile(1)],
  ["k", "Previous file", () => stepFile(-1)],
  ["n", "Next hunk", () => stepHunk(1)],
  ["p", "Previous hunk", () => stepHunk(-1)],
  ["o", "Fold or unfold the file", () => currentCard()?.toggle()],
  ["/", "Filter the files", () => search.focus()],
  ["s", "Unified or side by side", () => setSplit(!state.split)],
];

/** @type {Binding[]} */
const ACTING = report ? [] : [
  ["x", "Tick the file or hunk", tickHere],
  ["a", "Tick the whole section", () => toggle(
    state.outline.entries.filter((entry) => entry.section === state.current?.section))],
  ["c", "Commit", commit],
  ["d", "Discard", discard],
  ["u", "Undo the last commit", undo],
];

/** @type {Binding[]} */
const SERVED = report ? [] : [
  ["r", "Refresh", refreshNow],
  ["1", "Changes", () => showTab("changes")],
  ["2", "Access", () => showTab("access")],
  ["3", "Sessions", () => showTab("sessions")],
];

/** @type {Binding[]} These work on every tab. */
const GENERAL = [...SERVED, ["t", "Light or dark", toggleTheme], ["?", "These keys", showKeys]];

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
  if (event.target instanceof HTMLInputElement && event.target.type !== "checkbox") return;

  const bindings = state.tab === "changes" ? [...READING, ...ACTING, ...GENERAL] : GENERAL;
  const action = bindings.find(([key]) => key === event.key)?.[2];
  if (!action) return;
  event.preventDefault();
  action();
}

export function startKeys() {
  document.addEventListener("keydown", onKey);
}
