// The line above the cards: how much changed, what happened in git, and the choice of layout.
import { fill, h } from "dom.js";
import { isFolded } from "entries.js";
import { count } from "format.js";
import { announce, on, state } from "state.js";
import { badge, button, lineCounts } from "widgets.js";

/** @param {boolean} split */
export function setSplit(split) {
  state.split = split;
  sessionStorage.setItem("split", String(split));
  announce("layout");
}

/**
 * @param {string} label
 * @param {boolean} split
 */
function makeLayoutButton(label, split) {
  const element = button(label, () => setSplit(split));
  const draw = () => element.setAttribute("aria-pressed", String(state.split === split));

  on(["layout"], draw);
  draw();
  return element;
}

function describe() {
  const files = state.entries.filter((entry) => !entry.container && !isFolded(entry.section));
  const sum = (/** @type {"additions" | "deletions"} */ field) => (
    files.reduce((total, { change }) => total + (change[field] ?? 0), 0));
  const conflicts = state.entries.filter(({ change }) => change.conflict_reason).length;
  const risks = state.entries.filter(({ change }) => change.risks.length).length;
  const git = state.listing?.git;

  return [
    h("b", {}, `${count(files.length, "file")} changed`),
    lineCounts({ additions: sum("additions"), deletions: sum("deletions") }),
    conflicts > 0 && badge(count(conflicts, "conflict"), "conflict"),
    risks > 0 && badge(count(risks, "risk"), "risk"),
    ...git?.repositories.map(({ summary }) => summary && badge(`git: ${summary}`)) ?? [],
    ...git?.notes.map((note) => badge(note, "risk")) ?? [],
    git?.refusal && badge(git.refusal, "conflict"),
  ];
}

export function makeSummary() {
  const facts = h("div.facts");

  on(["listing"], () => fill(facts, describe()));
  return h("div.summary", {}, facts, h("div.segments", {},
    makeLayoutButton("Unified", false), makeLayoutButton("Side by side", true)));
}
