// One version of a text, whose lines can be made into cells.
import { append, fill, h } from "dom.js";
import { count } from "format.js";
import { highlight } from "highlight.js";
import { decode } from "text.js";
import { badge, button } from "widgets.js";

/** Of a longer line, each click shows this much more, times the growth. */
const LINE_CHARACTERS = 2000;
const LINE_GROWTH = 8;

/**
 * Cuts the text wherever a span of either list starts or ends.
 * @param {string} text
 * @param {Span[][]} layers each in order, without overlaps
 */
function paint(text, layers) {
  const cuts = new Set([0, text.length, ...layers.flat().flatMap(([start, end]) => [start, end])]);
  const places = [...cuts].filter((cut) => cut <= text.length).sort((a, b) => a - b);
  const next = layers.map(() => 0);

  return places.slice(1).map((end, index) => {
    const start = places[index];
    const className = layers.map((spans, layer) => {
      while (spans[next[layer]]?.[1] <= start) next[layer]++;
      return spans[next[layer]]?.[0] <= start ? spans[next[layer]][2] : "";
    }).join(" ").trim();

    return className ? h("span", { className }, text.slice(start, end)) : text.slice(start, end);
  });
}

/** @param {string} text */
export function splitLines(text) {
  const lines = text.split("\n");

  if (lines.at(-1) === "") lines.pop();
  return lines;
}

export class Source {
  /** @type {Span[][]} */
  #syntax = [];
  /** @type {(() => void)[] | null} How to draw each cell again, until the colours have come. */
  #uncoloured = [];
  #text;

  /** @param {Lines} [side] */
  constructor(side) {
    this.#text = decode(side?.text ?? "", side?.text_base64);
    this.lines = splitLines(this.#text);
  }

  /**
   * @param {string} path
   * @param {() => boolean} isWanted
   */
  async colour(path, isWanted) {
    this.#syntax = await highlight(path, this.#text, isWanted);
    if (this.#syntax.length > 0) this.#uncoloured?.forEach((draw) => draw());
    this.#uncoloured = null;
  }

  /**
   * @param {number} index
   * @param {string} className
   * @param {Span[]} words
   */
  makeCell(index, className, words) {
    const line = this.lines[index];
    const cell = h("td.code", { className });
    let limit = LINE_CHARACTERS;

    const draw = () => {
      fill(cell, paint(line.slice(0, limit), [this.#syntax[index] ?? [], words]));
      if (line.length > limit) {
        append(cell, button(`${count(line.length - limit, "more character")}`, () => {
          limit *= LINE_GROWTH;
          draw();
        }, "link rest"));
      } else if (index === this.lines.length - 1 && !this.#text.endsWith("\n")) {
        append(cell, badge("no newline at the end", "unended"));
      }
    };

    draw();
    this.#uncoloured?.push(draw);
    return cell;
  }
}
