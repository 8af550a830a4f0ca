// Talking to the server: see tools/review/site.h.

/** A command's refusal, or a failure to reach it. */
export class Failure extends Error {
  /** @param {Problem} problem */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** @returns {never} */
function unreachable() {
  const hint = "run 'scratchfs review' again";

  throw new Failure({ code: "unreachable", message: "the server has ended", hint });
}

/**
 * @param {string} route
 * @param {string} secret
 * @param {string} [body]
 */
async function post(route, secret, body) {
  const headers = { Authorization: `Bearer ${secret}` };
  const response = await fetch(route, { method: "POST", headers, body }).catch(unreachable);

  if (response.status === 403) {
    const hint = "open the latest link in the terminal, or run 'scratchfs review' again";
    throw new Failure({ code: "forbidden", message: "a link works only once", hint });
  }

  const text = await response.text().catch(unreachable);
  if (!response.ok) throw new Failure({ code: "failed", message: text, hint: null });
  return text;
}

/** Spends the link's ticket, unless this tab has the token already. The tab alone keeps that. */
export async function enter() {
  const ticket = location.hash.slice(1);

  history.replaceState(null, "", location.pathname);
  if (sessionStorage.getItem("token") && !ticket) return;
  try {
    const { token, session } = JSON.parse(await post("enter", ticket));

    sessionStorage.setItem("token", token);
    sessionStorage.setItem("session", session);
  } catch (error) {
    if (!sessionStorage.getItem("token")) throw error;
  }
}

/**
 * For a command that failed without saying why in its JSON.
 * @param {string} command
 * @param {number} status
 * @param {string[]} warnings
 */
function ending(command, status, warnings) {
  const message = `${command} ended with status ${status}`;

  return { code: "failed", message, hint: warnings.join(" ") };
}

/**
 * Gives the objects that a command printed, which may tell of an error, and its warnings.
 * @param {string} command
 * @param {Call} call
 * @returns {Promise<{objects: any[], warnings: string[], status: number}>}
 */
export async function attempt(command, { flags = {}, operands = [], input }) {
  const given = Object.fromEntries(Object.entries(flags).filter(([, value]) => value));
  const named = operands.map((one) => (typeof one === "string" ? { path: one } : one));
  const body = JSON.stringify({ command, flags: given, operands: named, input });
  const text = await post("call", sessionStorage.getItem("token") ?? "", body);
  const objects = text.split("\n").filter(Boolean).map((line) => JSON.parse(line));
  /** @type {{status: number, messages: string}} */
  const { status, messages } = objects.pop();
  const warnings = messages.split("\n").filter(Boolean);

  if (status !== 0 && objects.length === 0) throw new Failure(ending(command, status, warnings));
  return { objects, warnings, status };
}

/**
 * As attempt(), but an error is thrown.
 * @param {string} command
 * @param {Call} [call]
 */
export async function run(command, call = {}) {
  const { objects, warnings, status } = await attempt(command, call);

  if (status !== 0) throw new Failure(objects.at(-1).error ?? ending(command, status, warnings));
  return { report: objects[0], objects, warnings };
}
