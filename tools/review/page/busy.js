// One action at a time: the second click of two would act on what the first has changed.
import { reporting } from "toast.js";

/** Where a click makes something else take the place of what was clicked. */
const SHIFTING = ".banner, .list, .toast, dialog footer";

// An action can be over between the two halves of a double click.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest(SHIFTING)) {
    event.stopPropagation();
  }
}, { capture: true });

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
