// The highlighter's thread. Prism's own source follows this text, and makes tokens, never markup.

/** @typedef {string | {type: string, alias?: string | string[], content: Token | Token[]}} Token */

self.Prism = { manual: true, disableWorkerMessageHandler: true };

/**
 * @param {Token | Token[]} token
 * @param {string} name
 * @param {{lines: Span[][], column: number}} output
 */
function addSpans(token, name, output) {
  if (Array.isArray(token)) {
    token.forEach((each) => addSpans(each, name, output));
  } else if (typeof token !== "string") {
    const names = [token.type, token.alias ?? []].flat();

    addSpans(token.content, names.map((each) => `t-${each}`).join(" "), output);
  } else {
    token.split("\n").forEach((piece, index) => {
      if (index > 0) output.lines.push([]);

      const start = index > 0 ? 0 : output.column;
      output.column = start + piece.length;
      if (name && piece) output.lines[output.lines.length - 1].push([start, output.column, name]);
    });
  }
}

self.onmessage = (/** @type {MessageEvent<{text: string, grammar: string}>} */ { data }) => {
  const { languages } = self.Prism;
  const grammar = Object.hasOwn(languages, data.grammar) && languages[data.grammar];
  const output = { lines: [[]], column: 0 };

  if (typeof grammar === "object") addSpans(self.Prism.tokenize(data.text, grammar), "", output);
  self.postMessage(output.lines);
};
