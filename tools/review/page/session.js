// Loading a session, and watching whether it moves on. What is shown changes only when asked to.
import { Failure, run } from "api.js";
import { exclusively } from "busy.js";
import { makeEntries } from "entries.js";
import { count } from "format.js";
import { saveKept } from "kept.js";
import { announce, shownFlags, showTab, state } from "state.js";
import { carryTicksTo } from "ticks.js";
import { warn } from "toast.js";
import { markUnseen } from "unseen.js";

const PULSE_MS = 2000;
const STALLED_MS = 6000;
const NAMED_MAX = 5;

/** Stands for no mark, since a flag cannot be empty. */
const UNKNOWN = "-";

/** The session's mark when it was last compared with what is shown. */
let known = UNKNOWN;

/** @param {Listing | null} listing */
export function showListing(listing) {
  Object.assign(state, { listing, movedOn: false });
  if (listing) state.place = listing;
  state.entries = listing ? makeEntries(listing) : [];
  if (listing) markUnseen(state.entries);

  const lost = listing ? carryTicksTo(state.entries) : [];
  if (lost.length) {
    warn(`${count(lost.length, "tick")} dropped: what was ticked has changed or gone.`,
      [lost.slice(0, NAMED_MAX).join(", ") + (lost.length > NAMED_MAX ? ", …" : "")]);
  }
  announce("listing");
  announce("ticks");
}

/** Puts the session's ticks and decisions aside, for when it is shown again. */
function leaveListing() {
  if (!saveKept()) warn("There were too many ticks to keep.", []);
  showListing(null);
}

/** @param {unknown} error */
function noteTrouble(error) {
  if (!(error instanceof Failure)) throw error;
  Object.assign(state, { trouble: error, running: false });
}

/** While commands run, `differs` only says that they have written: comparing has to wait. */
async function pollSession() {
  const { listing } = state;

  try {
    /** @type {Pulse} */
    const pulse = (await run("status", { flags: { ...shownFlags(), poll: known } })).report;

    if (state.listing !== listing) return;
    Object.assign(state, { trouble: null, running: pulse.running });
    state.movedOn ||= !listing || pulse.differs;
    if (!listing || pulse.count === undefined) return;
    state.movedOn = pulse.differs || pulse.count !== listing.changes.length;
    known = pulse.mark;
  } catch (error) {
    if (state.listing === listing) noteTrouble(error);
  }
}

/** Those of the workspace's other sessions too, even if the one shown is gone. */
async function pollRequests() {
  state.requests = await run("requests", { flags: { all: true } })
    .then(({ report }) => report.requests, () => []);
}

/** @param {boolean} stalled */
function endPulse(stalled) {
  state.stalled = stalled;
  announce("pulse");
}

export async function takePulse() {
  const timer = setTimeout(endPulse, STALLED_MS, true);

  await pollRequests();
  await pollSession();
  clearTimeout(timer);
  endPulse(false);
}

export async function refresh() {
  const { session } = state;

  try {
    /** @type {Pulse} Taken first, so that no write can fall between it and the list. */
    const pulse = (await run("status", { flags: { session, poll: UNKNOWN } })).report;
    const { report, warnings } = await run("status", { flags: { session, details: true } });

    known = pulse.mark;
    Object.assign(state, { trouble: null, running: pulse.running });
    showListing(report);
    if (warnings.length) warn("The list may be incomplete.", warnings);
  } catch (error) {
    noteTrouble(error);
    leaveListing();
  }
  announce("pulse");
}

/** @param {string} id */
export async function openSession(id) {
  leaveListing();
  sessionStorage.setItem("session", id);
  Object.assign(state, { session: id, trouble: null, running: false });
  announce("pulse");
  await refresh();
}

export const refreshNow = exclusively(refresh);

export const visitSession = exclusively(async (/** @type {string} */ id) => {
  showTab("changes");
  await openSession(id);
});

/** It goes on in a background tab, whose title and icon tell of waiting requests. */
export async function watch() {
  while (state.trouble?.code !== "forbidden") {
    await new Promise((resolve) => { setTimeout(resolve, PULSE_MS); });
    await takePulse();
  }
}
