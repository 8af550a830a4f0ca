// Committing: `commit --dry-run` says what would happen, and the same command then does it.
import { attempt, run } from "api.js";
import { exclusively } from "busy.js";
import { makeChangeList } from "change-list.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { keyOf } from "entries.js";
import { count } from "format.js";
import { refresh } from "session.js";
import { shownFlags, state } from "state.js";
import { choice, tick, tickedEntries } from "ticks.js";
import { say, sayWorking, sentence } from "toast.js";
import { undo } from "undo.js";
import { button, checkbox, remark } from "widgets.js";

const RESOLUTIONS = {
  markers: "Write conflict markers",
  session: "Take the session’s side",
  host: "Keep the host’s side",
};

/** @type {Record<string, string | undefined>} */
const OUTCOMES = {
  merged: "merged with the host’s edits",
  markers: "with conflict markers",
  partial: "some hunks",
  held: "held back: it stays in the session",
  same: "the host has it already",
  dropped: "dropped from the session",
};

class Proposal {
  dialog = new Dialog("Commit");
  #rehearsals = 0;
  #resolution = "";
  #allowRisky = false;
  #listing;
  #flags = shownFlags();
  /** With nothing ticked, it is the plain command, which takes the workspace. */
  #input = tickedEntries().length ? choice() : undefined;
  #expected = new Set([...tickedEntries(), ...state.entries.filter((entry) => entry.container)]
    .map((entry) => entry.key));

  /** @param {Listing} listing */
  constructor(listing) {
    this.#listing = listing;
    this.dialog.show("Commit", remark("Checking against the host…"));
  }

  /**
   * @param {boolean} dryRun
   * @returns {Call}
   */
  call(dryRun) {
    return {
      input: this.#input,
      flags: {
        ...this.#flags,
        select: this.#input && "-",
        outside: !!this.#input,
        "dry-run": dryRun,
        "allow-risky": this.#allowRisky,
        "on-conflict": this.#resolution,
      },
    };
  }

  async rehearse() {
    const turn = ++this.#rehearsals;

    this.dialog.allow(false);

    /** @type {Plan} */
    const plan = await attempt("commit", this.call(true)).then(({ objects }) => objects[0],
      (/** @type {Problem} */ error) => ({ error }));
    if (turn === this.#rehearsals) this.#show(plan);
  }

  /** @param {Plan} plan */
  #show({ changes = [], git, error }) {
    const guarded = changes.some(({ risks }) => (
      risks.some((risk) => this.#listing.risks[risk].guarded)));

    this.dialog.show(changes.length ? `Commit ${count(changes.length, "change")}` : "Commit",
      !error && !changes.length && remark("Nothing in the workspace has changed."),
      changes.length > 0 && makeChangeList(this.#listing, changes, (one) => this.#notesOf(one)),
      git?.repositories.map(({ summary }) => summary && h("p", {}, `Git: ${summary}`)),
      git?.notes.map((note) => h("p.notice.risk", {}, note)),
      error && this.#explain(error, git),
      (this.#resolution || (error?.code === "conflict" && !git?.refusal)) && this.#askResolution(),
      guarded && this.#askConsent())
      .allow(!error && changes.length > 0);
  }

  /**
   * @param {Change & {outcome: string}} change
   * @returns {(import("change-list.js").Note | false)[]}
   */
  #notesOf(change) {
    const outcome = OUTCOMES[change.outcome];
    const unticked = !!this.#input && !this.#expected.has(keyOf(change));

    return [
      !!change.conflict_reason && [change.conflict_reason, "conflict"],
      ...change.risks.map((risk) => /** @type {import("change-list.js").Note} */ (
        [this.#listing.risks[risk].description, "risk"])),
      !change.in_workspace && ["outside the workspace", "risk"],
      unticked && ["not ticked, but needed", "risk"],
      !!outcome && [outcome, ""],
    ];
  }

  /**
   * The hints of the first three name flags, for which the dialog has controls.
   * @param {Problem} error
   * @param {GitReport} [git]
   */
  #explain({ code, message, hint }, git) {
    if (code === "risky") return null;
    if (code === "conflict" && !git?.refusal) {
      return h("p.notice.conflict", {}, this.#resolution
        ? "That does not resolve every conflict." : "Choose what to do about the conflicts.");
    }
    if (code === "unreviewed") {
      return h("p.notice.conflict", {}, `${sentence(message)} Refresh, and look at it again.`);
    }
    return h("p.notice.conflict", {}, sentence(message), hint && ` ${sentence(hint)}`);
  }

  #askResolution() {
    return h("fieldset", {}, Object.entries(RESOLUTIONS).map(([value, label]) => h("label", {},
      h("input", {
        type: "radio",
        name: "resolution",
        value,
        checked: value === this.#resolution,
        onchange: () => {
          this.#resolution = value;
          this.rehearse();
        },
      }), label)));
  }

  #askConsent() {
    const text = "Also commit what can run code on the host: git hooks, git commands, setuid bits";
    const box = checkbox(text, (checked) => {
      this.#allowRisky = checked;
      this.rehearse();
    });

    box.checked = this.#allowRisky;
    return h("label.notice.risk.consent", {}, box, text);
  }
}

export const commit = exclusively(async () => {
  if (!state.listing) return;

  const proposal = new Proposal(state.listing);
  proposal.rehearse();
  if (!await proposal.dialog.answer) return;

  sayWorking("Committing…");

  const { report, warnings } = await run("commit", proposal.call(false));
  const taken = report.changes.filter((/** @type {any} */ { outcome }) => outcome !== "held");

  tick(tickedEntries(), false);
  await refresh();
  say(`Committed ${count(taken.length, "change")}.`, warnings, button("Undo", undo));
});
