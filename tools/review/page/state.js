// What the views share. Whoever changes a field announces the topic that it stands under.

/**
 * @typedef {"listing" | "outline" | "current" | "ticks" | "conflicts" | "decisions" | "layout"
 *   | "tab" | "pulse"} Topic
 */

const reportElement = document.getElementById("report");

/**
 * In a static report there is no server, and this is all there is.
 * @type {Listing | null}
 */
export const report = reportElement && JSON.parse(reportElement.textContent ?? "");

/** @type {[tab: Tab, label: string][]} */
export const TABS = [["changes", "Changes"], ["steps", "Steps"], ["commits", "Commits"],
  ["history", "History"], ["access", "Access"], ["sessions", "Sessions"]];

export const state = {
  // listing
  /** The session's id. */
  session: "",
  /** @type {Listing | null} */
  listing: null,
  /** @type {Entry[]} All of them, in tree order. */
  entries: [],
  /** @type {Place} Of the last listing, since the history names paths when there is none too. */
  place: { workspace: "", home: null },

  // outline
  /** @type {Outline} What the filters let through. */
  outline: { entries: [], sections: [] },

  // current
  /** @type {Entry | null} */
  current: null,

  // layout
  split: sessionStorage.getItem("split") === "true",

  // tab
  /** @type {Tab} */
  tab: "changes",

  // pulse
  running: false,
  movedOn: false,
  /** The server is taking too long to answer. */
  stalled: false,
  /** @type {import("api.js").Failure | null} Why the session cannot be reached. */
  trouble: null,
  /** @type {WaitingRequest[]} Of all the workspace's sessions. */
  requests: [],
};

const topics = new EventTarget();

/**
 * @param {Topic[]} names
 * @param {() => unknown} listener
 */
export function on(names, listener) {
  for (const name of names) topics.addEventListener(name, listener);
}

/** @param {Topic} name */
export function announce(name) {
  topics.dispatchEvent(new Event(name));
}

/** @param {Tab} tab */
export function showTab(tab) {
  state.tab = tab;
  announce("tab");
}

/** The flags that tie a command to what the page shows. */
export function shownFlags() {
  return { session: state.session, expect: state.listing?.revision };
}
