// The tab with the workspace's sessions, each fork beneath the one that it came from.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { h } from "dom.js";
import { ago, number, size } from "format.js";
import { makePanel, makeTable } from "panel.js";
import { openSession } from "session.js";
import { showTab, state } from "state.js";
import { badge, button, icon, remark } from "widgets.js";

/** @typedef {{session: ListedSession, parent?: string, depth: number}} Member */

const open = exclusively(async (/** @type {string} */ id) => {
  showTab("changes");
  await openSession(id);
});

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
    button(session.name, () => open(session.id), "link"),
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

/** @param {Member[]} members */
function draw(members) {
  if (!members.length) return remark("The workspace has no session.");
  return makeTable(["Name", "State", "Changes", "Size", "Last used"], members.map((member) => [
    makeName(member),
    badge(member.session.state, member.session.state),
    describeChanges(member.session),
    size(member.session.size),
    ago(member.session.used),
  ]));
}

export function makeSessions() {
  return h("div.sheet", {}, h("section.sessions", {}, h("h2", {}, "Sessions of this workspace"),
    makePanel("sessions", load, draw)));
}
