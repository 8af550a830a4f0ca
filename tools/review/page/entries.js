// A listing's changes as the page names and groups them.
import { state } from "state.js";
import { decode } from "text.js";

/** A guess, where only the lines are counted. */
const LINE_BYTES = 40;

/**
 * @param {Named} named
 * @returns {Named} without its other fields
 */
export function nameOf({ path, path_base64 }) {
  return { path, path_base64 };
}

/** @param {Named} named */
export function pathKeyOf(named) {
  return named.path_base64 ?? named.path;
}

/** @param {Named & {change: ChangeKind}} change A path can have two changes, of different kinds. */
export function keyOf(change) {
  return `${change.change} ${pathKeyOf(change)}`;
}

/**
 * @param {string} path
 * @param {string} directory
 */
export function isBeneath(path, directory) {
  return path.startsWith(directory) && path[directory.length] === "/";
}

/**
 * What is in the workspace never starts with "~/" or "/", and so cannot pass for anything else.
 * @param {Named} named
 */
export function labelOf(named) {
  const path = decode(named.path, named.path_base64);
  const { home } = state.place;
  const workspace = decode(state.place.workspace, state.place.workspace_base64);

  if (isBeneath(path, workspace)) return path.slice(workspace.length + 1).replace(/^~/, "./~");
  if (path === workspace) return ".";
  if (home && isBeneath(path, home)) return `~${path.slice(home.length)}`;
  return path;
}

/**
 * An ignored tree conflicts as a whole and is full of scripts, which would bury all the rest.
 * @param {Listing} listing
 * @param {ListedChange} change
 */
function needsAttention(listing, { fold, risks, conflict_reason: conflict }) {
  if (fold?.kind === "ignored") return risks.some((risk) => listing.risks[risk].guarded);
  return risks.length > 0 || conflict !== undefined;
}

/**
 * @param {Listing} listing
 * @param {ListedChange} change
 * @returns {Section}
 */
function sectionOf(listing, change) {
  if (needsAttention(listing, change)) return "attention";
  return change.held_reason ? "held" : change.fold?.kind ?? "workspace";
}

/**
 * @param {Listing} listing
 * @returns {Entry[]}
 */
export function makeEntries(listing) {
  const paths = listing.changes.map((change) => decode(change.path, change.path_base64));

  return listing.changes.map((change, index) => {
    const path = paths[index];
    const section = sectionOf(listing, change);

    return {
      change,
      path,
      key: keyOf(change),
      label: labelOf(change),
      section,
      container: section !== "attention"
        && (change.change === "added" || change.change === "deleted")
        && change.type === "directory" && isBeneath(paths[index + 1] ?? "", path),
    };
  });
}

/**
 * For a file of another diff than the session's own.
 * @param {PatchFile} file
 * @returns {Entry}
 */
export function makeEntry(file) {
  const path = decode(file.path, file.path_base64);
  const label = labelOf(file);
  const lines = file.additions + file.deletions;
  const change = {
    ...file,
    in_workspace: !/^~?\//.test(label),
    risks: [],
    notes: [],
    stamp: "",
    bytes: lines || file.binary ? lines * LINE_BYTES : undefined,
  };

  return { change, path, label, key: keyOf(file), section: "workspace", container: false };
}

/** @param {Section} section */
export function isFolded(section) {
  return section !== "attention" && section !== "workspace" && section !== "held";
}
