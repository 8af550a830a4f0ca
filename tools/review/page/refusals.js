// What a session was refused, each with the narrowest change that would allow it.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { ago } from "format.js";
import { makePanel, makeTable } from "panel.js";
import { takePulse } from "session.js";
import { state } from "state.js";
import { decode } from "text.js";
import { say } from "toast.js";
import { button, remark } from "widgets.js";

const REFUSALS_SHOWN = 100;

/**
 * @typedef {object} Offer
 * @property {string} label
 * @property {string} effect
 * @property {string} done
 * @property {(session: string, target: Named) => ReturnType<typeof run>} apply
 */

/** @type {Record<string, Offer | undefined>} The other remedies are shown as commands. */
const OFFERS = {
  write: {
    label: "Allow writing",
    effect: "What this session writes there goes straight to the host, with no review or undo.",
    done: "Granted",
    apply: (session, target) => run("grant", { flags: { session }, operands: [target] }),
  },
  show: {
    label: "Show it",
    effect: "This session can read it, and send it to any host that it may reach.",
    done: "Showed",
    apply: (session, target) => run("policy", { flags: { session, show: target.path } }),
  },
  host: {
    label: "Allow the host",
    effect: "This session can connect to it, and send it whatever it can read.",
    done: "Allowed",
    apply: (session, target) => run("allow", { flags: { session }, operands: [target] }),
  },
};

/** The session chooses the rows and when they move, so the target is shown again first. */
const allow = exclusively(
  /**
   * @param {Offer} offer
   * @param {Remedy} remedy
   */
  async (offer, { target = "", target_base64, secret }) => {
    const name = decode(target, target_base64);
    const dialog = new Dialog(offer.label).show(offer.label, h("code", {}, name),
      h("p", {}, offer.effect), secret && h("p.notice.risk", {}, "It may hold secrets."));

    if (!await dialog.answer) return;

    const { warnings } = await offer.apply(state.session,
      { path: target, path_base64: target_base64 });
    await takePulse();
    say(`${offer.done} ${name} for this session.`, warnings);
  });

/** @param {Remedy} remedy */
function makeRemedy(remedy) {
  // A flag's value has no form for bytes that are not UTF-8.
  const offer = remedy.kind === "show" && remedy.target_base64 ? undefined : OFFERS[remedy.kind];

  return offer ? button(offer.label, () => allow(offer, remedy)) : h("code", {}, remedy.command);
}

/** @returns {Promise<LogEvent[]>} The latest of each, where the same was refused many times. */
async function load() {
  /** @type {LogEvent[]} */
  const events = (await run("log", { flags: { session: state.session, denied: true } })).objects;
  const identify = (/** @type {LogEvent} */ { event, detail, target, target_base64 }) => (
    `${event} ${detail} ${target_base64 ?? target}`);
  const latest = new Map(events.map((event) => [identify(event), event]));

  return events.filter((event) => latest.get(identify(event)) === event)
    .slice(-REFUSALS_SHOWN).reverse();
}

/** @param {LogEvent[]} events */
function draw(events) {
  if (!events.length) return remark("Nothing has been refused.");
  return makeTable(["Target", "Access", "Why", "When", ""], events, (event) => [
    h("code", {}, decode(event.target ?? "", event.target_base64)),
    ...event.event === "deny" ? ["denied request", event.detail] : [event.detail, event.rule],
    ago(event.time),
    event.remedy && makeRemedy(event.remedy),
  ]);
}

export function makeRefusals() {
  return h("section.refusals", {}, h("h2", {}, "Recent refusals"),
    makePanel("access", "pulse", load, draw));
}
