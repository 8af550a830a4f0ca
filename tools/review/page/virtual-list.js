// A list of any length, of which only the rows in view are elements.
import { fill, h } from "dom.js";

const ROW_PIXELS = 26;
const SPARE_ROWS = 10;

export class VirtualList {
  #length = 0;
  #makeRow;
  #rows = h("div.rows");
  #extent = h("div", {}, this.#rows);
  element = h("div.virtual", { onscroll: () => this.draw() }, this.#extent);

  /** @param {(index: number) => HTMLElement} makeRow */
  constructor(makeRow) {
    this.#makeRow = makeRow;
    this.element.style.setProperty("--row", `${ROW_PIXELS}px`);
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** @param {number} length */
  resize(length) {
    this.#length = length;
    this.#extent.style.height = `${length * ROW_PIXELS}px`;
    this.#rows.replaceChildren();
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(Math.floor(scrollTop / ROW_PIXELS) - SPARE_ROWS, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / ROW_PIXELS) + SPARE_ROWS,
      this.#length);

    this.#rows.style.top = `${first * ROW_PIXELS}px`;
    fill(this.#rows, Array.from({ length: end - first }, (_, i) => this.#makeRow(first + i)));
  }

  /** @param {number} index */
  reveal(index) {
    const { scrollTop, clientHeight } = this.element;

    this.element.scrollTop = Math.max(Math.min(scrollTop, (index - 1) * ROW_PIXELS),
      (index + 2) * ROW_PIXELS - clientHeight);
    this.draw();
  }
}
