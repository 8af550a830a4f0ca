// Reading `git log --patch`. Messages are indented and content is marked, so neither can pass for
// a heading.
import { splitLines } from "source.js";

/**
 * @param {string[]} lines
 * @param {RegExp} start
 * @returns {string[][]} What comes before the first start, and then each part.
 */
function splitAt(lines, start) {
  /** @type {string[][]} */
  const parts = [[]];

  for (const line of lines) {
    if (start.test(line)) parts.push([]);
    parts[parts.length - 1].push(line);
  }
  return parts;
}

/**
 * The lines that a patch leaves out stay empty.
 * @param {string[][]} parts each hunk's lines, its heading first
 * @returns {Comparison}
 */
function compare(parts) {
  /** @type {string[][]} */
  const [old, now] = [[], []];

  const hunks = parts.map(([heading, ...lines]) => {
    const [, oldStart, newStart] = /-(\d+)\S* \+(\d+)/.exec(heading) ?? [];
    /** @type {Edit[]} */
    const edits = [];
    let editing = false;

    old.length = Math.max(old.length, Number(oldStart) - 1);
    now.length = Math.max(now.length, Number(newStart) - 1);
    for (const line of lines.filter((one) => /^[-+ ]/.test(one))) {
      if (line[0] !== " " && !editing) edits.push([old.length, 0, now.length, 0]);
      editing = line[0] !== " ";
      if (editing) edits[edits.length - 1][line[0] === "-" ? 1 : 3]++;
      if (line[0] !== "+") old.push(line.slice(1));
      if (line[0] !== "-") now.push(line.slice(1));
    }
    return edits;
  });
  const sideOf = (/** @type {string[]} */ lines) => (
    lines.length ? { text: `${lines.join("\n")}\n` } : undefined);

  return { old: sideOf(old), new: sideOf(now), hunks };
}

/**
 * @param {string[]} lines
 * @returns {LoggedFile}
 */
function readFile(lines) {
  const [[title, ...head], ...hunks] = splitAt(lines, /^@@ /);
  const names = title.replace(/^diff --\S+ /, "");
  const same = /^"?a\/(.*?)"? "?b\/\1"?$/.exec(names);

  return {
    name: same?.[1] ?? names,
    notes: head.filter((line) => !/^(index |--- a|--- \/|\+\+\+ [b/]|$)/.test(line)),
    comparison: compare(hunks),
  };
}

/**
 * @param {string} log
 * @returns {LoggedCommit[]}
 */
export function readLog(log) {
  return splitAt(splitLines(log), /^commit [0-9a-f]{40}/).slice(1).map((lines) => {
    const [head, ...files] = splitAt(lines, /^diff --/);

    return {
      id: head[0].split(" ")[1],
      author: head.find((line) => line.startsWith("Author: "))?.slice("Author: ".length) ?? "",
      message: head.filter((line) => line.startsWith("    ")).map((line) => line.slice(4)),
      files: () => files.map(readFile),
    };
  });
}
