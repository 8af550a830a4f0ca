// Taking something back. It is always named: by its entry in the history, or its step's number.
import { attempt, Failure, run } from "api.js";
import { exclusively } from "busy.js";
import { makePathList } from "change-list.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { pathKeyOf } from "entries.js";
import { ago, count } from "format.js";
import { refresh } from "session.js";
import { state } from "state.js";
import { describeFailure, say, sayWorking } from "toast.js";
import { button, remark } from "widgets.js";

/**
 * @param {string} [session] an id; with none, the whole workspace's
 * @returns {Promise<HistoryEntry[]>}
 */
export async function loadHistory(session) {
  return (await run("history", { flags: { session } })).report.history;
}

/**
 * @param {TakingBack} trial
 * @param {Named[]} known the paths that it is about, should the trial name none
 */
function describeTrial({ error, conflicts, paths = [], merged = [] }, known) {
  const merges = new Set(merged.map(pathKeyOf));

  if (conflicts?.length) {
    return [h("p.notice.conflict", {}, "Later work is in the way, so nothing can be changed."),
      ...makePathList(conflicts, () => ["changed since", "conflict"])];
  }
  if (error) return [h("p.notice.conflict", {}, describeFailure(new Failure(error)))];
  return makePathList(paths.length ? paths : known,
    (path) => merges.has(pathKeyOf(path)) && ["merged with later edits", ""]);
}

/**
 * Lists what a dry run would touch, and if the user agrees does it and refreshes the page.
 * @param {"undo" | "revert"} command
 * @param {string} session
 * @param {string} operand
 * @param {{verb: string, title: string, effect: string, paths?: Named[]}} words
 */
export async function confirmTakingBack(command, session, operand, words) {
  const { verb, title, effect, paths = [] } = words;
  const call = (/** @type {boolean} */ dryRun) => (
    { flags: { session, "dry-run": dryRun }, operands: [operand] });
  const dialog = new Dialog(verb).show(title, remark("Checking…")).allow(false);

  attempt(command, call(true)).then(({ objects }) => objects[0], (error) => ({ error }))
    .then((/** @type {TakingBack} */ trial) => {
      const idle = command === "revert" && trial.paths?.length === 0;

      dialog.show(title, h("p", {}, idle ? "Nothing of it is left in the session." : effect),
        describeTrial(trial, paths)).allow(!trial.error && !idle);
    });
  if (!await dialog.answer) return null;

  sayWorking("Taking it back…");

  const outcome = await run(command, call(false));
  await refresh();
  return outcome;
}

/** @param {HistoryEntry} entry */
function describeEffect({ action, session, whole_session: whole }) {
  if (action === "commit") {
    return `The host gets its earlier files back, and the changes return to ${session}.`;
  }
  if (action === "undo") return "The host gets the files back that this undo took off it.";
  return `${whole ? `The session ${session} comes back` : `Only ${session} changes`}. `
    + "The host is not touched.";
}

/**
 * @param {HistoryEntry} entry
 * @param {TakingBack} report
 */
function describeOutcome({ action, session, whole_session: whole }, report) {
  const changes = count(report.undone ?? 0, "change");
  const rest = report.snapshot
    ? ` What no longer fits the session is in the snapshot ${report.snapshot}.` : "";

  if (whole) return `Brought the session ${session} back.`;
  if (action === "discard") return `Brought ${changes} back to ${session}.${rest}`;
  if (action !== "commit") return `Undid the ${action} in ${session}.${rest}`;
  if (rest || report.entry) return `Took ${changes} off the host.${rest}`;
  return `Took ${changes} off the host and back into ${session}.`;
}

const undoWhere = exclusively(
  /**
   * @param {string} session
   * @param {(entry: HistoryEntry) => boolean} isMeant the latest such one is
   */
  async (session, isMeant) => {
    const entry = (await loadHistory(session)).find(isMeant);

    if (!entry) {
      const message = "that is no longer in the history";
      throw new Failure({ code: "not_found", message, hint: "it was undone, or has expired" });
    }

    const what = entry.label ? `${entry.action} of ${entry.label}` : entry.action;
    const outcome = await confirmTakingBack("undo", session, entry.id, {
      verb: "Undo",
      title: `Undo the ${what} in ${entry.session}, ${ago(entry.time)}`,
      effect: describeEffect(entry),
      paths: entry.paths,
    });
    if (!outcome) return;
    say(describeOutcome(entry, outcome.report), outcome.warnings,
      undoButton("Put it back", session, outcome.report.entry));
  });

/**
 * @param {string} label
 * @param {string} session
 * @param {string} [id] of the entry; with none there is nothing to undo, and no button
 */
export function undoButton(label, session, id) {
  return !!id && button(label, () => undoWhere(session, (entry) => entry.id === id));
}

export function undoLastCommit() {
  if (state.listing?.committed) undoWhere(state.session, ({ action }) => action === "commit");
}

export function undiscardSession() {
  undoWhere(state.session, (entry) => entry.whole_session);
}
