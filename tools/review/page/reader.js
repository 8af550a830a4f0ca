// Any other diff than the session's own list, as cards that can only be read.
import { run } from "api.js";
import { Card } from "card.js";
import { ContentLoader } from "contents.js";
import { fill, h } from "dom.js";
import { makeEntry } from "entries.js";
import { count, number } from "format.js";
import { on } from "state.js";
import { describeFailure } from "toast.js";
import { button, growingList, lineCounts, remark } from "widgets.js";

const FIRST_CARDS = 40;

/** The counts of `diff`'s `omitted` that a reader should hear of. */
const OMISSIONS = {
  ignored: "ignored by git", git: "in .git", inexpressible: "to directories or attributes",
};

/**
 * @param {PatchFile[]} files
 * @param {Record<string, number>} omitted
 * @param {() => unknown} showIgnored
 */
function describe(files, omitted, showIgnored) {
  const sum = (/** @type {"additions" | "deletions"} */ field) => (
    files.reduce((total, file) => total + file[field], 0));
  const omissions = Object.entries(OMISSIONS).filter(([name]) => omitted[name])
    .map(([name, words]) => `${number(omitted[name])} ${words}`);

  return h("div.facts", {}, h("b", {}, count(files.length, "file")),
    lineCounts({ additions: sum("additions"), deletions: sum("deletions") }),
    omissions.length > 0 && h("span.muted", {}, `Changes not shown: ${omissions.join(", ")}`),
    omitted.ignored > 0 && button("Show the ignored ones", showIgnored, "link"));
}

export class Reader {
  element = h("div.page");
  /** @type {Card[]} */
  #cards = [];
  /** @type {ContentLoader | null} */
  #loader = null;

  constructor() {
    on(["layout"], () => this.#cards.forEach((card) => card.showLayout()));
  }

  /**
   * @param {Listing} listing
   * @param {Flags} flags those of `diff` that say what is compared
   * @param {Titles} [titles] of the two sides, which are then always side by side
   * @returns {Promise<void>}
   */
  async show(listing, flags, titles) {
    const loader = new ContentLoader(flags);

    this.clear();
    this.#loader = loader;
    fill(this.element, remark("Loading…"));

    const report = await run("diff", { flags: { ...flags, stat: true } })
      .then((answer) => answer.report, (error) => ({ failure: describeFailure(error) }));
    if (loader !== this.#loader) return;
    if (report.failure) {
      fill(this.element, remark(report.failure));
      return;
    }

    /** @type {PatchFile[]} */
    const files = report.changes;
    const showIgnored = () => this.show(listing, { ...flags, ignored: true }, titles);

    fill(this.element,
      describe(files, report.omitted, showIgnored),
      growingList(h("div"), files, FIRST_CARDS, (file) => {
        const card = new Card(listing, makeEntry(file), { loader, titles });

        this.#cards.push(card);
        card.open();
        return card.element;
      }));
  }

  clear() {
    this.#loader?.abandon();
    this.#loader = null;
    this.#cards = [];
    fill(this.element);
  }
}
