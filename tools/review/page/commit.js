// Committing: a dialog shows the plan, and the command that made it then carries it out.
import { Failure } from "api.js";
import { exclusively } from "busy.js";
import { makeChangeList, makePathList } from "change-list.js";
import { decideAll, identify, isDecided } from "decisions.js";
import { Dialog } from "dialog.js";
import { Diff } from "diff.js";
import { append, fill, h } from "dom.js";
import { keyOf, labelOf, pathKeyOf } from "entries.js";
import { count, number } from "format.js";
import { Proposal } from "proposal.js";
import { Resolver } from "resolver.js";
import { refresh } from "session.js";
import { on, state } from "state.js";
import { tick, tickedEntries } from "ticks.js";
import { describeFailure, say, sayWorking } from "toast.js";
import { undoButton } from "undo.js";
import { button, checkbox, growingList, icon, remark } from "widgets.js";

const FIRST_FILES = 10;

/** So that typing a hunk does not plan the commit at every key. */
const SETTLING_MS = 250;

/** @type {Record<string, string | undefined>} */
const OUTCOMES = {
  merged: "merged with the host’s edits",
  markers: "with conflict markers",
  partial: "some hunks",
  held: "held back in the session",
  same: "already on the host",
  dropped: "dropped for the host’s",
};

const CONSENTS = {
  ignored: "Also change and delete the host’s ignored files, which git cannot bring back",
  "allow-risky": "Also commit what can run code on the host, such as hooks, and dangling symlinks",
};

/** @param {Outcome} change */
function reachesHost({ outcome }) {
  return outcome !== "held" && outcome !== "dropped";
}

/**
 * A commit writes git's index and logs anew, which is no merge that the user has to check.
 * @param {Listing} listing
 * @param {Outcome[]} changes
 * @returns {Outcome[]}
 */
function withoutGitsMerges(listing, changes) {
  const gits = new Set(listing.changes
    .filter(({ fold, risks }) => fold?.kind === "git" && !risks.length).map(keyOf));

  return changes.map((change) => (change.outcome === "merged" && gits.has(keyOf(change))
    ? { ...change, outcome: "applied", result: undefined } : change));
}

/** @param {Named} named */
function makeName(named) {
  return h("code", {}, labelOf(named));
}

class CommitDialog {
  dialog = new Dialog("Commit");
  proposal = new Proposal();
  /** @type {Resolver[]} */
  #resolvers = [];
  #parts = { plan: h("div"), conflicts: h("div"), results: h("div") };
  #consents = {
    ignored: this.#makeConsent("ignored"), "allow-risky": this.#makeConsent("allow-risky"),
  };
  #obstacle = h("p.notice.conflict", { hidden: true });
  #expected = tickedEntries().length ? new Set(state.entries.filter((entry) => entry.container)
    .concat(tickedEntries()).map((entry) => entry.key)) : null;
  #drawnConflicts = "";
  #surveyed = Promise.resolve();
  /** Only the latest plan that was asked for is shown. */
  #turn = 0;
  #listing;

  /**
   * @param {Listing} listing
   * @param {Child} news
   */
  constructor(listing, news) {
    this.#listing = listing;
    fill(this.#parts.plan, remark("Checking against the host…"));
    this.dialog.show("Commit", news, Object.values(this.#parts),
      h("div.questions", {}, Object.values(this.#consents), this.#obstacle));
    this.#survey();
  }

  async decisionsChanged() {
    const turn = ++this.#turn;

    this.dialog.allow(false);
    this.#resolvers.forEach((resolver) => resolver.show());
    await new Promise((resolve) => { setTimeout(resolve, SETTLING_MS); });
    await this.#surveyed;
    if (turn !== this.#turn || !this.dialog.isOpen()) return;

    const plan = await this.proposal.plan();
    const known = new Set(this.proposal.conflicts.map((one) => one.conflict_stamp));
    if (turn !== this.#turn) return;
    if (plan.conflicts?.some((one) => !known.has(one.conflict_stamp))) await this.#survey();
    else this.#show(plan);
  }

  async #survey() {
    const turn = ++this.#turn;

    this.dialog.allow(false);
    this.#surveyed = this.#surveyed.then(() => this.proposal.survey());
    await this.#surveyed;

    const plan = await this.proposal.plan();
    if (turn === this.#turn) this.#show(plan);
  }

  /** @param {Plan} plan */
  #show(plan) {
    const { git, error } = plan;
    const changes = withoutGitsMerges(this.#listing, plan.changes ?? []);
    const taken = changes.filter(reachesHost).length;
    const results = changes.filter((change) => change.result && change.hunks?.length);

    fill(this.#parts.plan, !error && !changes.length && remark("Nothing here has changed."),
      makeChangeList(this.#listing, changes, (one) => this.#notesOf(one)),
      git?.repositories.map(({ summary }) => summary && h("p", {}, `Git: ${summary}`)),
      git?.repositories.map(({ only_in_commits: paths }) => paths.length > 0 && h("div", {},
        makePathList(paths, () => ["only in git commits", "risk"]))),
      git?.notes.map((note) => h("p.notice.risk", {}, note)));
    this.#showConflicts();
    fill(this.#parts.results, results.length > 0 && [h("h3", {}, "What the host will have"),
      ...growingList(h("div"), results, FIRST_FILES, makeResult)]);
    this.#showQuestions(plan);
    this.dialog.retitle(taken ? `Commit ${count(taken, "change")}` : "Commit")
      .widen(results.length + this.proposal.conflicts.length > 0)
      .allow(!error && changes.some(({ outcome }) => outcome !== "held"));
  }

  /** Only when they are other ones, so that no editor is replaced under the user's hands. */
  #showConflicts() {
    const { conflicts } = this.proposal;
    const news = conflicts.map(identify).join();
    const reasons = new Map(this.#listing.changes.map((change) => (
      [pathKeyOf(change), change.conflict_reason])));

    if (news === this.#drawnConflicts) return;
    this.#drawnConflicts = news;
    this.#resolvers = [];
    fill(this.#parts.conflicts);
    if (!conflicts.length) return;
    append(this.#parts.conflicts,
      h("h3", {}, count(conflicts.length, "conflict"),
        conflicts.length > 1 && h("span.shortcuts", {},
          button("Keep the host’s in all", () => decideAll(conflicts, "host"), "link"),
          button("Take the session’s in all", () => decideAll(conflicts, "session"), "link"))),
      growingList(h("div"), conflicts, FIRST_FILES, (conflict) => {
        const resolver = new Resolver(conflict,
          [icon("warning"), makeName(conflict), reasons.get(pathKeyOf(conflict))]);

        this.#resolvers.push(resolver);
        queueMicrotask(() => resolver.colour());
        return h("div.card", {}, resolver.element);
      }));
  }

  /**
   * @param {Outcome} change
   * @returns {(Note | false)[]}
   */
  #notesOf(change) {
    const outcome = OUTCOMES[change.outcome];

    return [
      !!change.conflict_reason && [change.conflict_reason, "conflict"],
      ...change.risks.map((risk) => /** @type {Note} */ (
        [this.#listing.risks[risk].description, "risk"])),
      !change.in_workspace && ["outside the workspace", "risk"],
      this.#expected?.has(keyOf(change)) === false && ["not ticked, but needed", "risk"],
      !!outcome && [outcome, change.outcome === "held" ? "held" : ""],
    ];
  }

  /**
   * The hints of risks and conflicts name flags, for which the dialog has controls.
   * @param {Plan} plan
   */
  #explain({ error, git }) {
    const open = this.proposal.conflicts.filter((conflict) => !isDecided(conflict)).length;

    if (!error || error.code === "risky") return "";
    if (error.code !== "conflict" || git?.refusal) return describeFailure(new Failure(error));
    return open ? `${count(open, "conflict")} left to decide.`
      : "That does not resolve every conflict: the list says which remain.";
  }

  /** @param {keyof typeof CONSENTS} flag */
  #makeConsent(flag) {
    return h("label.notice.risk.consent", { hidden: true }, checkbox(CONSENTS[flag], (checked) => {
      this.proposal.consent[flag] = checked;
      this.#survey();
    }), CONSENTS[flag]);
  }

  /** @param {Plan} plan A consent that has been asked for once stays. */
  #showQuestions(plan) {
    for (const { risks, held_reason: held } of plan.changes ?? []) {
      this.#consents.ignored.hidden &&= held !== "ignored";
      this.#consents["allow-risky"].hidden &&= held !== "risky" && held !== "symlink"
        && !risks.some((risk) => this.#listing.risks[risk].guarded);
    }
    fill(this.#obstacle, this.#explain(plan));
    this.#obstacle.hidden = !this.#obstacle.hasChildNodes();
  }
}

/** @param {Outcome} change */
function makeResult(change) {
  const diff = new Diff({ old: change.host, new: change.result, hunks: change.hunks ?? [] });

  queueMicrotask(() => diff.colour(change.path));
  return h("div.card.bare.merged", {}, h("header", {}, makeName(change)), diff.draw(false));
}

/**
 * @param {Listing} listing
 * @param {Outcome[]} outcomes
 */
function describeCommit(listing, outcomes) {
  const changes = withoutGitsMerges(listing, outcomes);
  const others = ["merged", "markers", "dropped", "held"].map((outcome) => {
    const total = changes.filter((change) => change.outcome === outcome).length;

    return total ? `; ${number(total)} ${OUTCOMES[outcome]}` : "";
  });
  const taken = count(changes.filter(reachesHost).length, "change");

  return `Committed ${taken} from ${listing.session}${others.join("")}.`;
}

/** @type {CommitDialog | null} */
let asking = null;

on(["decisions"], () => asking?.decisionsChanged());

/**
 * @param {Listing} listing
 * @param {Child} [news]
 * @returns {Promise<void>}
 */
async function propose(listing, news) {
  const { session } = state;
  const { dialog, proposal } = asking = new CommitDialog(listing, news);
  const agreed = await dialog.answer;

  asking = null;
  if (!agreed) return;
  sayWorking("Committing…");

  const { objects: [report], warnings } = await proposal.carryOut();
  if (report.error?.code === "conflict") {
    say("Nothing was committed.", warnings);
    await propose(listing, h("p.notice.risk", {},
      "The host changed after the last plan, so nothing was committed. This is a new plan."));
    return;
  }
  if (report.error) throw new Failure(report.error);
  tick(tickedEntries(), false);
  await refresh();
  say(describeCommit(listing, report.changes), warnings, undoButton("Undo", session, report.entry));
}

export const commit = exclusively(async () => state.listing && propose(state.listing));
