// Fetching what changes hold. A call reads the session's whole list, so it asks for many at once.
import { Failure, run } from "api.js";
import { keyOf, nameOf, pathKeyOf } from "entries.js";

const BATCH_BYTES_MAX = 4 << 20;

/**
 * @typedef {object} Wish
 * @property {Entry} entry
 * @property {(contents: Contents) => void} resolve
 * @property {(error: unknown) => void} reject
 */

export class ContentLoader {
  /** @type {Wish[]} */
  #wishes = [];
  #fetching = false;
  #flags;

  /** @param {Flags} flags those of `diff` that say what is compared */
  constructor(flags) {
    this.#flags = { ...flags, select: "-", contents: true };
  }

  /**
   * @param {Entry} entry
   * @returns {Promise<Contents>}
   */
  fetch(entry) {
    if (!this.#fetching) queueMicrotask(() => this.#fetchAll());
    this.#fetching = true;
    return new Promise((resolve, reject) => { this.#wishes.push({ entry, resolve, reject }); });
  }

  /** What has not been asked for yet never will be. */
  abandon() {
    this.#wishes = [];
  }

  async #fetchAll() {
    while (this.#wishes.length) {
      let bytes = 0;
      const over = this.#wishes.findIndex(({ entry }) => {
        bytes += entry.change.bytes ?? 0;
        return bytes > BATCH_BYTES_MAX;
      });

      await this.#fetchBatch(this.#wishes.splice(0, over < 0 ? Infinity : over || 1));
    }
    this.#fetching = false;
  }

  /**
   * One file that has moved on fails its whole batch. Halving finds it, and spares the others.
   * @param {Wish[]} batch
   * @returns {Promise<void>}
   */
  async #fetchBatch(batch) {
    const input = { changes: batch.map(({ entry }) => nameOf(entry.change)) };

    try {
      /** @type {Contents[]} */
      const files = (await run("diff", { flags: this.#flags, input })).report.files;

      for (const { entry, resolve, reject } of batch) {
        const contents = files.find((file) => keyOf(file) === entry.key)
          ?? files.find((file) => pathKeyOf(file) === pathKeyOf(entry.change));

        if (contents) resolve(contents);
        else reject(new Failure({ code: "unreviewed", message: "it is gone", hint: null }));
      }
    } catch (error) {
      if (batch.length > 1 && error instanceof Failure && error.code === "unreviewed") {
        await this.#fetchBatch(batch.slice(0, batch.length >> 1));
        await this.#fetchBatch(batch.slice(batch.length >> 1));
      } else {
        batch.forEach(({ reject }) => reject(error));
      }
    }
  }
}
