// The forms that add a grant or an allowed host.
import { attempt } from "api.js";
import { fill, h } from "dom.js";
import { state } from "state.js";
import { decode } from "text.js";
import { badge } from "widgets.js";

const SETTLING_MS = 150;

/** @typedef {(target: string, always: boolean, onSuccess: () => void) => unknown} Add */

/**
 * Spaces around the text come from pasting it. A name that does end in one is given with a slash.
 * @param {HTMLInputElement} input
 * @param {Add} add
 */
function makeForm(input, add) {
  const always = h("input", { type: "checkbox" });
  const form = h("form.grant", {}, input, h("label", {}, always, "For every session here"),
    h("button", {}, "Add"));

  Object.assign(input, { required: true, spellcheck: false, autocomplete: "off" });
  form.onsubmit = (event) => {
    event.preventDefault();
    add(input.value.trim(), always.checked, () => form.reset());
  };
  return form;
}

/** @param {Add} add */
export function makeHostForm(add) {
  return makeForm(h("input.text", {
    placeholder: "example.org, or *.example.org:8443", attrs: { "aria-label": "Host to allow" },
  }), add);
}

/** @param {Check} check */
function describe({ error, resolved, resolved_base64, exists }) {
  if (error) return [error.message];
  return ["This grants ", h("code", {}, decode(resolved, resolved_base64)),
    !exists && badge("not on the host yet", "risk")];
}

/** @param {Add} add */
export function makeGrantForm(add) {
  const input = h("input.text", {
    placeholder: "~/.cache/pip", attrs: { "aria-label": "Path to grant", list: "directories" },
  });
  const offers = h("datalist", { id: "directories" });
  const resolved = h("p.resolved", { attrs: { "aria-live": "polite" } });
  const form = makeForm(input, add);
  let timer = 0;

  async function look() {
    const typed = input.value.trim();
    const flags = { session: state.session, complete: true };
    /** @type {Check | null} */
    const check = await attempt("check", { flags, operands: ["write", typed] })
      .then(({ objects }) => objects[0], () => null);

    if (!check || typed !== input.value.trim()) return;
    fill(resolved, describe(check));

    // A browser offers only what holds the typed text, which may start with "~" or a symlink.
    const directory = typed.slice(0, typed.lastIndexOf("/") + 1);
    fill(offers, check.completions?.map((path) => (
      h("option", { value: `${directory}${path.split("/").at(-2)}/` }))));
  }

  form.onreset = () => fill(resolved);
  input.oninput = () => {
    clearTimeout(timer);
    fill(resolved);
    if (input.value.trim()) timer = setTimeout(look, SETTLING_MS);
  };
  return h("div", {}, form, offers, resolved);
}
