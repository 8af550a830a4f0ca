// Discarding what is ticked, or with nothing ticked the whole session, and getting it back.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { makeChangeList } from "change-list.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { count } from "format.js";
import { refresh } from "session.js";
import { shownFlags, state } from "state.js";
import { choice, describeTicks, tickedEntries, tickedHunks } from "ticks.js";
import { say } from "toast.js";
import { button } from "widgets.js";

const WAY_BACK = "The host is not touched, and it can be brought back for a day.";

export const undiscard = exclusively(async () => {
  const { warnings } = await run("undiscard", { flags: { session: state.session } });

  await refresh();
  say("Brought it back.", warnings);
});

/** @param {Listing} listing */
async function discardSession(listing) {
  const flags = shownFlags();
  const dialog = new Dialog("Discard the session", "danger").show(`Discard ${listing.session}`,
    h("p", {}, `Its commands are ended, and its ${count(listing.changes.length, "change")} `
      + `dropped. ${WAY_BACK}`));

  if (!await dialog.answer) return;

  const { warnings } = await run("discard", { flags });
  await refresh();
  say(`Discarded ${listing.session}.`, warnings);
}

/**
 * @param {Entry} [entry]
 * @returns {import("change-list.js").Note[]}
 */
function noteHunks(entry) {
  const hunks = entry ? tickedHunks(entry) : [];

  if (!hunks.length) return [];
  return [[`only ${hunks.length > 1 ? "hunks" : "hunk"} ${hunks.join(", ")}`, ""]];
}

/** @param {Listing} listing */
async function discardTicked(listing) {
  const call = { flags: { ...shownFlags(), select: "-" }, input: choice() };
  const entries = new Map(tickedEntries().map((entry) => [entry.change, entry]));
  const dialog = new Dialog("Discard", "danger").show(`Discard ${describeTicks()}`,
    makeChangeList(listing, [...entries.keys()], (change) => noteHunks(entries.get(change))),
    h("p", {}, `Whatever needs these changes is dropped with them. ${WAY_BACK}`));

  if (!await dialog.allow(true).answer) return;

  const { report, warnings } = await run("discard", call);
  await refresh();
  say(`Discarded ${count(report.count, "change")}.`, warnings, button("Bring back", undiscard));
}

export const discard = exclusively(async () => {
  if (!state.listing) return;
  await (tickedEntries().length ? discardTicked : discardSession)(state.listing);
});
