// The line above the cards: how much changed, what happened in git, and the choice of layout.
import { fill, h } from "dom.js";
import { isFolded } from "entries.js";
import { count, number } from "format.js";
import { makeNotices } from "notices.js";
import { announce, on, state } from "state.js";
import { badge, button, lineCounts, showPressed } from "widgets.js";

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
  const draw = () => showPressed(element, state.split === split);

  on(["layout"], draw);
  draw();
  return element;
}

export function makeLayoutChoice() {
  return h("div.segments.layout", {},
    makeLayoutButton("Unified", false), makeLayoutButton("Side by side", true));
}

function describe() {
  const files = state.entries.filter((entry) => !entry.container && !isFolded(entry.section));
  const sum = (/** @type {"additions" | "deletions"} */ field) => (
    files.reduce((total, { change }) => total + (change[field] ?? 0), 0));
  const conflicts = state.entries.filter(({ change }) => change.conflict_reason).length;
  const risks = state.entries.filter(({ change }) => change.risks.length).length;
  const held = state.entries.filter((entry) => entry.change.held_reason && !entry.container).length;
  const git = state.listing?.git;

  return [
    h("b", {}, `${count(files.length, "file")} changed`),
    lineCounts({ additions: sum("additions"), deletions: sum("deletions") }),
    conflicts > 0 && badge(count(conflicts, "conflict"), "conflict"),
    risks > 0 && badge(count(risks, "risk"), "risk"),
    held > 0 && badge(`${number(held)} held back`, "held"),
    ...git?.repositories.map(({ summary }) => summary && badge(`git: ${summary}`)) ?? [],
    ...git?.notes.map((note) => badge(note, "risk")) ?? [],
    git?.refusal && badge(git.refusal, "conflict"),
  ];
}

export function makeSummary() {
  const facts = h("div.facts");
  const notices = h("div.notices");

  on(["listing"], () => {
    fill(facts, state.listing && describe());
    fill(notices, state.listing && makeNotices(state.listing));
  });
  return [h("div.summary", {}, facts, makeLayoutChoice()), notices];
}
