// Bringing the host's git work into the session.
import { attempt, Failure } from "api.js";
import { exclusively } from "busy.js";
import { makePathList } from "change-list.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { count } from "format.js";
import { refresh } from "session.js";
import { shownFlags } from "state.js";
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

/** @param {Synced} report */
function listTouched({ updated = [], merged, markers, unmerged }) {
  /** @type {[Named[], string][]} */
  const groups = [
    [markers, "gets markers"], [unmerged, "not merged"], [merged, "merged"], [updated, "updated"],
  ];

  return groups.filter(([paths]) => paths.length)
    .map(([paths, note]) => makePathList(paths, () => [note, ""]));
}

/**
 * Rehearses it, and carries it out if the user agrees.
 * @param {"stop" | "markers"} how
 * @returns {Promise<void>}
 */
async function propose(how) {
  const flags = { ...shownFlags(), "on-conflict": how };
  const { objects: [plan] } = await attempt("sync", { flags: { ...flags, "dry-run": true } });

  if (how === "stop" && plan.conflicts?.length) return propose("markers");
  if (plan.error) throw new Failure(plan.error);

  const dialog = new Dialog(how === "stop" ? "Sync" : "Sync with markers").show(
    how === "stop" ? `Sync ${plan.session}` : "The sync has conflicts",
    h("p", {}, `It moves ${count(plan.commits, "commit")} onto the host’s. `,
      how === "stop" ? "" : "Conflicts are left in the session, to be resolved there. ",
      "The host is not touched, and it can be undone."),
    ...listTouched(plan));
  if (!await dialog.allow(true).answer) return;

  sayWorking("Syncing…");

  const { objects: [report], warnings } = await attempt("sync", { flags });
  if (report.error) throw new Failure(report.error);
  await refresh();
  say(describe(report), warnings, undoButton("Undo", flags.session, report.entry));
}

export const sync = exclusively(() => propose("stop"));
