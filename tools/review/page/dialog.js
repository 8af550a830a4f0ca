// A question that must be answered before anything else is done.
import { fill, h } from "dom.js";
import { button } from "widgets.js";

export class Dialog {
  #title = h("h2", { id: "dialog-title" });
  #body = h("div.body");
  #confirm = h("button", { type: "button" });
  #element = h("dialog", { attrs: { "aria-labelledby": "dialog-title" } });

  /**
   * @param {string} [verb] on the button that says yes; with none, it can only be closed
   * @param {string} [className] of that button
   */
  constructor(verb, className = "primary") {
    const cancel = button(verb ? "Cancel" : "Close", () => this.#element.close());

    fill(this.#confirm, verb);
    this.#confirm.className = className;
    this.#confirm.onclick = () => this.#element.close("yes");
    fill(this.#element, this.#title, this.#body, h("footer", {}, cancel, verb && this.#confirm));
    document.body.append(this.#element);
    this.#element.showModal();

    /** @type {Promise<boolean>} */
    this.answer = new Promise((resolve) => {
      this.#element.onclose = () => {
        this.#element.remove();
        resolve(this.#element.returnValue === "yes");
      };
    });
  }

  /**
   * @param {string} title
   * @param {(Child | Child[])[]} children
   */
  show(title, ...children) {
    fill(this.#body, ...children);
    return this.retitle(title);
  }

  /** @param {string} title */
  retitle(title) {
    fill(this.#title, title);
    return this;
  }

  /** @param {boolean} wide */
  widen(wide) {
    this.#element.classList.toggle("wide", wide);
    return this;
  }

  isOpen() {
    return this.#element.open;
  }

  /** @param {Event} event the key that says yes, which must do nothing else */
  confirm(event) {
    event.preventDefault();
    this.#confirm.click();
  }

  /** @param {boolean} allowed whether the user can say yes */
  allow(allowed) {
    this.#confirm.disabled = !allowed;
    if (allowed && !this.#body.contains(document.activeElement)) this.#confirm.focus();
    return this;
  }
}
