// A listing's changes as the page names and groups them.
import { decode } from "text.js";

/** @param {Named & {change: ChangeKind}} change A path can have two changes, of different kinds. */
export function keyOf(change) {
  return `${change.change} ${change.path_base64 ?? change.path}`;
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
 * @param {Listing} listing
 * @param {string} path
 */
export function labelOf(listing, path) {
  const workspace = decode(listing.workspace, listing.workspace_base64);

  if (isBeneath(path, workspace)) return path.slice(workspace.length + 1).replace(/^~/, "./~");
  if (path === workspace) return ".";
  if (listing.home && isBeneath(path, listing.home)) return `~${path.slice(listing.home.length)}`;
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
 * @returns {Entry[]}
 */
export function makeEntries(listing) {
  const paths = listing.changes.map((change) => decode(change.path, change.path_base64));

  return listing.changes.map((change, index) => {
    const path = paths[index];
    const urgent = needsAttention(listing, change);

    return {
      change,
      path,
      key: keyOf(change),
      label: labelOf(listing, path),
      section: urgent ? "attention" : change.fold?.kind ?? "workspace",
      container: !urgent && (change.change === "added" || change.change === "deleted")
        && change.type === "directory" && isBeneath(paths[index + 1] ?? "", path),
    };
  });
}

/** @param {Section} section */
export function isFolded(section) {
  return section !== "attention" && section !== "workspace";
}
