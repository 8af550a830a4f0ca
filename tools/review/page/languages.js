// Which of Prism's grammars reads a file. tools/review/prism.c lists those that are loaded.

/** Suffixes and whole names, where Prism does not know them as names of the grammar. */
const GRAMMARS = {
  bash: "zsh bashrc bash_profile profile zshrc envrc env",
  c: "h",
  cmake: "cmakelists.txt",
  cpp: "cc cxx hh hpp",
  docker: "containerfile",
  elixir: "ex exs",
  groovy: "gradle jenkinsfile",
  hcl: "tf",
  ini: "cfg conf service gitconfig editorconfig",
  javascript: "cjs mjs",
  json: "jsonc jsonl",
  makefile: "mk gnumakefile",
  markup: "htm vue svelte",
  perl: "pl pm",
  protobuf: "proto",
  python: "pyi bzl meson.build",
  ruby: "gemfile rakefile",
  rust: "rs",
  toml: "cargo.lock",
  typescript: "cts mts",
};

const byName = new Map(Object.entries(GRAMMARS).flatMap(([grammar, names]) => (
  names.split(" ").map((name) => [name, grammar]))));

/**
 * @param {string} path
 * @param {string} text
 */
export function grammarOf(path, text) {
  const name = path.slice(path.lastIndexOf("/") + 1).toLowerCase();
  const suffix = name.slice(name.lastIndexOf(".") + 1);
  const interpreter = /^#!.*\b(bash|sh|python|perl|ruby)/.exec(text.slice(0, 80));

  return interpreter?.[1] ?? byName.get(name) ?? byName.get(suffix) ?? suffix;
}
