// What is said above the cards of the session as a whole: its mode, and how it stands in git.
import { h } from "dom.js";
import { labelOf } from "entries.js";
import { count } from "format.js";
import { report, showTab, state } from "state.js";
import { sync } from "sync.js";
import { button, icon } from "widgets.js";

const NAMED_MAX = 20;

/** Whether the session's mode lets its edits of the workspace go past the layer. */
export function writesToHost() {
  return state.listing?.mode === "direct" || state.listing?.mode === "off";
}

/** @param {GitBase} base */
function describeBase({ state: standing, branch, host_commits: ahead, host_lacks_it: lacks }) {
  if (standing !== "holds") return null;

  const host = lacks ? "The host’s branch lacks that commit."
    : ahead > 0 && `The host is ${count(ahead, "commit")} ahead.`;
  return h("p.notice.base", {}, icon("fork"),
    `The session holds its base${branch ? ` on ${branch}` : ""}. `, host && h("b", {}, host),
    !report && h("span.shortcuts", {}, button("Sync", sync, "link")));
}

/** @param {Repository} repository */
function describeUnlisted({ only_in_commits: paths }) {
  const names = paths.slice(0, NAMED_MAX).map(labelOf);

  return paths.length > 0 && h("p.notice.risk", {}, icon("warning"), h("b", {}, "Only in commits"),
    h("code", {}, names.join(", ")), paths.length > NAMED_MAX && `(${count(paths.length, "path")})`,
    !report && h("span.shortcuts", {},
      button("Read the commits", () => showTab("commits"), "link")));
}

/** @param {Listing} listing */
export function makeNotices({ mode, git }) {
  return [
    writesToHost() && h("p.notice.risk.mode", {}, icon("warning"), h("b", {}, `Mode: ${mode}`),
      "What this session writes to the workspace is on the host already. It is not listed here."),
    git.base && describeBase(git.base),
    ...git.repositories.map(describeUnlisted),
  ];
}
