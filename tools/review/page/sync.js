// Bringing the host's git work into the session.
import { attempt, Failure } from "api.js";
import { exclusively } from "busy.js";
import { makePathList } from "change-list.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { count } from "format.js";
import { refresh } from "session.js";
import { shownFlags, state } from "state.js";
import { say, sayWorking } from "toast.js";
import { undoButton } from "undo.js";

/** @param {Synced} report */
function describe({ session, commits, merged, markers, uncommitted }) {
  const parts = [
    `moved ${count(commits, "commit")}`,
    `merged ${count(merged.length, "file")}`,
    markers.length && `left conflict markers in ${count(markers.length, "file")}`,
    uncommitted && `turned ${count(uncommitted, "commit")} into uncommitted changes`,
  ];

  return `Synced ${session}: ${parts.filter(Boolean).join(", ")}.`;
}

/**
 * @param {"stop" | "markers"} how
 * @returns {Promise<void>}
 */
async function carryOut(how) {
  const flags = { ...shownFlags(), "on-conflict": how };

  sayWorking("Syncing…");

  const { objects: [report], warnings } = await attempt("sync", { flags });
  if (how === "stop" && report.conflicts?.length) {
    const dialog = new Dialog("Sync with markers").show("The sync has conflicts",
      makePathList(report.conflicts, () => ["changed on both sides", "conflict"]),
      h("p", {}, "They can be left in the session as conflict markers, to be resolved there."));

    say("Nothing was synced.", warnings);
    if (await dialog.answer) await carryOut("markers");
    return;
  }
  if (report.error) throw new Failure(report.error);
  await refresh();
  say(describe(report), warnings, undoButton("Undo", flags.session, report.entry));
}

export const sync = exclusively(async () => {
  const dialog = new Dialog("Sync").show(`Sync ${state.listing?.session}`,
    h("p", {}, "Its commits are moved onto the host’s, and the host’s edits are merged "
      + "into its files. The host is not touched, and it can be undone."));

  if (await dialog.allow(true).answer) await carryOut("stop");
});
