// Saying how an action went.
import { Failure } from "api.js";
import { h } from "dom.js";
import { button } from "widgets.js";

const SHOWN_MS = 30_000;

export const toasts = h("div.toasts", { attrs: { role: "status" } });

/**
 * @param {string} className
 * @param {Child[]} lines
 * @param {Child} [action]
 */
function show(className, lines, action) {
  const close = button("×", () => toast.remove(), "plain");
  /** @type {HTMLElement} */
  const toast = h("div.toast", { className },
    h("div", {}, lines.map((line) => line && h("p", {}, line))), action, close);

  close.setAttribute("aria-label", "Close");
  toasts.querySelector(className === "warning" ? ".warning" : ".toast:not(.warning)")?.remove();
  toasts.append(toast);
  return toast;
}

/**
 * It goes away by itself, unless it has warnings or an action.
 * @param {string} message
 * @param {string[]} warnings
 * @param {Child} [action]
 */
export function say(message, warnings, action) {
  const toast = show("done", [h("b", {}, message), ...warnings], action);

  if (!warnings.length && !action) setTimeout(() => toast.remove(), SHOWN_MS);
}

/**
 * It stays beside the outcome of the action that it came up in.
 * @param {string} message
 * @param {string[]} details
 */
export function warn(message, details) {
  show("warning", [h("b", {}, message), ...details]);
}

/** @param {string} message It stays until the outcome replaces it. */
export function sayWorking(message) {
  show("working", [message]);
}

/** @param {string} text */
export function sentence(text) {
  return `${text[0].toUpperCase()}${text.slice(1)}.`;
}

/** @param {unknown} error Any other than a Failure is a fault in the page, and is thrown on. */
function explain(error) {
  if (!(error instanceof Failure)) throw error;

  const hint = error.code === "unreviewed" ? "refresh, and look at it again" : error.hint;
  return [sentence(error.message), hint ? sentence(hint) : ""];
}

/** @param {unknown} error */
export function describeFailure(error) {
  return explain(error).join(" ").trimEnd();
}

/**
 * Runs what the user asked for, and shows why if it fails.
 * @param {() => Promise<unknown>} action
 */
export async function reporting(action) {
  try {
    await action();
  } catch (error) {
    const [message, hint] = explain(error);

    show("failed", [h("b", {}, message), hint]);
  }
}
