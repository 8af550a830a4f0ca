// Which words of a line changed.

/** The comparison costs the product of both lines' words. */
const CHARACTERS_MAX = 1000;

/** Lines that share less than this are a rewrite, and marks would only be noise. */
const SHARED_MIN = 0.4;

/** @param {string} line */
export function splitWords(line) {
  return line.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];
}

/**
 * For each side, which of its words are in a longest common subsequence.
 * @param {string[]} old
 * @param {string[]} now
 */
function findKept(old, now) {
  const width = now.length + 1;
  const lengths = new Uint16Array((old.length + 1) * width);
  const kept = [old.map(() => false), now.map(() => false)];

  for (let i = old.length; i-- > 0;) {
    for (let j = now.length, at = i * width + j - 1; j-- > 0; at--) {
      lengths[at] = old[i] === now[j]
        ? lengths[at + width + 1] + 1 : Math.max(lengths[at + width], lengths[at + 1]);
    }
  }
  for (let i = 0, j = 0; i < old.length && j < now.length;) {
    if (old[i] === now[j]) kept[0][i++] = kept[1][j++] = true;
    else if (lengths[(i + 1) * width + j] >= lengths[i * width + j + 1]) i++;
    else j++;
  }
  return kept;
}

/**
 * Changed words with only a character between them become one span.
 * @param {string[]} words
 * @param {boolean[]} kept
 */
function spansOf(words, kept) {
  /** @type {Span[]} */
  const spans = [];
  let column = 0;

  words.forEach((word, index) => {
    const last = spans.at(-1);
    const start = column;

    column += word.length;
    if (kept[index]) return;
    if (last && start - last[1] <= 1) last[1] = column;
    else spans.push([start, column, "word"]);
  });
  return spans;
}

/**
 * @param {string} oldLine
 * @param {string} newLine
 * @returns {Span[][]} for the old line, and for the new
 */
export function changedWords(oldLine, newLine) {
  if (Math.max(oldLine.length, newLine.length) > CHARACTERS_MAX) return [[], []];

  const old = splitWords(oldLine);
  const now = splitWords(newLine);
  const kept = findKept(old, now);
  const shared = old.filter((_, index) => kept[0][index]).join("").trim().length;

  if (shared < SHARED_MIN * Math.min(oldLine.trim().length, newLine.trim().length)) return [[], []];
  return [spansOf(old, kept[0]), spansOf(now, kept[1])];
}
