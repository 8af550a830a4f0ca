// One change: its name, what to know about it, and its contents.
import { conflictOf, hasOwnConflict, identify, loadConflicts } from "decisions.js";
import { Diff } from "diff.js";
import { append, fill, h } from "dom.js";
import { labelOf } from "entries.js";
import { size } from "format.js";
import { makeImages } from "images.js";
import { Resolver } from "resolver.js";
import { report, state } from "state.js";
import { extentOf, hasHunk, tick, tickHunk } from "ticks.js";
import { describeFailure } from "toast.js";
import {
  badge, button, checkbox, icon, kindMark, lineCounts, remark, showExtent,
} from "widgets.js";

/** Larger contents are fetched only when asked for. */
const EAGER_BYTES_MAX = 2 << 20;

/**
 * @typedef {object} CardOptions
 * @property {import("contents.js").ContentLoader} loader
 * @property {boolean} [tickable]
 * @property {Titles} [titles] of the two sides, which are then always side by side
 */

/** @param {Entry} entry */
function makeTitle({ label, change }) {
  const cut = label.lastIndexOf("/") + 1;
  const from = change.from && labelOf({ path: change.from, path_base64: change.from_base64 });

  return h("h2", {}, from && [h("bdi.from", {}, from), h("span.from", {}, " → ")],
    h("bdi", {}, h("span.directory", {}, label.slice(0, cut)), label.slice(cut),
      change.type === "directory" && "/"));
}

/**
 * @param {Listing} listing
 * @param {ListedChange} change
 */
function makeWarnings(listing, { risks, held_description: held }) {
  const descriptions = risks.map((risk) => listing.risks[risk].description).join(", ");

  return [
    descriptions && h("p.notice.risk", {}, icon("warning"), h("b", {}, "Risk"), descriptions),
    held && h("p.notice.held", {}, icon("pause"), h("b", {}, "Held back"), held),
  ];
}

/** @param {Change} change */
function nameConflict(change) {
  return [icon("warning"), h("b", {}, "Conflict"), change.conflict_reason];
}

/** @param {ListedChange} change One that has no content to compare. */
function describeBare({ change, type }) {
  if (change === "renamed") {
    return type === "directory" ? "Renamed, with all that it holds." : "Renamed, and not edited.";
  }
  if (change === "added") return `A new ${type === "directory" ? "directory" : type}.`;
  return change === "deleted" ? `A ${type} that was deleted.` : "No content changed.";
}

/** @param {Contents} contents Those that have no lines to show. */
function describeUnshown({ old, new: now }) {
  const sides = [old, now].flatMap((side) => side ?? []);
  const unread = sides.find((side) => side.unread)?.unread;
  const sizes = sides.map((side) => size(side.size)).join(" → ");

  if (unread) return remark(`${unread}. (${sizes})`);
  if (sides.every((side) => side.image)) return null;
  if (sides.some((side) => side.text === undefined)) return remark(`Binary: ${sizes}`);
  return remark(sides.some((side) => side.size) ? "The text is the same." : "An empty file.");
}

export class Card {
  /** @type {Diff | null} */
  diff = null;
  /** @type {Resolver | null} */
  #resolver = null;
  /** @type {Map<number, HTMLInputElement>} By hunk. */
  #boxes = new Map();
  #conflict = h("div");
  #contents = h("div");
  #body = h("div.body", {}, this.#conflict, this.#contents);
  #options;
  #box;
  #fold;

  /**
   * @param {Listing} listing
   * @param {Entry} entry
   * @param {CardOptions} options
   */
  constructor(listing, entry, options) {
    const { change } = entry;

    this.entry = entry;
    this.#options = options;
    this.#box = checkbox(`Tick ${entry.label}`, (ticked) => tick([entry], ticked));
    this.#fold = button(icon("chevron"), () => this.toggle(), "plain");
    this.#fold.setAttribute("aria-label", "Fold or unfold");
    this.#fold.setAttribute("aria-expanded", "true");

    const header = h("header", {}, this.#fold, options.tickable && this.#box,
      kindMark(change.change), makeTitle(entry),
      entry.unseen && badge("changed since you looked", "unseen"),
      change.type !== "file" && change.type !== "directory" && badge(change.type),
      change.notes.map((note) => badge(note)),
      !change.in_workspace && badge("outside the workspace", "risk"),
      lineCounts(change));
    header.onpointerdown = () => this.diff?.choose(0);
    fill(this.#conflict,
      change.conflict_reason && h("p.notice.conflict", {}, nameConflict(change)));
    this.element = h("article.card", { tabIndex: -1 }, header, makeWarnings(listing, change),
      this.#body);
    this.showTicks();
  }

  /** Starts to fill the body. */
  open() {
    const { bytes, contents } = this.entry.change;

    if (this.#options.tickable && hasOwnConflict(this.entry)) {
      loadConflicts().then(() => this.showDecisions(),
        (error) => append(this.#conflict, remark(describeFailure(error))));
    }
    if (bytes === undefined) {
      fill(this.#contents, remark(describeBare(this.entry.change)));
    } else if (report && !contents) {
      fill(this.#contents, remark("The report does not hold its contents."));
    } else if (bytes > EAGER_BYTES_MAX) {
      fill(this.#contents, remark(button(`Load ${size(bytes)}`, () => this.#load(), "link")));
    } else {
      this.#load();
    }
  }

  toggle() {
    this.#body.hidden = !this.#body.hidden;
    this.#fold.setAttribute("aria-expanded", String(!this.#body.hidden));
    this.element.scrollIntoView({ block: "nearest" });
  }

  /** Ticks the hunk that the user is at, or else the file. */
  toggleTick() {
    (this.#boxes.get(this.diff?.hunk ?? 0) ?? this.#box).click();
  }

  showTicks() {
    showExtent(this.#box, extentOf([this.entry]));
    for (const [hunk, box] of this.#boxes) box.checked = hasHunk(this.entry, hunk);
  }

  showDecisions() {
    const { change } = this.entry;
    const conflict = hasOwnConflict(this.entry) && conflictOf(change);

    if (!conflict) return;
    if (this.#resolver && identify(this.#resolver.conflict) === identify(conflict)) {
      this.#resolver.show();
      return;
    }
    this.#resolver = new Resolver(conflict, nameConflict(change));
    fill(this.#conflict, this.#resolver.element, h("h3", {}, "What the session changed"));
    this.#resolver.colour();
  }

  showLayout() {
    this.diff?.draw(state.split || !!this.#options.titles);
  }

  async #load() {
    fill(this.#contents, h("p.remark.loading", {}, "Loading…"));
    try {
      const contents = this.entry.change.contents ?? await this.#options.loader.fetch(this.entry);

      // One card at a time, so that keys and clicks are heard in between.
      await new Promise((resolve) => { setTimeout(resolve); });
      if (this.element.isConnected) this.#show(contents);
    } catch (error) {
      fill(this.#contents, remark(describeFailure(error)));
    }
  }

  /** @param {Contents} contents */
  #show(contents) {
    const { titles, tickable } = this.#options;
    const total = contents.hunks.length;
    const above = (/** @type {number} */ hunk) => (
      tickable && contents.splits && total > 1 && this.#makeHunkBox(hunk, total));

    this.diff = total ? new Diff(contents, { titles, above }) : null;
    this.showLayout();
    fill(this.#contents, makeImages(contents.old, contents.new, titles),
      this.diff?.element ?? describeUnshown(contents));
    this.diff?.colour(this.entry.path, this.entry.change.from);
  }

  /**
   * @param {number} hunk
   * @param {number} total
   */
  #makeHunkBox(hunk, total) {
    const box = checkbox(`Tick hunk ${hunk}`,
      (ticked) => tickHunk(this.entry, hunk, total, ticked));

    box.checked = hasHunk(this.entry, hunk);
    this.#boxes.set(hunk, box);
    return h("label", {}, box, `Hunk ${hunk} of ${total}`);
  }
}
