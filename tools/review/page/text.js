// Untrusted bytes as text in which nothing is hidden. The escapes are those of the command line.

/** What cannot be seen or reorders a line, but for the selector that gives an emoji its colours. */
const UNSAFE = new RegExp("((?!\\t|(?<=\\p{Extended_Pictographic})\\ufe0f)"
  + "[\\p{Cc}\\p{Cf}\\p{Cs}\\p{Zl}\\p{Zp}\\p{Default_Ignorable_Code_Point}])", "u");

const UTF8_OR_STRAY = new RegExp("([\\xc2-\\xdf]T|\\xe0[\\xa0-\\xbf]T|[\\xe1-\\xec\\xee\\xef]TT"
  .concat("|\\xed[\\x80-\\x9f]T|\\xf0[\\x90-\\xbf]TT|[\\xf1-\\xf3]TTT|\\xf4[\\x80-\\x8f]TT)")
  .replaceAll("T", "[\\x80-\\xbf]") + "|[\\x80-\\xff]", "g");

/** A byte that is not UTF-8 is kept as this plus its value, which no real character is. */
const STRAY_BASE = 0xdc00;

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * A field of a command's JSON, from its bytes if it has those too.
 * @param {string} text
 * @param {string} [base64]
 */
export function decode(text, base64) {
  if (base64 === undefined) return text;
  return atob(base64).replace(UTF8_OR_STRAY, (stray, /** @type {string} */ valid) => (valid
    ? utf8.decode(Uint8Array.from(valid, (byte) => byte.charCodeAt(0)))
    : String.fromCharCode(STRAY_BASE + stray.charCodeAt(0))));
}

/** @param {string} character */
function escapeOf(character) {
  const code = character.codePointAt(0) ?? 0;

  if (character === "\n") return "\\n";
  if (character === "\r") return "\\r";
  if (code < 0x80 || code >> 8 === STRAY_BASE >> 8) {
    return `\\x${(code & 0xff).toString(16).padStart(2, "0")}`;
  }
  return code > 0xffff
    ? `\\U${code.toString(16).padStart(8, "0")}`
    : `\\u${code.toString(16).padStart(4, "0")}`;
}

/**
 * Safe text at the even places, and escapes at the odd ones.
 * @param {string} text
 */
export function splitUnsafe(text) {
  return text.split(UNSAFE).map((part, place) => (place % 2 ? escapeOf(part) : part));
}
