// The changes that are new or different since the user last looked, here or in a terminal.
import { keep } from "kept.js";
import { on, state } from "state.js";

/** @type {Set<string>} The keys of those that have not been the current one since. */
let unvisited = new Set();

const takeKept = keep("unseen", () => [...unvisited]);

on(["current"], () => state.current && unvisited.delete(state.current.key));

/**
 * Listing a change counts as showing it, so a mark is carried on until its card has been read.
 * @param {Entry[]} entries
 */
export function markUnseen(entries) {
  const earlier = new Set(takeKept() ?? unvisited);

  for (const entry of entries) entry.unseen = !!entry.change.since_shown || earlier.has(entry.key);
  unvisited = new Set(entries.filter((entry) => entry.unseen).map((entry) => entry.key));
}
