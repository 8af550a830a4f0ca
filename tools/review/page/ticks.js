// What the user has ticked: whole changes, or some hunks of a file.
import { isBeneath, nameOf } from "entries.js";
import { count } from "format.js";
import { keep } from "kept.js";
import { announce, on, state } from "state.js";

/** @type {Map<Entry, "whole" | Set<number>>} Hunks count from 1. */
let ticks = new Map();

/** @param {Entry} entry It stays the same as long as both sides of the change do. */
function identify(entry) {
  return `${entry.change.stamp} ${entry.key}`;
}

/** @returns {[identity: string, label: string, hunks: number[]][]} */
function listTicks() {
  return tickedEntries().map((entry) => [identify(entry), entry.label, tickedHunks(entry)]);
}

const takeKept = keep("ticks", listTicks);

on(["listing"], () => state.listing || ticks.clear());

export function tickedEntries() {
  return [...ticks.keys()];
}

/** @param {Entry} entry None, unless only a part of it is ticked. */
export function tickedHunks(entry) {
  const tick = ticks.get(entry);

  return tick instanceof Set ? [...tick] : [];
}

/** As in "2 files and 1 hunk". */
export function describeTicks() {
  const files = [...ticks.values()].filter((tick) => tick === "whole").length;
  const hunks = tickedEntries().flatMap(tickedHunks).length;

  return [files && count(files, "file"), hunks && count(hunks, "hunk")].filter(Boolean)
    .join(" and ");
}

/** @param {Entry[]} entries */
export function extentOf(entries) {
  if (!entries.some((entry) => ticks.has(entry))) return "none";
  return entries.every((entry) => ticks.get(entry) === "whole") ? "all" : "some";
}

/**
 * @param {Entry[]} entries
 * @param {boolean} ticked
 */
export function tick(entries, ticked) {
  for (const entry of entries) {
    if (ticked) ticks.set(entry, "whole");
    else ticks.delete(entry);
  }
  announce("ticks");
}

/**
 * @param {Entry} entry
 * @param {number} hunk
 */
export function hasHunk(entry, hunk) {
  const tick = ticks.get(entry);

  return tick === "whole" || (tick?.has(hunk) ?? false);
}

/**
 * @param {Entry} entry
 * @param {number} hunk
 * @param {number} total how many hunks the entry has
 * @param {boolean} ticked
 */
export function tickHunk(entry, hunk, total, ticked) {
  const all = Array.from({ length: total }, (_, index) => index + 1);
  const hunks = new Set(all.filter((each) => (each === hunk ? ticked : hasHunk(entry, each))));

  if (hunks.size === 0) ticks.delete(entry);
  else ticks.set(entry, hunks.size === total ? "whole" : hunks);
  announce("ticks");
}

/**
 * Moves the ticks to the entries of a new listing. A change that is not what it was loses its tick.
 * @param {Entry[]} entries
 * @returns {string[]} the labels of those that did
 */
export function carryTicksTo(entries) {
  const present = new Map(entries.map((entry) => [identify(entry), entry]));
  const earlier = takeKept() ?? listTicks();

  ticks = new Map();
  for (const [identity, , hunks] of earlier) {
    const entry = present.get(identity);

    if (entry) ticks.set(entry, hunks.length ? new Set(hunks) : "whole");
  }
  return earlier.filter(([identity]) => !present.has(identity)).map(([, label]) => label);
}

/** A directory that is not listed goes along once all that it holds is ticked. */
function tickedContainers() {
  const complete = new Set(state.entries.filter((entry) => entry.container));
  /** @type {Entry[]} */
  const above = [];

  for (const entry of state.entries) {
    while (above.length && !isBeneath(entry.path, above[above.length - 1].path)) above.pop();
    if (entry.container) above.push(entry);
    else if (ticks.get(entry) !== "whole") above.splice(0).forEach((one) => complete.delete(one));
  }
  return [...complete];
}

export function chosenEntries() {
  return [...ticks.keys(), ...tickedContainers()];
}

/** @returns {Chosen[]} The changes for --select. */
export function choice() {
  return chosenEntries().map((entry) => {
    const hunks = tickedHunks(entry);

    return { ...nameOf(entry.change), hunks: hunks.length ? hunks : undefined };
  });
}
