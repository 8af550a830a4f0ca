// The tab with the session's steps as a timeline, and what each did.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { Dialog } from "dialog.js";
import { fill, h } from "dom.js";
import { ago, count } from "format.js";
import { Reader } from "reader.js";
import { visitSession } from "session.js";
import { state } from "state.js";
import { makeLayoutChoice } from "summary.js";
import { makeTimeline } from "timeline.js";
import { say } from "toast.js";
import { confirmTakingBack, loadHistory, undoButton } from "undo.js";
import { badge, button } from "widgets.js";

/** @typedef {Step & {reverted?: HistoryEntry}} ListedStep */

const revert = exclusively(async (/** @type {Step} */ step) => {
  const { session } = state;
  const outcome = await confirmTakingBack("revert", session, String(step.number), {
    verb: "Revert",
    title: `Revert step ${step.number}`,
    effect: "It is taken out of the session, and the later steps stay. The host is not touched.",
  });

  if (!outcome) return;

  const { report, warnings } = outcome;
  say(`Reverted step ${step.number}: ${count(report.undone, "path")}.`, warnings,
    undoButton("Put it back", session, report.entry));
});

const fork = exclusively(async (/** @type {Step} */ step) => {
  const name = h("input.text", { value: `${state.listing?.session}-${step.number}` });
  const dialog = new Dialog("Fork").show(`Fork before step ${step.number}`,
    h("p", {}, "The new session has the files as they were before this step. This one stays."),
    h("label", {}, "Name", name));

  name.addEventListener("keydown", (event) => event.key === "Enter" && dialog.confirm(event));
  name.focus();
  name.select();
  if (!await dialog.answer) return;

  const flags = { session: state.session, from: `step-${step.number}` };
  const { report, warnings } = await run("fork", { flags, operands: [name.value.trim()] });
  say(`Forked ${report.session} from before step ${step.number}.`, warnings,
    button("Open it", () => visitSession(report.id)));
});

/** @returns {Promise<ListedStep[]>} */
async function load() {
  const { session } = state;
  /** @type {Step[]} */
  const steps = (await run("steps", { flags: { session } })).report.steps;
  const reverts = new Map((await loadHistory(session))
    .filter(({ action }) => action === "revert").map((entry) => [entry.label, entry]));

  return steps.reverse().map((step) => ({ ...step, reverted: reverts.get(`step ${step.number}`) }));
}

/** @param {ListedStep} step */
function describe(step) {
  const tally = (/** @type {"added" | "modified" | "deleted"} */ kind) => (
    step[kind] > 0 && h("span", { className: kind }, `${step[kind]} ${kind}`));

  return [
    h("code", {}, step.command),
    h("small", {}, h("b", {}, `Step ${step.number}`), h("span", {}, ago(step.time)),
      tally("added"), tally("modified"), tally("deleted"),
      step.under_way && badge("under way", "running"), step.reverted && badge("reverted")),
  ];
}

export function makeSteps() {
  const heading = h("div.facts");
  const actions = h("div.actions");
  const reader = new Reader();

  /** @param {ListedStep} [step] */
  function open(step) {
    const { listing, session } = state;

    fill(heading, step && [h("b", {}, `Step ${step.number}`), h("code.command", {}, step.command)]);
    fill(actions, step && [
      button("Fork before it", () => fork(step)),
      step.reverted ? undoButton("Put it back", session, step.reverted.id)
        : Object.assign(button("Revert", () => revert(step)), { disabled: step.under_way }),
    ]);
    if (!step || !listing) reader.clear();
    else reader.show(listing, { session, step: String(step.number), outside: true });
  }

  return h("div.two-panes", {},
    makeTimeline("steps", {
      load, describe, open, idOf: (step) => step.number, emptiness: "The session has no steps.",
    }),
    h("div.reading", {}, h("div.summary", {}, heading, actions, makeLayoutChoice()),
      h("div.pane", {}, reader.element)));
}
