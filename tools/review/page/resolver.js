// A conflict: the host's side beside the session's, and the choice between them at each hunk.
import { decide, decideAll, isDecided, resolutionOf } from "decisions.js";
import { Diff } from "diff.js";
import { fill, h } from "dom.js";
import { count, size } from "format.js";
import { makeImages } from "images.js";
import { splitLines } from "source.js";
import { decode } from "text.js";
import { badge, button, remark, showPressed } from "widgets.js";

/** @type {Titles} */
const TITLES = ["On the host", "In the session"];

const RESULT_LINES_MAX = 200;
const EDITOR_ROWS_MAX = 20;

/** @param {Side | null} [side] */
function textOf(side) {
  return decode(side?.text ?? "", side?.text_base64);
}

/**
 * The file as it would be with every hunk the host's, against the same with the session's.
 * @param {Conflict} conflict
 * @param {ConflictHunk[]} overlaps
 * @returns {Comparison}
 */
function compareHunks(conflict, overlaps) {
  const texts = { host: "", session: "" };
  let [old, now] = [0, 0];

  const hunks = overlaps.map((overlap) => {
    const [before, host, session] = /** @type {const} */ (["before", "host", "session"]).map(
      (part) => decode(overlap[part], overlap[`${part}_base64`]));
    const [same, oldCount, newCount] = [before, host, session].map((one) => splitLines(one).length);
    /** @type {Edit} */
    const edit = [old + same, oldCount, now + same, newCount];

    texts.host += before + host;
    texts.session += before + session;
    old += same + oldCount;
    now += same + newCount;
    return [edit];
  });
  const rest = decode(conflict.rest ?? "", conflict.rest_base64);

  return { old: { text: texts.host + rest }, new: { text: texts.session + rest }, hunks };
}

/**
 * All from the first line that differs to the last.
 * @param {Conflict} conflict
 * @returns {Comparison}
 */
function compareWhole({ host, session }) {
  const [old, now] = [host, session].map((side) => splitLines(textOf(side)));
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];

  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === now.at(-1 - tail)) tail++;

  /** @type {Edit} */
  const edit = [head, old.length - head - tail, head, now.length - head - tail];
  return { old: host ?? {}, new: session ?? {}, hunks: edit[1] || edit[3] ? [[edit]] : [] };
}

/** @param {Side | null} [side] */
function describeSide(side) {
  if (!side) return "nothing there";
  if (side.type !== "file") return `a ${side.type}`;
  return `${side.unread ?? size(side.size)}, mode ${side.mode.toString(8)}`;
}

/** The buttons for one hunk, or for a conflict that has none, and what they lead to. */
class Choice {
  /** @type {Map<string, HTMLElement>} */
  #buttons = new Map();
  #result = h("div.result");
  #editor = h("textarea", { spellcheck: false, attrs: { "aria-label": "The lines to commit" } });
  #conflict;
  #place;
  /** @type {Record<string, string> | undefined} */
  #texts;

  /**
   * @param {Conflict} conflict
   * @param {number} place
   */
  constructor(conflict, place) {
    const hunk = conflict.hunks?.[place];

    this.#conflict = conflict;
    this.#place = place;
    this.#offer("host", "Keep the host’s", () => "host");
    if (conflict.reason !== "in_use" && conflict.reason !== "off_limits") {
      this.#offer("session", "Take the session’s", () => "session");
    }
    if (hunk) {
      const host = decode(hunk.host, hunk.host_base64);
      const session = decode(hunk.session, hunk.session_base64);

      this.#texts = { host, session, both: host.replace(/[^\n]$/, "$&\n") + session };
      this.#offer("both", "Both", () => "both");
    }
    if (this.#isEditable()) this.#offer("edit", "Edit", () => ({ text: this.#draft() }));
    this.#editor.oninput = () => decide(conflict, place, { text: this.#edited() });
    this.element = h("div.choice", {}, h("div.segments", {}, [...this.#buttons.values()]),
      this.#result, this.#editor);
    this.show();
  }

  show() {
    const decision = this.#decision();
    const edited = typeof decision === "object" && decision?.text;
    const chosen = typeof edited === "string" ? "edit" : decision;
    const text = typeof chosen === "string" ? this.#texts?.[chosen] : undefined;
    const lines = splitLines(text ?? "");
    const rest = lines.length - RESULT_LINES_MAX;

    for (const [name, element] of this.#buttons) showPressed(element, name === chosen);
    this.#result.hidden = text === undefined;
    fill(this.#result, lines.slice(0, RESULT_LINES_MAX).map((line) => h("div", {}, line || " ")),
      lines.length === 0 && remark("No lines."), rest > 0 && remark(count(rest, "more line")));
    this.#editor.hidden = typeof edited !== "string";
    if (typeof edited !== "string") return;
    if (this.#editor !== document.activeElement) this.#editor.value = edited;
    this.#editor.rows = Math.min(splitLines(edited).length + 1, EDITOR_ROWS_MAX);
  }

  /**
   * @param {string} name
   * @param {string} label
   * @param {() => Decision} makeDecision
   */
  #offer(name, label, makeDecision) {
    this.#buttons.set(name, button(label, () => {
      decide(this.#conflict, this.#place, makeDecision());
      if (name === "edit") this.#editor.focus();
    }));
  }

  #decision() {
    const resolution = resolutionOf(this.#conflict);

    return resolution === "markers" ? null : resolution[this.#place];
  }

  /** A text area would spoil bytes that are not UTF-8, and a carriage return that ends no line. */
  #isEditable() {
    const { session } = this.#conflict;
    const text = this.#texts?.both ?? textOf(session);

    return session?.type === "file" && session.text !== undefined
      && !/\p{Cs}|\r(?!\n)/u.test(text);
  }

  #draft() {
    const decision = this.#decision() ?? "both";

    if (typeof decision === "object") return decision.text;
    return this.#texts?.[decision] ?? textOf(this.#conflict.session);
  }

  /** A text area has only \n, and a last line that is left open would run into the next one. */
  #edited() {
    const model = this.#texts?.both ?? textOf(this.#conflict.session);
    const { value } = this.#editor;
    const text = model.endsWith("\n") ? value.replace(/[^\n]$/, "$&\n") : value;

    return model.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text;
  }
}

export class Resolver {
  /** @type {Choice[]} */
  #choices = [];
  #progress = h("span");
  /** @type {Diff | null} */
  #diff = null;

  /**
   * @param {Conflict} conflict
   * @param {Child[]} heading
   */
  constructor(conflict, heading) {
    this.conflict = conflict;
    this.element = h("div.resolver", {},
      h("div.notice.conflict", {}, heading, this.#progress, this.#makeShortcuts()),
      conflict.hunks ? this.#makeHunks(conflict.hunks) : this.#makeWhole());
    this.show();
  }

  /** Call it once the element is on the page. */
  colour() {
    this.#diff?.colour(this.conflict.path);
  }

  show() {
    const decided = isDecided(this.conflict);
    const markers = resolutionOf(this.conflict) === "markers";

    this.element.classList.toggle("decided", decided);
    fill(this.#progress,
      decided && badge(markers ? "gets conflict markers" : "decided", "running"));
    this.#choices.forEach((choice) => choice.show());
  }

  #makeShortcuts() {
    const { hunks } = this.conflict;
    const offer = (/** @type {string} */ label, /** @type {Decision | "markers"} */ decision) => (
      button(label, () => decideAll([this.conflict], decision), "link"));

    return hunks && h("span.shortcuts", {},
      hunks.length > 1
        && [offer("All the host’s", "host"), offer("All the session’s", "session")],
      offer("Write conflict markers", "markers"));
  }

  /** @param {number} place */
  #makeChoice(place) {
    this.#choices[place] = new Choice(this.conflict, place);
    return this.#choices[place].element;
  }

  /** @param {ConflictHunk[]} hunks */
  #makeHunks(hunks) {
    this.#diff = new Diff(compareHunks(this.conflict, hunks), {
      titles: TITLES,
      above: (hunk) => hunks.length > 1 && h("span", {}, `Conflict ${hunk} of ${hunks.length}`),
      below: (hunk) => this.#makeChoice(hunk - 1),
    });
    return [makeImages(this.conflict.host, this.conflict.session, TITLES), this.#diff.draw(true)];
  }

  #makeWhole() {
    const { host, session, process, host_path: culprit, reason } = this.conflict;
    const comparison = compareWhole(this.conflict);

    this.#diff = comparison.hunks.length ? new Diff(comparison) : null;
    return [
      culprit && remark("On the host: ", h("code", {}, culprit)),
      process && remark(`It is used by ${process.name} (pid ${process.pid}).`),
      host !== undefined && h("div.sides", {}, [host, session].map((side, place) => (
        h("div", {}, h("b", {}, TITLES[place]), h("span.muted", {}, describeSide(side)))))),
      makeImages(host, session, TITLES),
      reason !== "git_repository" && this.#makeChoice(0),
      this.#diff?.draw(true),
    ];
  }
}
