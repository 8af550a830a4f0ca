// The tab with what a session may write and reach, and what it was refused.
import { run } from "api.js";
import { exclusively } from "busy.js";
import { h } from "dom.js";
import { nameOf } from "entries.js";
import { makeGrantForm, makeHostForm } from "grant-form.js";
import { makePanel, makeTable } from "panel.js";
import { makeRefusals } from "refusals.js";
import { takePulse } from "session.js";
import { state } from "state.js";
import { decode } from "text.js";
import { say } from "toast.js";
import { badge, button, remark } from "widgets.js";

const SCOPES = {
  session: "this session", always: "every session here", configured: "as configured",
};

/** Each command's past tense, under which its JSON lists what it did. */
const DONE = { grant: "Granted", revoke: "Revoked", allow: "Allowed", disallow: "Disallowed" };

const change = exclusively(
  /**
   * @param {keyof typeof DONE} command
   * @param {Named | string} target
   * @param {boolean} [always]
   * @param {() => void} [onSuccess]
   */
  async (command, target, always, onSuccess) => {
    const { report, warnings } = await run(command,
      { flags: { session: state.session, always }, operands: [target] });

    onSuccess?.();
    await takePulse();
    say(`${DONE[command]} ${report[DONE[command].toLowerCase()]} for `
      + `${SCOPES[report.always ? "always" : "session"]}.`, warnings);
  });

/** @returns {Promise<{grants: Grant[], hosts: AllowedHost[]}>} */
async function load() {
  return (await run("grants", { flags: { session: state.session } })).report;
}

/**
 * @param {Rule} rule
 * @param {() => unknown} remove
 */
function describeRule({ scope, origin }, remove) {
  return [SCOPES[scope], origin, button("Remove", remove)];
}

/** @param {{grants: Grant[]}} rules */
function drawGrants({ grants }) {
  if (!grants.length) return remark("None: nothing is written to the host through a grant.");
  return makeTable(["Path", "For", "From", ""], grants, (grant) => [
    [h("code", {}, decode(grant.path, grant.path_base64)),
      grant.kind === "inert" && badge("does not reach the host")],
    ...describeRule(grant, () => change("revoke", nameOf(grant))),
  ]);
}

/** @param {{hosts: AllowedHost[]}} rules */
function drawHosts({ hosts }) {
  if (!hosts.length) return remark("None.");
  return makeTable(["Host", "For", "From", ""], hosts, (rule) => [
    h("code", {}, rule.host), ...describeRule(rule, () => change("disallow", rule.host)),
  ]);
}

export function makeAccess() {
  return h("div.sheet", {},
    h("section.grants", {}, h("h2", {}, "Writable on the host"),
      h("p", {}, "What the session writes under these paths goes straight to the host. "
        + "It cannot be reviewed or undone."),
      makePanel("access", "pulse", load, drawGrants),
      makeGrantForm((...args) => change("grant", ...args))),
    h("section.hosts", {}, h("h2", {}, "Allowed hosts"),
      h("p", {}, "The session may connect to these, and send them whatever it can read."),
      makePanel("access", "pulse", load, drawHosts),
      makeHostForm((...args) => change("allow", ...args))),
    makeRefusals());
}
