// What a commit is asked to do, and what `commit --dry-run` says would come of it.
import { attempt } from "api.js";
import { chosenFor, isDecided, noteConflicts } from "decisions.js";
import { nameOf, pathKeyOf } from "entries.js";
import { shownFlags, state } from "state.js";
import { choice, tickedEntries } from "ticks.js";

export class Proposal {
  /** @type {Conflict[]} As they are before any decision. */
  conflicts = [];
  /** The flags with which the user lets more through. */
  consent = { ignored: false, "allow-risky": false };
  #flags = shownFlags();
  /** With nothing ticked, it is the plain command, which takes the workspace. */
  #ticked = tickedEntries().length ? choice() : null;
  /** @type {Plan} */
  #undecided = {};

  /** Asks again what is in conflict. A conflict that has changed has lost its decisions. */
  async survey() {
    this.#undecided = await this.#rehearse(this.#ticked);
    this.conflicts = this.#undecided.conflicts ?? [];
    noteConflicts(this.conflicts);
  }

  /** The plan, with the decisions that have been made. */
  async plan() {
    return this.conflicts.some(isDecided) ? this.#rehearse(this.#choice()) : this.#undecided;
  }

  carryOut() {
    return attempt("commit", this.#call(this.#choice()));
  }

  /** Decisions can only be given in a list, which then has to name all that is committed. */
  #choice() {
    const decided = this.conflicts.filter(isDecided).map(chosenFor);

    if (!decided.length) return this.#ticked;

    /** @type {Map<string, Chosen>} */
    const items = new Map();
    const all = this.#ticked ?? [...this.#undecided.changes ?? [],
      ...state.listing?.changes.filter((change) => change.in_workspace) ?? []].map(nameOf);
    for (const item of [...all, ...decided]) {
      items.set(pathKeyOf(item), { ...items.get(pathKeyOf(item)), ...item });
    }
    return [...items.values()];
  }

  /**
   * @param {Chosen[] | null} changes
   * @param {Flags} [more]
   * @returns {Call}
   */
  #call(changes, more) {
    const flags = { ...this.#flags, ...this.consent, ...more };

    if (!changes) return { flags };
    return { flags: { ...flags, select: "-", outside: true }, input: { changes } };
  }

  /**
   * @param {Chosen[] | null} changes
   * @returns {Promise<Plan>}
   */
  #rehearse(changes) {
    return attempt("commit", this.#call(changes, { "dry-run": true, contents: true }))
      .then(({ objects }) => objects[0], (error) => ({ error }));
  }
}
