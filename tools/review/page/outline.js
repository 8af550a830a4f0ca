// Entries arranged into sections and directories. Nothing here recurses: trees can be very deep.

/** @type {Record<Section, string>} In the order of the page. */
export const SECTION_TITLES = {
  attention: "Risks and conflicts",
  workspace: "Workspace",
  held: "Held back",
  git: "Git",
  disowned: "Ignored by the session’s rules",
  ignored: "Ignored by git",
  outside: "Outside the workspace",
  temp: "Temporary files",
};

/**
 * The names of the branches that lead to an entry. What is folded has one for the whole fold.
 * @param {Entry} entry
 */
function namesOf({ label, path, section, change }) {
  if (section === "attention") return [label];

  const names = label.split("/");
  if (!change.fold) return names[0] ? names : [label];

  const kept = Math.max(names.length - (path.split("/").length - 1 - change.fold.depth), 1);
  return [names.slice(0, kept).join("/"), ...names.slice(kept)];
}

/**
 * @param {Branch} parent
 * @param {string} name
 * @param {Branch["kind"]} kind
 * @param {number} start
 */
function addBranch(parent, name, kind, start) {
  /** @type {Branch} */
  const branch = { id: `${parent.id}/${name}`, name, kind, start, end: start, children: [] };

  parent.children.push(branch);
  return branch;
}

/**
 * Entries come in tree order, so a directory that exists already is its parent's last branch.
 * @param {Branch} section
 * @param {Entry} entry
 * @param {number} place
 */
function addEntry(section, entry, place) {
  const names = namesOf(entry);
  let branch = section;

  names.forEach((name, depth) => {
    const last = branch.children.at(-1);
    const kind = depth === 0 && entry.change.fold ? "fold" : "directory";

    branch.end = place + 1;
    if (depth === names.length - 1) branch = addBranch(branch, name, "file", place);
    else if (last?.name === name && last.kind !== "file") branch = last;
    else branch = addBranch(branch, name, kind, place);
  });
  branch.end = place + 1;
}

/**
 * @param {Entry[]} listed in tree order
 * @returns {Outline}
 */
export function makeOutline(listed) {
  /** @type {Outline} */
  const { entries, sections } = { entries: [], sections: [] };

  for (const [id, name] of Object.entries(SECTION_TITLES)) {
    /** @type {Branch} */
    const section = { id, name, kind: "section", start: entries.length, end: 0, children: [] };

    for (const entry of listed) {
      if (entry.section === id) addEntry(section, entry, entries.push(entry) - 1);
    }
    if (section.children.length) sections.push(section);
  }
  return { entries, sections };
}

/** @typedef {{branch: Branch, name: string, depth: number}} Line */

/**
 * The lines of the tree. Directories that hold only each other share one.
 * @param {Outline} outline
 * @param {(branch: Branch) => boolean} isOpen
 */
export function flatten(outline, isOpen) {
  /** @type {Line[]} */
  const lines = [];
  const pending = outline.sections.map((branch) => ({ branch, depth: 0 })).reverse();

  for (let next = pending.pop(); next; next = pending.pop()) {
    let { branch } = next;
    let { name } = branch;

    while (branch.kind === "directory" && branch.children.length === 1
      && branch.children[0].kind === "directory") {
      [branch] = branch.children;
      name += `/${branch.name}`;
    }
    lines.push({ branch, name, depth: next.depth });
    for (let i = isOpen(branch) ? branch.children.length : 0; i-- > 0;) {
      pending.push({ branch: branch.children[i], depth: next.depth + 1 });
    }
  }
  return lines;
}
