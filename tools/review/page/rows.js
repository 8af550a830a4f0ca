// The rows of a diff, as line numbers. They count from 0.
import { pairLines } from "pairs.js";

/** As HUNK_CONTEXT_LINES in journal/changes/text/hunks.h. */
const CONTEXT_LINES = 3;

/**
 * @typedef {{kind: "same", old: number, now: number}} SameRow
 * @typedef {{kind: "changed", old?: number, now?: number, partner?: number}} ChangedRow
 *   Side by side it can have both lines. Otherwise it has one, and `partner` is the other.
 * @typedef {{kind: "gap", old: number, now: number, length: number, hunk?: number}} GapRow
 *   The unchanged lines that are left out before a hunk, which counts from 1, or at the end.
 * @typedef {{kind: "end", hunk: number}} EndRow It follows the last changed line of a hunk.
 * @typedef {{old: string[], now: string[]}} Texts
 * @typedef {SameRow | ChangedRow | GapRow | EndRow} Row
 */

/**
 * @param {number} old
 * @param {number} now
 * @param {number} length
 * @returns {Generator<Row>}
 */
export function* sameRows(old, now, length) {
  for (let i = 0; i < length; i++) yield { kind: "same", old: old + i, now: now + i };
}

/**
 * @param {Edit} edit
 * @param {Texts} texts
 * @param {boolean} split
 * @returns {Generator<Row>}
 */
function* changedRows([oldStart, oldCount, newStart, newCount], texts, split) {
  const pairs = Array.from(pairLines(texts.old.slice(oldStart, oldStart + oldCount),
    texts.now.slice(newStart, newStart + newCount)), ([old, now]) => [
    old === undefined ? old : oldStart + old, now === undefined ? now : newStart + now]);

  if (split) {
    for (const [old, now] of pairs) yield { kind: "changed", old, now };
    return;
  }
  for (const [old, partner] of pairs) {
    if (old !== undefined) yield { kind: "changed", old, partner };
  }
  for (const [partner, now] of pairs) {
    if (now !== undefined) yield { kind: "changed", now, partner };
  }
}

/**
 * @param {Edit[][]} hunks
 * @param {Texts} texts
 * @param {boolean} split
 * @returns {Generator<Row>}
 */
export function* diffRows(hunks, texts, split) {
  const oldLength = texts.old.length;
  let old = 0;
  let now = 0;

  for (const [index, edits] of hunks.entries()) {
    const length = Math.max(edits[0][0] - CONTEXT_LINES - old, 0);

    yield { kind: "gap", old, now, length, hunk: index + 1 };
    old += length;
    now += length;
    for (const edit of edits) {
      yield* sameRows(old, now, edit[0] - old);
      yield* changedRows(edit, texts, split);
      old = edit[0] + edit[1];
      now = edit[2] + edit[3];
    }

    const trail = Math.min(CONTEXT_LINES, (hunks[index + 1]?.[0][0] ?? oldLength) - old);
    yield { kind: "end", hunk: index + 1 };
    yield* sameRows(old, now, trail);
    old += trail;
    now += trail;
  }
  if (old < oldLength) yield { kind: "gap", old, now, length: oldLength - old };
}
