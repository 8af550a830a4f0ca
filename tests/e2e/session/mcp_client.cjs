// Calls each tool through the official client, and prints the tools' names and the results.
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const [command, mode] = process.argv.slice(2);
const calls = {
  write_file: { path: "f", content: "one\n" },
  run: { command: "echo two >>f" },
  read_file: { path: "f" },
  status: {},
  diff: {},
  steps: {},
  snapshot: { name: "mine" },
  fork: { name: "other" },
  restore: { snapshot: "step-1" },
};

async function main() {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport({ command, args: ["mcp", "-s", "s"] }));

  const results = [(await client.listTools()).tools.map((tool) => tool.name)];
  for (const [name, given] of Object.entries(calls))
    results.push(await client.callTool({ name, arguments: given }));
  await client.close();
  console.log(JSON.stringify(results));
}

main();
