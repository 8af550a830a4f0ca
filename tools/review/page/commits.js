// The tab with the git commits that the session has made, and what each changes.
import { run } from "api.js";
import { Diff } from "diff.js";
import { fill, h } from "dom.js";
import { readLog } from "log.js";
import { on, state } from "state.js";
import { makeLayoutChoice } from "summary.js";
import { decode } from "text.js";
import { makeTimeline } from "timeline.js";
import { growingList } from "widgets.js";

const FIRST_FILES = 40;
const SHORT_DIGITS = 10;

/** @type {Diff[]} */
let diffs = [];

async function load() {
  const { report } = await run("diff", { flags: { session: state.session, commits: true } });

  return readLog(decode(report.log ?? "", report.log_base64)).reverse();
}

/** @param {LoggedCommit} commit */
function describe({ id, author, message }) {
  return [h("span", {}, message[0]), h("small", {}, h("code", {}, id.slice(0, SHORT_DIGITS)),
    h("span", {}, author.replace(/ <.*/, "")))];
}

/** @param {string[]} lines */
function makeLines(lines) {
  return lines.length > 0 && h("div.lines", {}, lines.map((line) => h("div", {}, line || " ")));
}

/** @param {LoggedFile} file */
function makeCard({ name, notes, comparison }) {
  const diff = comparison.hunks.length > 0 && new Diff(comparison, { excerpts: true });

  if (diff) diffs.push(diff);
  if (diff) queueMicrotask(() => diff.colour(name));
  return h("article.card.bare", {}, h("header", {}, h("h2", {}, name)), makeLines(notes),
    diff && diff.draw(state.split));
}

export function makeCommits() {
  const heading = h("div.facts");
  const page = h("div.page");

  /** @param {LoggedCommit} [commit] */
  function open(commit) {
    diffs = [];
    fill(heading, commit && [h("b", {}, commit.message[0]), h("span.muted", {}, commit.author)]);
    fill(page, commit && [makeLines(commit.message.slice(commit.message[1] ? 1 : 2)),
      ...growingList(h("div"), commit.files(), FIRST_FILES, makeCard)]);
  }

  on(["layout"], () => diffs.forEach((diff) => diff.draw(state.split)));
  return h("div.two-panes", {},
    makeTimeline("commits", {
      load, describe, open, idOf: ({ id }) => id, emptiness: "The session has made no git commit.",
    }),
    h("div.reading", {}, h("div.summary", {}, heading, makeLayoutChoice()),
      h("div.pane", {}, page)));
}
