// Discarding what is ticked, or with nothing ticked the whole session.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { makeChangeList } from "change-list.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { keyOf } from "entries.js";
import { count } from "format.js";
import { refresh } from "session.js";
import { shownFlags, state } from "state.js";
import { choice, chosenEntries, tick, tickedEntries, tickedHunks } from "ticks.js";
import { say } from "toast.js";
import { undoButton } from "undo.js";

const WAY_BACK = "The host is not touched, and it can be brought back for a day.";

/** @param {Listing} listing */
async function discardSession(listing) {
  const flags = shownFlags();
  const dialog = new Dialog("Discard the session", "danger").show(`Discard ${listing.session}`,
    h("p", {}, `Its commands are ended, and its ${count(listing.changes.length, "change")} `
      + `dropped. ${WAY_BACK}`),
    makeChangeList(listing, listing.changes));

  if (!await dialog.answer) return;

  const { report, warnings } = await run("discard", { flags });
  await refresh();
  say(`Discarded ${listing.session}.`, warnings,
    undoButton("Bring back", flags.session, report.entry));
}

/**
 * @param {Entry} [entry] with none, the change was not chosen
 * @returns {Note[]}
 */
function notesOf(entry) {
  if (!entry) return [["not ticked, but cannot stay without the rest", "risk"]];

  const hunks = tickedHunks(entry);
  if (!hunks.length) return [];
  return [[`only ${hunks.length > 1 ? "hunks" : "hunk"} ${hunks.join(", ")}`, ""]];
}

/** @param {Listing} listing */
async function discardTicked(listing) {
  const flags = { ...shownFlags(), select: "-" };
  const input = { changes: choice() };
  const chosen = new Map(chosenEntries().map((entry) => [entry.key, entry]));
  /** @type {Change[]} */
  const changes = (await run("discard", { flags: { ...flags, "dry-run": true }, input }))
    .report.changes;
  const dialog = new Dialog("Discard", "danger").show(`Discard ${count(changes.length, "change")}`,
    makeChangeList(listing, changes, (change) => notesOf(chosen.get(keyOf(change)))),
    h("p", {}, WAY_BACK));

  if (!await dialog.allow(true).answer) return;

  const { report, warnings } = await run("discard", { flags, input });
  tick(tickedEntries(), false);
  await refresh();
  say(`Discarded ${count(report.count, "change")} from ${listing.session}.`, warnings,
    undoButton("Bring back", flags.session, report.entry));
}

export const discard = exclusively(async () => {
  if (!state.listing) return;
  await (tickedEntries().length ? discardTicked : discardSession)(state.listing);
});
