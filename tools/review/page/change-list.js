// The changes or paths that a dialog asks about. All of them can be reached.
import { h } from "dom.js";
import { keyOf, labelOf } from "entries.js";
import { badge, growingList, kindMark } from "widgets.js";

const FIRST_ITEMS = 200;

/**
 * Those with the gravest notes come first, so that the end of the list cannot hide them.
 * Among equals, the project's own files come before what is folded, and git's files last.
 * @template {Change} Item
 * @param {Listing} listing
 * @param {Item[]} changes
 * @param {(change: Item) => (Note | false)[]} [notesOf]
 */
export function makeChangeList(listing, changes, notesOf = () => []) {
  const folds = new Map(listing.changes.map((change) => [keyOf(change), change.fold?.kind]));
  const items = changes.map((change) => {
    const notes = notesOf(change).flatMap((note) => (note ? [note] : []));
    const has = (/** @type {string} */ name) => notes.some(([, className]) => className === name);
    const fold = folds.get(keyOf(change));

    return {
      change,
      notes,
      gravity: 4 * +has("conflict") + 2 * +has("risk") + +has("held"),
      weight: 4 * +!fold + 2 * +(fold !== "git") + +has(""),
    };
  }).sort((a, b) => b.gravity - a.gravity || b.weight - a.weight);

  return growingList(h("ul.changes"), items, FIRST_ITEMS, ({ change, notes }) => h("li", {},
    kindMark(change.change),
    h("span.name", {},
      change.from && [labelOf({ path: change.from, path_base64: change.from_base64 }), " → "],
      labelOf(change), change.type === "directory" && "/"),
    notes.map((note) => badge(...note))));
}

/**
 * @param {Named[]} paths
 * @param {(path: Named) => Note | false} noteOf
 */
export function makePathList(paths, noteOf) {
  return growingList(h("ul.changes"), paths, FIRST_ITEMS, (path) => {
    const note = noteOf(path);

    return h("li", {}, h("span.name", {}, labelOf(path)),
      note && badge(...note));
  });
}
