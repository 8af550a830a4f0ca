// One action at a time: the second click of two would act on what the first has changed.
import { reporting } from "toast.js";

/**
 * @template {unknown[]} Arguments
 * @param {(...args: Arguments) => Promise<unknown>} action
 * @returns {(...args: Arguments) => Promise<void>}
 */
export function exclusively(action) {
  return async (...args) => {
    if (document.body.classList.contains("busy")) return;
    document.body.classList.add("busy");
    try {
      await reporting(() => action(...args));
    } finally {
      document.body.classList.remove("busy");
    }
  };
}
