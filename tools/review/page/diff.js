// The table of a text's changed lines, unified or side by side.
import { append, fill, h } from "dom.js";
import { count } from "format.js";
import { diffRows, sameRows } from "rows.js";
import { Source } from "source.js";
import { button } from "widgets.js";
import { changedWords } from "words.js";

const FIRST_ROWS = 500;
const FURTHER_ROWS = 2000;
const GAP_ROWS = 100;
const HEADING_LINES_BACK_MAX = 1000;
const HEADING_CHARACTERS_MAX = 80;

/**
 * @typedef {object} Trimmings Hunks count from 1.
 * @property {boolean} [excerpts] the texts lack the lines between the hunks
 * @property {Titles} [titles] of the sides, when they are side by side
 * @property {(hunk: number) => Child} [above] for the row that starts a hunk
 * @property {(hunk: number) => Child} [below] for a row after its last changed line
 */

export class Diff {
  element = h("table.diff");
  /** The one that keys act on, or 0. It outlasts the rows, which are drawn again and again. */
  hunk = 0;
  /** @type {Map<number, HTMLElement>} The row that starts each hunk that has been drawn. */
  #starts = new Map();
  /** @type {(() => void) | null} Draws further rows, while there are any. */
  #showMore = null;
  #split = false;
  #comparison;
  #trimmings;
  #old;
  #now;

  /**
   * @param {Comparison} comparison
   * @param {Trimmings} [trimmings]
   */
  constructor(comparison, trimmings = {}) {
    this.#comparison = comparison;
    this.#trimmings = trimmings;
    this.#old = new Source(comparison.old);
    this.#now = new Source(comparison.new);
  }

  /**
   * Call it once the table is on the page.
   * @param {string} path
   * @param {string} [oldPath]
   */
  async colour(path, oldPath = path) {
    const isWanted = () => this.element.isConnected;

    await Promise.all([this.#old.colour(oldPath, isWanted), this.#now.colour(path, isWanted)]);
    this.element.classList.add("coloured");
  }

  /** @param {boolean} split A file that has only one side is never split. */
  draw(split) {
    const { titles } = this.#trimmings;

    this.#split = split && (!!titles || (!!this.#comparison.old && !!this.#comparison.new));
    this.#starts.clear();

    const columns = this.#split ? ["number", "", "number", ""] : ["number", "number", ""];
    const digits = String(Math.max(this.#old.lines.length, this.#now.lines.length, 100)).length;
    const texts = { old: this.#old.lines, now: this.#now.lines };
    const body = h("tbody");

    this.element.classList.toggle("split", this.#split);
    this.element.style.setProperty("--digits", String(digits));
    fill(this.element, h("colgroup", {}, columns.map((className) => h("col", { className }))),
      this.#split && titles
        && h("thead", {}, h("tr", {}, titles.map((title) => h("th", { colSpan: 2 }, title)))),
      body);
    this.#addRows(body, diffRows(this.#comparison.hunks, texts, this.#split), FIRST_ROWS);
    this.choose(this.hunk);
    return this.element;
  }

  /**
   * Draws as far as that hunk, and gives the row that starts it.
   * @param {number} hunk
   */
  choose(hunk) {
    this.#starts.get(this.hunk)?.classList.remove("chosen");
    this.hunk = hunk;
    while (hunk > 0 && !this.#starts.has(hunk) && this.#showMore) this.#showMore();
    this.#starts.get(hunk)?.classList.add("chosen");
    return this.#starts.get(hunk);
  }

  /**
   * Goes to the next hunk that has a row to be seen. False if there is none.
   * @param {1 | -1} step
   */
  step(step) {
    for (let hunk = this.hunk + step; this.#comparison.hunks[hunk - 1]; hunk += step) {
      if (this.choose(hunk)?.classList.contains("bare")) continue;
      this.reveal();
      return true;
    }
    return false;
  }

  reveal() {
    this.#starts.get(this.hunk)?.focus({ preventScroll: true });
    this.#starts.get(this.hunk)?.scrollIntoView();
  }

  /**
   * @param {HTMLElement} body
   * @param {Iterator<import("rows.js").Row>} rows
   * @param {number} limit
   */
  #addRows(body, rows, limit) {
    let next = rows.next();

    this.#showMore = null;
    for (let added = 0; !next.done && (added < limit || next.value.kind === "end"); added++) {
      append(body, this.#makeRow(next.value));
      next = rows.next();
    }
    if (next.done) return;

    const { value } = next;
    const more = this.#makeWideRow("more",
      button("The diff goes on. Show more of it", () => this.#showMore?.(), "link"));
    body.append(more);
    this.#showMore = () => {
      more.remove();
      append(body, this.#makeRow(value));
      this.#addRows(body, rows, FURTHER_ROWS);
    };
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
   * @returns {Child}
   */
  #makeRow(row) {
    if (row.kind === "gap") return this.#makeGap(row);
    if (row.kind === "end") {
      const below = this.#trimmings.below?.(row.hunk);

      return below && this.#makeWideRow("below", below);
    }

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
    const { excerpts } = this.#trimmings;
    const label = count(length, "unchanged line");
    const above = hunk !== undefined && this.#trimmings.above?.(hunk);
    const row = this.#makeWideRow(hunk ? "gap hunk" : "gap", above,
      length > 0 && (excerpts ? label : button(label, () => this.#open(row, gap), "link")),
      !!hunk && length > 0 && !excerpts
        && h("span.heading", {}, this.#findHeading(gap.old + length)));

    row.classList.toggle("bare", !above && length === 0);
    row.tabIndex = -1;
    if (hunk) this.#starts.set(hunk, row);
    if (hunk) row.addEventListener("focusin", () => this.choose(hunk));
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

    row.replaceWith(...rows.flatMap((each) => this.#makeRow(each) || []));
    if (gap.hunk) this.choose(gap.hunk)?.focus({ preventScroll: true });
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
