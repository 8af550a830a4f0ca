// The conflicts that have been shown, and what the user has decided about each.
import { attempt, Failure } from "api.js";
import { nameOf, pathKeyOf } from "entries.js";
import { keep } from "kept.js";
import { announce, on, shownFlags, state } from "state.js";

/** @type {Map<string, Resolution>} By identify(). */
let resolutions = new Map();

/** @type {Map<string, Conflict>} The latest that is known of each path. */
const conflicts = new Map();

/** @type {Promise<void> | null} */
let listed = null;

const takeKept = keep("decisions", () => [...resolutions]);

on(["listing"], () => {
  resolutions = new Map(state.listing ? takeKept() ?? resolutions : []);
  conflicts.clear();
  listed = null;
});

/** @param {Conflict} conflict A decision holds only for the very sides that it was made on. */
export function identify(conflict) {
  return JSON.stringify([pathKeyOf(conflict), conflict.conflict_stamp,
    conflict.hunks?.map(({ host, session }) => [host, session])]);
}

/**
 * @param {Conflict} conflict
 * @param {Decision | null} decision
 * @returns {(Decision | null)[]}
 */
function sameForAll(conflict, decision) {
  return Array(conflict.hunks?.length ?? 1).fill(decision);
}

/**
 * @param {Conflict} conflict
 * @returns {Resolution}
 */
export function resolutionOf(conflict) {
  return resolutions.get(identify(conflict)) ?? sameForAll(conflict, null);
}

/**
 * @param {Conflict[]} some
 * @param {Decision | "markers"} decision for all of their hunks
 */
export function decideAll(some, decision) {
  for (const conflict of some) {
    resolutions.set(identify(conflict),
      decision === "markers" ? decision : sameForAll(conflict, decision));
  }
  announce("decisions");
}

/**
 * @param {Conflict} conflict
 * @param {number} place of the hunk, from 0
 * @param {Decision} decision
 */
export function decide(conflict, place, decision) {
  const earlier = resolutionOf(conflict);
  const decisions = earlier === "markers" ? sameForAll(conflict, null) : [...earlier];

  decisions[place] = decision;
  resolutions.set(identify(conflict), decisions);
  announce("decisions");
}

/** @param {Conflict} conflict */
export function isDecided(conflict) {
  const resolution = resolutionOf(conflict);

  return resolution === "markers" || resolution.every(Boolean);
}

/**
 * @param {Conflict} conflict a decided one
 * @returns {Chosen}
 */
export function chosenFor(conflict) {
  const resolution = resolutionOf(conflict);
  const whole = !conflict.hunks && typeof resolution[0] === "string" && resolution[0];

  return {
    ...nameOf(conflict), conflict_stamp: conflict.conflict_stamp, resolve: whole || resolution,
  };
}

/** @param {Conflict[]} found */
export function noteConflicts(found) {
  for (const conflict of found) conflicts.set(pathKeyOf(conflict), conflict);
  announce("conflicts");
}

/** @param {Named} change */
export function conflictOf(change) {
  return conflicts.get(pathKeyOf(change));
}

/** @param {Entry} entry Those of a folded tree are one conflict, which the commit asks about. */
export function hasOwnConflict({ change, section }) {
  return section === "attention" && change.conflict_reason !== undefined;
}

async function rehearseConflicts() {
  const { listing } = state;
  const flags = {
    ...shownFlags(), select: "-", outside: true, ignored: true, "dry-run": true, contents: true,
  };
  const changes = state.entries.filter(hasOwnConflict).map(({ change }) => nameOf(change));
  /** @type {Plan} */
  const plan = (await attempt("commit", { flags, input: { changes } })).objects[0];

  if (plan.error && !plan.conflicts) throw new Failure(plan.error);
  if (listing === state.listing) noteConflicts(plan.conflicts ?? []);
}

/** Finds both sides of the listing's conflicts, once. */
export function loadConflicts() {
  return listed ??= rehearseConflicts();
}
