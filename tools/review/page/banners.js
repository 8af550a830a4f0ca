// What must be seen on every tab: waiting requests, and that the page is out of date.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { undiscard } from "discard.js";
import { fill, h } from "dom.js";
import { refresh, takePulse } from "session.js";
import { on, showTab, state } from "state.js";
import { decode } from "text.js";
import { say, sentence } from "toast.js";
import { button } from "widgets.js";

const APPROVALS = { once: "Approve once", session: "For this session", always: "Always" };

/** The session decides when a request appears, and could put one under a click on its way. */
const ARMING_MS = 600;

export const refreshNow = exclusively(refresh);

const answer = exclusively(
  /**
   * @param {WaitingRequest} request
   * @param {string} [lasting] with none, it is denied
   */
  async (request, lasting) => {
    const flags = { session: state.session, for: lasting };
    const { warnings } = await run(lasting ? "approve" : "deny", { flags, operand: request.id });

    await takePulse();
    say(`${lasting ? "Approved" : "Denied"}: ${request.access} ${request.target}`, warnings);
  });

/** @param {WaitingRequest} request */
function makeRequest(request) {
  const approvals = Object.entries(APPROVALS).map(([lasting, label]) => (
    Object.assign(button(label, () => answer(request, lasting)), { disabled: true })));

  setTimeout(() => approvals.forEach((approval) => { approval.disabled = false; }), ARMING_MS);
  return h("div.banner.request", {},
    h("p", {}, h("b", {}, "Waiting "), request.access === "write" ? "to write " : "to connect to ",
      h("code", {}, decode(request.target, request.target_base64))),
    approvals, button("Deny", () => answer(request), "danger"));
}

function makeNews() {
  const { trouble, movedOn, listing } = state;

  if (trouble?.code === "not_found") {
    return h("div.banner.gone", {}, h("p", {}, h("b", {}, "This session is gone.")),
      button("Bring it back", undiscard), button("Other sessions", () => showTab("sessions")));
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
    const news = JSON.stringify([state.requests, state.movedOn, state.trouble?.message]);

    if (news !== drawn) fill(banners, state.requests.map(makeRequest), makeNews());
    drawn = news;
  });
  return banners;
}
