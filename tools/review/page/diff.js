// The table of a text's changed lines, unified or side by side.
import { h } from "dom.js";
import { count } from "format.js";
import { diffRows, sameRows } from "rows.js";
import { Source } from "source.js";
import { report } from "state.js";
import { hasHunk, tickHunk } from "ticks.js";
import { button, checkbox } from "widgets.js";
import { changedWords } from "words.js";

const FIRST_ROWS = 500;
const FURTHER_ROWS = 2000;
const GAP_ROWS = 100;
const HEADING_LINES_BACK_MAX = 1000;
const HEADING_CHARACTERS_MAX = 80;

export class Diff {
  element = h("table.diff");
  /** @type {Map<number, HTMLInputElement>} */
  #boxes = new Map();
  #split = false;
  #entry;
  #contents;
  #old;
  #now;

  /**
   * @param {Entry} entry
   * @param {Contents} contents
   */
  constructor(entry, contents) {
    this.#entry = entry;
    this.#contents = contents;
    this.#old = new Source(contents.old);
    this.#now = new Source(contents.new);
  }

  /** Call it once the table is on the page. */
  async colour() {
    const { path, change } = this.#entry;
    const isWanted = () => this.element.isConnected;

    await Promise.all([this.#old.colour(change.from ?? path, isWanted),
      this.#now.colour(path, isWanted)]);
    this.element.classList.add("coloured");
  }

  /** @param {boolean} split A file that has only one side is never split. */
  draw(split) {
    this.#split = split && !!this.#contents.old && !!this.#contents.new;
    this.#boxes.clear();

    const columns = this.#split ? ["number", "", "number", ""] : ["number", "number", ""];
    const digits = String(Math.max(this.#old.lines.length, this.#now.lines.length, 100)).length;
    const texts = { old: this.#old.lines, now: this.#now.lines };
    const body = h("tbody");

    this.element.classList.toggle("split", this.#split);
    this.element.style.setProperty("--digits", String(digits));
    this.element.replaceChildren(
      h("colgroup", {}, columns.map((className) => h("col", { className }))), body);
    this.#addRows(body, diffRows(this.#contents.hunks, texts, this.#split), FIRST_ROWS);
  }

  showTicks() {
    for (const [hunk, box] of this.#boxes) box.checked = hasHunk(this.#entry, hunk);
  }

  /**
   * @param {HTMLElement} body
   * @param {Iterator<import("rows.js").Row>} rows
   * @param {number} limit
   */
  #addRows(body, rows, limit) {
    for (let added = 0; added < limit; added++) {
      const next = rows.next();

      if (next.done) return;
      body.append(this.#makeRow(next.value));
    }

    const next = rows.next();
    if (next.done) return;

    const more = this.#makeWideRow("more", button("The diff goes on. Show more of it", () => {
      more.replaceWith(this.#makeRow(next.value));
      this.#addRows(body, rows, FURTHER_ROWS);
    }, "link"));
    body.append(more);
  }

  /**
   * @param {string} className
   * @param {Child[]} children
   */
  #makeWideRow(className, ...children) {
    return h("tr", { className },
      h("td", { colSpan: this.#split ? 4 : 3 }, h("div", {}, children)));
  }

  /**
   * @param {import("rows.js").Row} row
   * @returns {HTMLElement}
   */
  #makeRow(row) {
    if (row.kind === "gap") return this.#makeGap(row);

    const changed = row.kind === "changed";
    const old = row.old ?? (changed ? row.partner : undefined);
    const now = row.now ?? (changed ? row.partner : undefined);
    const words = changed && old !== undefined && now !== undefined
      ? changedWords(this.#old.lines[old], this.#now.lines[now]) : [[], []];
    const [oldClass, newClass] = changed ? ["removal", "addition"] : ["", ""];

    if (this.#split) {
      return h("tr", {}, makeHalf(this.#old, row.old, oldClass, words[0]),
        makeHalf(this.#now, row.now, newClass, words[1]));
    }

    const className = row.now === undefined ? oldClass : newClass;
    return h("tr", {}, makeNumber(row.old, className), makeNumber(row.now, className),
      row.now === undefined
        ? this.#old.makeCell(row.old ?? 0, className, words[0])
        : this.#now.makeCell(row.now, className, words[1]));
  }

  /** @param {import("rows.js").GapRow} gap */
  #makeGap(gap) {
    const { hunk, length } = gap;
    const box = hunk !== undefined && this.#makeHunkBox(hunk);
    const row = this.#makeWideRow(hunk ? "gap hunk" : "gap",
      box && h("label", {}, box, `Hunk ${hunk} of ${this.#contents.hunks.length}`),
      length > 0 && button(count(length, "unchanged line"), () => this.#open(row, gap), "link"),
      !!hunk && length > 0 && h("span.heading", {}, this.#findHeading(gap.old + length)));

    row.classList.toggle("bare", !box && length === 0);
    row.tabIndex = -1;
    return row;
  }

  /**
   * Shows the lines nearest to the hunk: those above it, or those after the last.
   * @param {HTMLElement} row
   * @param {import("rows.js").GapRow} gap
   */
  #open(row, gap) {
    const shown = Math.min(gap.length, GAP_ROWS);
    const length = gap.length - shown;
    const linesFrom = (/** @type {number} */ offset) => (
      [...sameRows(gap.old + offset, gap.now + offset, shown)]);
    const rows = gap.hunk
      ? [{ ...gap, length }, ...linesFrom(length)]
      : [...linesFrom(0), { ...gap, old: gap.old + shown, now: gap.now + shown, length }];

    row.replaceWith(...rows.map((each) => this.#makeRow(each)));
  }

  /** @param {number} hunk */
  #makeHunkBox(hunk) {
    const { splits, hunks } = this.#contents;

    if (report || !splits || hunks.length < 2) return null;

    const box = checkbox(`Tick hunk ${hunk}`,
      (ticked) => tickHunk(this.#entry, hunk, hunks.length, ticked));
    box.checked = hasHunk(this.#entry, hunk);
    this.#boxes.set(hunk, box);
    return box;
  }

  /** @param {number} start As in git: the nearest line above it that starts like a name. */
  #findHeading(start) {
    const above = this.#old.lines.slice(Math.max(start - HEADING_LINES_BACK_MAX, 0), start);

    return above.reverse().find((line) => /^[a-z_$]/i.test(line))
      ?.slice(0, HEADING_CHARACTERS_MAX).trimEnd();
  }
}

/**
 * @param {number | undefined} index
 * @param {string} className
 */
function makeNumber(index, className) {
  return h("td.number", { className }, index !== undefined && String(index + 1));
}

/**
 * @param {Source} source
 * @param {number | undefined} index
 * @param {string} className
 * @param {Span[]} words
 */
function makeHalf(source, index, className, words) {
  if (index === undefined) return [h("td.number.absent"), h("td.absent")];
  return [makeNumber(index, className), source.makeCell(index, className, words)];
}
