// The bar at the top: which session this is, the tabs, and the actions.
import { commit } from "commit.js";
import { discard } from "discard.js";
import { fill, h } from "dom.js";
import { showKeys } from "keys.js";
import { on, report, showTab, state, TABS } from "state.js";
import { decode } from "text.js";
import { toggleTheme } from "theme.js";
import { describeTicks } from "ticks.js";
import { undoLastCommit } from "undo.js";
import { badge, button, icon, ICONS } from "widgets.js";

/** @param {boolean} alarmed A narrow tab shows nothing but its icon. */
function showTabIcon(alarmed) {
  const shape = alarmed ? '<circle cx="8" cy="8" r="7" fill="#e5484d"/>'
    : `<path d="${ICONS.layers}" fill="none" stroke="#3b7cf0" stroke-width="1.5"/>`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">${shape}</svg>`;
  const address = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  const link = document.querySelector("link[rel=icon]");

  if (link?.getAttribute("href") !== address) link?.setAttribute("href", address);
}

function makeIdentity() {
  const identity = h("div.identity");

  on(["listing", "pulse"], () => {
    const { listing, running, requests } = state;
    const workspace = listing ? decode(listing.workspace, listing.workspace_base64) : "";
    const waiting = requests.length ? `(${requests.length}) ` : "";

    document.title = `${waiting}${listing?.session ?? "review"} · scratchfs`;
    showTabIcon(requests.length > 0 || state.stalled);
    fill(identity, icon("layers"), listing ? [
      h("h1", {}, h("span.muted", { title: workspace }, `${workspace.split("/").at(-1)} / `),
        listing.session),
      report ? badge("report") : running && badge("running", "running"),
      h("span.muted.revision", {}, `revision ${listing.revision}`),
    ] : h("h1", {}, "scratchfs"));
  });
  return identity;
}

/**
 * @param {Tab} tab
 * @param {string} label
 */
function makeTab(tab, label) {
  const element = button(label, () => showTab(tab), "tab");

  on(["tab"], () => element.setAttribute("aria-current", String(state.tab === tab)));
  return element;
}

function makeActions() {
  const undoing = button("Undo commit", undoLastCommit, "undo");
  const discarding = button("", discard, "discard");
  const committing = button("", commit, "primary commit");

  on(["ticks"], () => {
    const ticked = describeTicks();

    fill(discarding, ticked ? `Discard ${ticked}` : "Discard session");
    fill(committing, ticked ? `Commit ${ticked}` : "Commit workspace");
    undoing.hidden = !state.listing?.committed;
    discarding.disabled = !state.listing;
    committing.disabled = !ticked && !state.entries.some(({ change }) => change.in_workspace);
  });
  return [undoing, discarding, committing];
}

/**
 * @param {Child} content
 * @param {string} title
 * @param {() => unknown} action
 */
function makeTool(content, title, action) {
  return h("button.plain.tool",
    { title, onclick: () => action(), attrs: { "aria-label": title } }, content);
}

export function makeHeader() {
  return h("header.top", {}, makeIdentity(),
    !report && h("nav.tabs", {}, TABS.map(([tab, label]) => makeTab(tab, label))),
    h("div.actions", {}, makeTool(icon("theme"), "Light or dark", toggleTheme),
      makeTool("?", "Keys", showKeys), !report && makeActions()));
}
