// Which removed line of an edit became which added one.
import { splitWords } from "words.js";

/** The search costs the product of both sides' lines. Past this, they pair up in order. */
const COMPARISONS_MAX = 2500;
const CHARACTERS_MAX = 300;
const LIKENESS_MIN = 0.4;

/** @typedef {[old: number | undefined, now: number | undefined]} Pair */

/** @param {string} line */
function wordsOf(line) {
  return new Set(splitWords(line.slice(0, CHARACTERS_MAX)).filter((word) => word.trim()));
}

/**
 * @param {Set<string>} a
 * @param {Set<string>} b
 */
function likeness(a, b) {
  const shared = 2 * [...a].filter((word) => b.has(word)).length / (a.size + b.size);

  return shared >= LIKENESS_MIN ? shared : 0;
}

/**
 * The pairs, in order, whose likenesses have the greatest sum.
 * @param {Set<string>[]} old
 * @param {Set<string>[]} now
 */
function findAlike(old, now) {
  const best = Array.from({ length: old.length + 1 }, () => new Float64Array(now.length + 1));
  /** @type {[number, number][]} */
  const pairs = [];

  for (let i = old.length; i-- > 0;) {
    for (let j = now.length; j-- > 0;) {
      best[i][j] = Math.max(best[i + 1][j], best[i][j + 1],
        best[i + 1][j + 1] + likeness(old[i], now[j]));
    }
  }
  for (let i = 0, j = 0; i < old.length && j < now.length;) {
    if (best[i][j] === best[i + 1][j]) i++;
    else if (best[i][j] === best[i][j + 1]) j++;
    else pairs.push([i++, j++]);
  }
  return pairs;
}

/**
 * Every line of both sides, in order. Between those that are alike, the rest stand side by side.
 * @param {string[]} old
 * @param {string[]} now
 * @returns {Generator<Pair>}
 */
export function* pairLines(old, now) {
  const comparisons = old.length * now.length;
  const alike = comparisons > 1 && comparisons <= COMPARISONS_MAX
    ? findAlike(old.map(wordsOf), now.map(wordsOf)) : [];
  let i = 0;
  let j = 0;

  for (const [oldEnd, newEnd] of [...alike, [old.length, now.length]]) {
    while (i < oldEnd || j < newEnd) {
      yield [i < oldEnd ? i++ : undefined, j < newEnd ? j++ : undefined];
    }
    if (i < old.length) yield [i++, j++];
  }
}
