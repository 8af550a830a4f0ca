// Fetching what changes hold. A call reads the session's whole list, so it asks for many at once.
import { Failure, run } from "api.js";
import { keyOf } from "entries.js";
import { shownFlags } from "state.js";

const BATCH_BYTES_MAX = 4 << 20;

/**
 * @typedef {object} Wish
 * @property {Entry} entry
 * @property {(contents: Contents) => void} resolve
 * @property {(error: unknown) => void} reject
 */

/** @type {Wish[]} */
let wishes = [];
let fetching = false;

/**
 * One file that has moved on fails its whole batch. Halving finds it, and spares the others.
 * @param {Wish[]} batch
 * @param {Call["flags"]} flags
 * @returns {Promise<void>}
 */
async function fetchBatch(batch, flags) {
  const changes = batch.map(({ entry: { change: { path, path_base64 } } }) => (
    { path, path_base64 }));

  try {
    /** @type {Contents[]} */
    const files = (await run("diff", { flags, input: { changes } })).report.files;

    for (const { entry, resolve, reject } of batch) {
      const contents = files.find((file) => keyOf(file) === entry.key);

      if (contents) resolve(contents);
      else reject(new Failure({ code: "unreviewed", message: "it is gone", hint: null }));
    }
  } catch (error) {
    if (batch.length > 1 && error instanceof Failure && error.code === "unreviewed") {
      await fetchBatch(batch.slice(0, batch.length >> 1), flags);
      await fetchBatch(batch.slice(batch.length >> 1), flags);
    } else {
      batch.forEach(({ reject }) => reject(error));
    }
  }
}

async function fetchAll() {
  while (wishes.length) {
    let bytes = 0;
    const over = wishes.findIndex(({ entry }) => {
      bytes += entry.change.bytes ?? 0;
      return bytes > BATCH_BYTES_MAX;
    });

    await fetchBatch(wishes.splice(0, over < 0 ? wishes.length : over || 1),
      { ...shownFlags(), select: "-", contents: true });
  }
  fetching = false;
}

/**
 * As they were at the revision shown, or not at all.
 * @param {Entry} entry
 * @returns {Promise<Contents>}
 */
export function fetchContents(entry) {
  if (!fetching) queueMicrotask(fetchAll);
  fetching = true;
  return new Promise((resolve, reject) => { wishes.push({ entry, resolve, reject }); });
}

/** What has not been asked for yet never will be. */
export function abandonContents() {
  wishes = [];
}
