// One change: its name, what to know about it, and its contents.
import { Failure } from "api.js";
import { fetchContents } from "contents.js";
import { Diff } from "diff.js";
import { fill, h } from "dom.js";
import { labelOf } from "entries.js";
import { size } from "format.js";
import { makeImages } from "images.js";
import { report, state } from "state.js";
import { decode } from "text.js";
import { extentOf, tick } from "ticks.js";
import {
  badge, button, checkbox, icon, kindMark, lineCounts, remark, showExtent,
} from "widgets.js";

/** Larger contents are fetched only when asked for. */
const EAGER_BYTES_MAX = 2 << 20;

/**
 * @param {Listing} listing
 * @param {Entry} entry
 */
function makeTitle(listing, { label, change }) {
  const cut = label.lastIndexOf("/") + 1;
  const from = change.from && labelOf(listing, decode(change.from, change.from_base64));

  return h("h2", {}, from && [h("bdi.from", {}, from), h("span.from", {}, " → ")],
    h("bdi", {}, h("span.directory", {}, label.slice(0, cut)), label.slice(cut),
      change.type === "directory" && "/"));
}

/**
 * @param {Listing} listing
 * @param {Change} change
 */
function makeWarnings(listing, { conflict_reason: conflict, risks }) {
  const descriptions = risks.map((risk) => listing.risks[risk].description).join(", ");

  return [
    conflict && h("p.notice.conflict", {}, icon("warning"), h("b", {}, "Conflict"), conflict),
    descriptions && h("p.notice.risk", {}, icon("warning"), h("b", {}, "Risk"), descriptions),
  ];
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
  #diff = null;
  #body = h("div.body");
  #box;
  #fold;

  /**
   * @param {Listing} listing
   * @param {Entry} entry
   */
  constructor(listing, entry) {
    const { change } = entry;

    this.entry = entry;
    this.#box = checkbox(`Tick ${entry.label}`, (ticked) => tick([entry], ticked));
    this.#fold = button(icon("chevron"), () => this.toggle(), "plain");
    this.#fold.setAttribute("aria-label", "Fold or unfold");
    this.#fold.setAttribute("aria-expanded", "true");
    this.element = h("article.card", { tabIndex: -1 },
      h("header", {}, this.#fold, !report && this.#box, kindMark(change.change),
        makeTitle(listing, entry),
        change.type !== "file" && change.type !== "directory" && badge(change.type),
        change.notes.map((note) => badge(note)),
        !change.in_workspace && badge("outside the workspace", "risk"),
        lineCounts(change)),
      makeWarnings(listing, change), this.#body);
    this.showTicks();
  }

  /** Starts to fill the body. */
  open() {
    const { bytes, contents } = this.entry.change;

    if (bytes === undefined) {
      fill(this.#body, remark(describeBare(this.entry.change)));
    } else if (report && !contents) {
      fill(this.#body, remark("The report does not hold its contents."));
    } else if (bytes > EAGER_BYTES_MAX) {
      fill(this.#body, remark(button(`Load ${size(bytes)}`, () => this.#load(), "link")));
    } else {
      this.#load();
    }
  }

  toggle() {
    this.#body.hidden = !this.#body.hidden;
    this.#fold.setAttribute("aria-expanded", String(!this.#body.hidden));
    this.element.scrollIntoView({ block: "nearest" });
  }

  showTicks() {
    showExtent(this.#box, extentOf([this.entry]));
    this.#diff?.showTicks();
  }

  showLayout() {
    this.#diff?.draw(state.split);
  }

  async #load() {
    fill(this.#body, h("p.remark.loading", {}, "Loading…"));
    try {
      const contents = this.entry.change.contents ?? await fetchContents(this.entry);

      // One card at a time, so that keys and clicks are heard in between.
      await new Promise((resolve) => { setTimeout(resolve); });
      if (this.element.isConnected) this.#show(contents);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      fill(this.#body, remark(error.code === "unreviewed"
        ? "It has changed since this revision. Refresh to see it." : error.message));
    }
  }

  /** @param {Contents} contents */
  #show(contents) {
    this.#diff = contents.hunks.length ? new Diff(this.entry, contents) : null;
    this.showLayout();
    fill(this.#body, makeImages(contents), this.#diff?.element ?? describeUnshown(contents));
    this.#diff?.colour();
  }
}
