// Syntax colours. Hostile text can make a grammar take for ever, so it runs where it can be ended.
import { grammarOf } from "languages.js";

const CHARACTERS_MAX = 1 << 20;
const PATIENCE_MS = 30_000;

const source = document.getElementById("highlighter")?.textContent;
const address = source && trust(URL.createObjectURL(
  new Blob([JSON.parse(source)], { type: "text/javascript" })));

/** @type {Worker | null} */
let worker = null;

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/** @param {string} url */
function trust(url) {
  const policy = window.trustedTypes?.createPolicy("highlighter", { createScriptURL: () => url });

  return policy?.createScriptURL(url) ?? url;
}

/**
 * @param {string} url
 * @param {{text: string, grammar: string}} job
 * @returns {Promise<Span[][]>}
 */
function ask(url, job) {
  const thread = worker ??= new Worker(url);

  return new Promise((resolve) => {
    const timer = setTimeout(giveUp, PATIENCE_MS);

    function giveUp() {
      clearTimeout(timer);
      thread.terminate();
      worker = null;
      resolve([]);
    }

    thread.onerror = giveUp;
    thread.onmessage = ({ data }) => {
      clearTimeout(timer);
      resolve(data);
    };
    thread.postMessage(job);
  });
}

/**
 * The spans of each line; of none, if the text cannot be coloured or is no longer wanted.
 * @param {string} path
 * @param {string} text
 * @param {() => boolean} isWanted
 * @returns {Promise<Span[][]>}
 */
export async function highlight(path, text, isWanted) {
  if (!address || !text || text.length > CHARACTERS_MAX) return [];

  const job = { text, grammar: grammarOf(path, text) };
  const result = queue.then(() => (isWanted() ? ask(address, job) : []));
  queue = result;
  return result;
}
