// The tab with the directories that a session may write, and what it was refused.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { h } from "dom.js";
import { ago } from "format.js";
import { makePanel, makeTable } from "panel.js";
import { takePulse } from "session.js";
import { state } from "state.js";
import { decode } from "text.js";
import { say } from "toast.js";
import { badge, button, remark } from "widgets.js";

const REFUSALS_SHOWN = 100;

const change = exclusively(
  /**
   * @param {"grant" | "revoke"} command
   * @param {Named & {always: boolean}} grant
   * @param {() => void} [onSuccess]
   */
  async (command, { path, path_base64, always }, onSuccess) => {
    const { warnings } = await run(command,
      { flags: { session: state.session, always }, operand: path, operand_base64: path_base64 });

    onSuccess?.();
    await takePulse();
    say(`${command === "grant" ? "Granted" : "Revoked"} ${path}`, warnings);
  });

/** @returns {Promise<Grant[]>} */
async function loadGrants() {
  return (await run("grants", { flags: { session: state.session } })).report.grants;
}

/** @param {Grant[]} grants */
function drawGrants(grants) {
  if (!grants.length) return remark("None: nothing is written to the host.");
  return makeTable(["Path", "For", "From", ""], grants.map((grant) => [
    [h("code", {}, decode(grant.path, grant.path_base64)),
      grant.kind === "inert" && badge("does not reach the host")],
    grant.always ? "every session here" : "this session",
    grant.origin,
    button("Remove", () => change("revoke", grant)),
  ]));
}

function makeGrantForm() {
  const path = h("input.path", {
    required: true,
    spellcheck: false,
    placeholder: "~/.cache/pip",
    attrs: { "aria-label": "Path to grant" },
  });
  const always = h("input", { type: "checkbox" });
  const form = h("form.grant", {}, path, h("label", {}, always, "For every session here"),
    h("button", {}, "Add"));

  form.onsubmit = (event) => {
    event.preventDefault();
    change("grant", { path: path.value, always: always.checked }, () => form.reset());
  };
  return form;
}

/** @returns {Promise<LogEvent[]>} */
async function loadRefusals() {
  const { objects } = await run("log", { flags: { session: state.session, denied: true } });

  return objects.slice(-REFUSALS_SHOWN).reverse();
}

/** @param {LogEvent[]} events */
function drawRefusals(events) {
  if (!events.length) return remark("Nothing has been refused.");
  return makeTable(["Target", "Access", "Why", "When"], events.map((event) => [
    h("code", {}, decode(event.target ?? "", event.target_base64)),
    ...event.event === "deny" ? ["denied request", event.detail] : [event.detail, event.rule],
    ago(event.time),
  ]));
}

export function makeAccess() {
  return h("div.sheet", {},
    h("section.grants", {}, h("h2", {}, "Writable on the host"),
      h("p", {}, "What the session writes under these paths goes straight to the host. "
        + "It cannot be reviewed or undone."),
      makePanel("access", loadGrants, drawGrants), makeGrantForm()),
    h("section.refusals", {}, h("h2", {}, "Recent refusals"),
      makePanel("access", loadRefusals, drawRefusals)));
}
