// Loading a session, and watching whether it moves on. What is shown changes only when asked to.
import { Failure, run } from "api.js";
import { makeEntries } from "entries.js";
import { announce, shownFlags, state } from "state.js";
import { carryTicksTo } from "ticks.js";
import { say } from "toast.js";

const PULSE_MS = 2000;

/** The revision that was last compared with the one shown. */
let known = "";

/** @param {Listing | null} listing */
export function showListing(listing) {
  state.listing = listing;
  state.entries = listing ? makeEntries(listing) : [];
  state.movedOn = false;
  known = listing?.revision ?? "";
  carryTicksTo(state.entries);
  announce("listing");
  announce("ticks");
}

/** @param {unknown} error */
function noteTrouble(error) {
  if (!(error instanceof Failure)) throw error;
  Object.assign(state, { trouble: error, running: false, requests: [] });
}

/** Once the session is known to have moved on, nothing more needs comparing. */
async function askPulse() {
  const { session, listing } = state;
  const flags = { ...(state.movedOn ? { session } : shownFlags()), poll: known || "0" };
  /** @type {Pulse} */
  const pulse = (await run("status", { flags })).report;
  /** @type {WaitingRequest[]} */
  const requests = pulse.running
    ? (await run("requests", { flags: { session } })).report.requests : [];

  if (state.listing !== listing) return;
  known = pulse.revision;
  state.movedOn ||= !listing || !!pulse.differs
    || (pulse.count ?? listing.changes.length) !== listing.changes.length;
  Object.assign(state, { trouble: null, running: pulse.running, requests });
}

export async function takePulse() {
  const { listing } = state;

  await askPulse().catch((error) => state.listing === listing && noteTrouble(error));
  announce("pulse");
}

export async function refresh() {
  try {
    const flags = { session: state.session, details: true };
    const { report, warnings } = await run("status", { flags });

    showListing(report);
    if (warnings.length) say("The list may be incomplete.", warnings);
    await takePulse();
  } catch (error) {
    noteTrouble(error);
    showListing(null);
    announce("pulse");
  }
}

/** @param {string} id */
export async function openSession(id) {
  sessionStorage.setItem("session", id);
  Object.assign(state, { session: id, trouble: null, running: false, requests: [] });
  showListing(null);
  announce("pulse");
  await refresh();
}

export async function watch() {
  while (state.trouble?.code !== "forbidden") {
    await new Promise((resolve) => { setTimeout(resolve, PULSE_MS); });
    if (!document.hidden) await takePulse();
  }
}
