// The filters above the file tree, which decide what the outline holds.
import { fill, h } from "dom.js";
import { isFolded } from "entries.js";
import { number } from "format.js";
import { makeOutline } from "outline.js";
import { announce, on, state } from "state.js";
import { button } from "widgets.js";

/** @type {ChangeKind[]} */
const KINDS = ["added", "modified", "deleted", "renamed", "type", "metadata"];

/** @type {Set<ChangeKind>} None stands for all. */
const kinds = new Set();

export const search = h("input.search", {
  type: "search",
  placeholder: "Filter files, as in: .js -test",
  spellcheck: false,
  attrs: { "aria-label": "Filter the files" },
});
const chips = h("div.chips");

/** A path must have every word, and none that starts with a minus. */
function apply() {
  const words = search.value.toLowerCase().split(" ").filter((word) => word && word !== "-");
  const matches = (/** @type {string} */ label) => words.every((word) => (word[0] === "-"
    ? !label.includes(word.slice(1)) : label.includes(word)));

  state.outline = makeOutline(state.entries.filter((entry) => !entry.container
    && (!kinds.size || kinds.has(entry.change.change)) && matches(entry.label.toLowerCase())));
  announce("outline");
}

/** @param {ChangeKind} kind */
function makeChip(kind) {
  const total = state.entries.filter((entry) => entry.change.change === kind && !entry.container
    && !isFolded(entry.section)).length;
  const chip = button([h("b", { className: kind }, number(total)), ` ${kind}`], () => {
    if (!kinds.delete(kind)) kinds.add(kind);
    chip.setAttribute("aria-pressed", String(kinds.has(kind)));
    apply();
  }, "chip");

  chip.setAttribute("aria-pressed", String(kinds.has(kind)));
  return (total > 0 || kinds.has(kind)) && chip;
}

export function isFiltered() {
  return search.value.trim() !== "" || kinds.size > 0;
}

export function makeFilters() {
  search.oninput = apply;
  on(["listing"], () => {
    fill(chips, KINDS.map(makeChip));
    apply();
  });
  return h("div.filters", {}, search, chips);
}
