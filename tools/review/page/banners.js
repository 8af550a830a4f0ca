// What must be seen on every tab: waiting requests, and that the page is out of date.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { fill, h } from "dom.js";
import { refreshNow, takePulse } from "session.js";
import { on, showTab, state } from "state.js";
import { decode } from "text.js";
import { say, sentence } from "toast.js";
import { undiscardSession } from "undo.js";
import { button } from "widgets.js";

const APPROVALS = { once: "Approve once", session: "For this session", always: "Always" };

/** The session decides when a request appears, and could put one under a click on its way. */
const ARMING_MS = 600;

/** @param {WaitingRequest} request */
function verbOf({ access, deletes }) {
  if (deletes) return "delete";
  return access === "write" ? "write" : "connect to";
}

const answer = exclusively(
  /**
   * @param {WaitingRequest} request
   * @param {string} [lasting] with none, it is denied
   */
  async (request, lasting) => {
    const flags = { session: request.session_id, for: lasting };
    const { warnings } = await run(lasting ? "approve" : "deny", { flags, operands: [request.id] });

    await takePulse();
    say(`${lasting ? "Approved" : "Denied"}: ${verbOf(request)} ${request.target}`, warnings);
  });

/** @param {WaitingRequest} request */
function makeRequest(request) {
  const answers = [
    ...Object.entries(APPROVALS).map(([lasting, label]) => (
      button(label, () => answer(request, lasting)))),
    button("Deny", () => answer(request), "danger"),
  ];

  answers.forEach((one) => { one.disabled = true; });
  setTimeout(() => answers.forEach((one) => { one.disabled = false; }), ARMING_MS);
  return h("div.banner.request", {},
    h("p", {}, h("b", {}, request.session), ` is waiting to ${verbOf(request)} `,
      h("code", {}, decode(request.target, request.target_base64)),
      request.command && h("span.muted", {}, " for ", h("code", {}, request.command.slice(0, 80)))),
    answers);
}

function makeNews() {
  const { trouble, stalled, movedOn, listing } = state;

  if (stalled) {
    return h("div.banner.trouble", {}, h("p", {}, h("b", {}, "The server is not answering. "),
      "Requests may be waiting. Is ‘scratchfs review’ suspended, or the session’s daemon?"));
  }
  if (trouble?.code === "not_found") {
    return h("div.banner.gone", {}, h("p", {}, h("b", {}, "This session is gone.")),
      button("Bring it back", undiscardSession),
      button("Other sessions", () => showTab("sessions")));
  }
  if (trouble) {
    return h("div.banner.trouble", {}, h("p", {},
      h("b", {}, sentence(trouble.message)), trouble.hint && ` ${sentence(trouble.hint)}`));
  }
  return movedOn && h("div.banner.moved", {},
    h("p", {}, h("b", {}, "The session has moved on. "),
      listing && `You are looking at revision ${listing.revision}.`),
    button("Refresh", refreshNow));
}

export function makeBanners() {
  const banners = h("div.banners", { attrs: { role: "alert" } });
  let drawn = "";

  // Only when there is something new, so that no button is replaced under the pointer.
  on(["pulse", "listing"], () => {
    const news = JSON.stringify([state.requests, state.movedOn, state.stalled,
      state.trouble?.message]);

    if (news !== drawn) fill(banners, state.requests.map(makeRequest), makeNews());
    drawn = news;
  });
  return banners;
}
