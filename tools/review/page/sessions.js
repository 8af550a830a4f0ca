// The tab with the workspace's sessions, each fork beneath the one that it came from.
import { run } from "api.js";
import { fill, h } from "dom.js";
import { ago, number, size } from "format.js";
import { makePanel, makeTable } from "panel.js";
import { Reader } from "reader.js";
import { visitSession } from "session.js";
import { on, state } from "state.js";
import { badge, button, icon, lineCounts, remark } from "widgets.js";

const HEADINGS = ["Name", "State", "Changes", "Last command", "Size", "Used", ""];

/** @typedef {{session: ListedSession, parent?: string, depth: number}} Member */

/** @returns {Promise<Member[]>} */
async function load() {
  /** @type {ListedSession[]} */
  const sessions = (await run("list")).report.sessions;
  /** @type {Map<ListedSession, Member>} */
  const members = new Map();

  /**
   * @param {ListedSession} session
   * @param {number} depth
   */
  function add(session, depth) {
    if (members.has(session)) return;
    members.set(session, { session, parent: session.parent ?? undefined, depth });
    for (const other of sessions) if (other.parent === session.name) add(other, depth + 1);
  }

  // A name can be used again, so a parent may be gone, or seem to be its own fork.
  for (const session of sessions) {
    if (!sessions.some(({ name }) => name === session.parent)) add(session, 0);
  }
  for (const session of sessions) add(session, 0);
  return [...members.values()];
}

/** @param {Member} member */
function makeName({ session, parent, depth }) {
  const name = h("span.member", {}, depth > 0 && icon("fork"),
    button(session.name, () => visitSession(session.id), "link"),
    session.id === state.session && badge("shown"),
    parent && h("span.muted", {}, `fork of ${parent}`));

  name.style.setProperty("--depth", String(Math.max(depth - 1, 0)));
  return name;
}

/** @param {ListedSession} session */
function describeChanges({ changes, workspace_changes: inside }) {
  if (changes === null || inside === null) return "?";
  return number(inside) + (changes > inside ? `, ${number(changes - inside)} outside` : "");
}

/** @param {ListedSession} session */
function describeCommand({ last_command: command, last_exit: status }) {
  return [h("code.command", { title: command ?? "" }, command),
    status !== null && badge(`exit ${status}`, status ? "conflict" : "running")];
}

export function makeSessions() {
  const reader = new Reader();
  const comparison = h("section.comparison");

  /** @param {ListedSession} other */
  function compare(other) {
    const { listing, session } = state;

    if (!listing) return;
    fill(comparison, h("h2", {}, `Where ${other.name} and ${listing.session} differ`),
      reader.element);
    reader.show(listing, { session, against: other.id }, [other.name, listing.session]);
  }

  /** @param {Member} member */
  function describe(member) {
    const { session } = member;

    return [
      makeName(member),
      badge(session.state, session.state),
      [describeChanges(session),
        lineCounts({ additions: session.lines_added, deletions: session.lines_removed })],
      describeCommand(session),
      size(session.size),
      ago(session.used),
      session.id !== state.session && !!state.listing && button("Compare", () => compare(session)),
    ];
  }

  /** @param {Member[]} members */
  function draw(members) {
    if (!members.length) return remark("The workspace has no session.");
    return makeTable(HEADINGS, members, describe);
  }

  on(["listing"], () => {
    reader.clear();
    fill(comparison);
  });
  return h("div.sheet", {}, h("section.sessions", {}, h("h2", {}, "Sessions of this workspace"),
    makePanel("sessions", "listing", load, draw)), comparison);
}
