// Puts the page together.
import { makeAccess } from "access.js";
import { enter, Failure } from "api.js";
import { makeBanners } from "banners.js";
import { makeCommits } from "commits.js";
import { fill, h } from "dom.js";
import { makeFilters } from "filters.js";
import { makeHeader } from "header.js";
import { makeHistory } from "history.js";
import { saveKept } from "kept.js";
import { startKeys } from "keys.js";
import { makePane } from "pane.js";
import { openSession, showListing, watch } from "session.js";
import { makeSessions } from "sessions.js";
import { on, report, showTab, state } from "state.js";
import { makeSteps } from "steps.js";
import { makeSummary } from "summary.js";
import { startTheme } from "theme.js";
import { sentence, toasts } from "toast.js";
import { makeTree } from "tree.js";

function build() {
  const tabs = {
    changes: h("div.two-panes", {}, h("aside", {}, makeFilters(), makeTree()),
      h("div.reading", {}, makeSummary(), makePane())),
    ...!report && {
      steps: makeSteps(),
      commits: makeCommits(),
      history: makeHistory(),
      access: makeAccess(),
      sessions: makeSessions(),
    },
  };

  on(["tab"], () => {
    for (const [name, element] of Object.entries(tabs)) element.hidden = name !== state.tab;
  });
  fill(document.body, makeHeader(), makeBanners(), h("main", {}, Object.values(tabs)), toasts);
  showTab("changes");
  startKeys();
}

async function startServed() {
  // Opening another link in this tab changes only the fragment, and would load nothing.
  window.onhashchange = () => location.reload();
  try {
    await enter();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    fill(document.body, h("div.locked", {}, h("h1", {}, sentence(error.message)),
      h("p", {}, error.hint && sentence(error.hint))));
    return;
  }
  // If the ticks cannot be kept, the browser asks before it leaves.
  window.addEventListener("beforeunload", (event) => saveKept() || event.preventDefault());
  build();
  await openSession(sessionStorage.getItem("session") ?? "");
  await watch();
}

startTheme();
if (report) {
  build();
  showListing(report);
} else {
  startServed();
}
