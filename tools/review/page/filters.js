// The filters above the file tree, which decide what the outline holds.
import { fill, h } from "dom.js";
import { isFolded } from "entries.js";
import { number } from "format.js";
import { makeOutline } from "outline.js";
import { announce, on, state } from "state.js";
import { button, showPressed } from "widgets.js";

/** @type {ChangeKind[]} */
const KINDS = ["added", "modified", "deleted", "renamed", "type", "metadata"];

/** @type {Set<ChangeKind>} None stands for all. */
const kinds = new Set();
let onlyUnseen = false;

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
    && (!kinds.size || kinds.has(entry.change.change)) && (!onlyUnseen || entry.unseen)
    && matches(entry.label.toLowerCase())));
  announce("outline");
}

/**
 * @param {string} name
 * @param {(entry: Entry) => boolean | undefined} counts
 * @param {boolean} pressed
 * @param {() => boolean} toggle gives whether it is now pressed
 */
function makeChip(name, counts, pressed, toggle) {
  const total = state.entries.filter((entry) => counts(entry) && !entry.container
    && !isFolded(entry.section)).length;
  const chip = button([h("b", { className: name }, number(total)), ` ${name}`], () => {
    showPressed(chip, toggle());
    apply();
  }, "chip");

  showPressed(chip, pressed);
  return (total > 0 || pressed) && chip;
}

/** @param {ChangeKind} kind */
function makeKindChip(kind) {
  return makeChip(kind, ({ change }) => change.change === kind, kinds.has(kind),
    () => !kinds.delete(kind) && !!kinds.add(kind));
}

function makeUnseenChip() {
  return makeChip("unseen", (entry) => entry.unseen, onlyUnseen, () => onlyUnseen = !onlyUnseen);
}

export function isFiltered() {
  return search.value.trim() !== "" || kinds.size > 0 || onlyUnseen;
}

export function makeFilters() {
  search.oninput = apply;
  on(["listing"], () => {
    fill(chips, makeUnseenChip(), KINDS.map(makeKindChip));
    apply();
  });
  return h("div.filters", {}, search, chips);
}
