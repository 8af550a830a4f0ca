// The changes that a dialog asks about.
import { h } from "dom.js";
import { keyOf, labelOf } from "entries.js";
import { number } from "format.js";
import { decode } from "text.js";
import { badge, kindMark, remark } from "widgets.js";

const LISTED_MAX = 200;

/** @typedef {[text: string, className: string]} Note */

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
      gravity: 2 * +has("conflict") + +has("risk"),
      weight: 4 * +!fold + 2 * +(fold !== "git") + +has(""),
    };
  }).sort((a, b) => b.gravity - a.gravity || b.weight - a.weight);

  return [
    h("ul.changes", {}, items.slice(0, LISTED_MAX).map(({ change, notes }) => h("li", {},
      kindMark(change.change),
      h("span.name", {},
        change.from && [labelOf(listing, decode(change.from, change.from_base64)), " → "],
        labelOf(listing, decode(change.path, change.path_base64)),
        change.type === "directory" && "/"),
      notes.map((note) => badge(...note))))),
    items.length > LISTED_MAX && remark(`and ${number(items.length - LISTED_MAX)} more`),
  ];
}
