// What the user has put in, kept for each session across a reload or a visit to another one.
import { state } from "state.js";

/** @type {Map<string, () => unknown>} */
const sources = new Map();

/**
 * @template Value
 * @param {string} name
 * @param {() => Value} get
 * @returns {() => Value | null} takes out what was kept for the session that is now shown
 */
export function keep(name, get) {
  sources.set(name, get);
  return () => {
    const key = `${name} ${state.session}`;
    const value = JSON.parse(sessionStorage.getItem(key) ?? "null");

    sessionStorage.removeItem(key);
    return value;
  };
}

/** False if the tab has no room for all of it. With no listing, nothing has been taken out. */
export function saveKept() {
  try {
    for (const [name, get] of state.listing ? sources : []) {
      sessionStorage.setItem(`${name} ${state.session}`, JSON.stringify(get()));
    }
    return true;
  } catch (error) {
    if (!(error instanceof DOMException)) throw error;
    return false;
  }
}
