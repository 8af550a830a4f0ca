// What the commands print, and what the modules share.

/** A path that is not UTF-8 has its bytes too. */
interface Named {
  path: string;
  path_base64?: string;
}

type ChangeKind = "added" | "modified" | "deleted" | "renamed" | "type" | "metadata";
type FoldKind = "ignored" | "disowned" | "git" | "outside" | "temp";

/** As in `status --json`. */
interface Change extends Named {
  change: ChangeKind;
  type: string;
  from?: string;
  from_base64?: string;
  in_workspace: boolean;
  conflict_reason?: string;
  held_reason?: string;
  risks: string[];
}

interface ListedChange extends Change {
  notes: string[];
  stamp: string;
  since_shown?: boolean;
  held_description?: string;
  /** `depth` is how many names of the path are those of the fold. */
  fold?: { kind: FoldKind; depth: number };
  /** Of both sides together. Absent if there is no content to compare. */
  bytes?: number;
  additions?: number;
  deletions?: number;
  /** Only in a report. */
  contents?: Contents;
}

interface GitBase {
  state: "follows" | "holds";
  branch: string | null;
  host_commits: number;
  host_lacks_it: boolean;
}

interface Repository extends Named {
  summary: string;
  only_in_commits: Named[];
}

interface GitReport {
  base: GitBase | null;
  repositories: Repository[];
  notes: string[];
  refusal: string | null;
}

/** What paths are named from. */
interface Place {
  workspace: string;
  workspace_base64?: string;
  home: string | null;
}

/** From `status --details`. */
interface Listing extends Place {
  session: string;
  mode: string;
  revision: string;
  committed: string | null;
  changes: ListedChange[];
  git: GitReport;
  risks: Record<string, { description: string; guarded: boolean }>;
}

interface Lines {
  text?: string;
  text_base64?: string;
}

/** With neither `text` nor `unread`, it is binary. `image` is a data: URL. */
interface Side extends Lines {
  type: string;
  mode: number;
  size: number;
  image?: string;
  unread?: string;
}

/** A run of changed lines, which count from 0. */
type Edit = [oldStart: number, oldCount: number, newStart: number, newCount: number];

interface Comparison {
  old?: Lines;
  new?: Lines;
  hunks: Edit[][];
}

/** What the two sides of a comparison are called. */
type Titles = [old: string, now: string];

/** From `diff --stat`. */
interface PatchFile extends Named, Pick<Change, "change" | "type" | "from" | "from_base64"> {
  additions: number;
  deletions: number;
  binary: boolean;
}

/** From `diff --contents`. */
interface Contents extends Named, Comparison {
  change: ChangeKind;
  old?: Side;
  new?: Side;
  splits: boolean;
}

/** From `status --poll`. `count` is there if the changes were compared. */
interface Pulse {
  mark: string;
  running: boolean;
  differs: boolean;
  count?: number;
}

interface Problem {
  code: string;
  message: string;
  hint: string | null;
}

type ConflictPart = "before" | "host" | "session";
type ConflictHunk = Record<ConflictPart, string> & { [Key in `${ConflictPart}_base64`]?: string };

/** The sides are absent if it is about a whole tree, and null where there is nothing. */
interface Conflict extends Named {
  reason: string;
  conflict_stamp: string;
  host_path?: string;
  process?: { pid: number; name: string };
  host?: Side | null;
  session?: Side | null;
  hunks?: ConflictHunk[];
  rest?: string;
  rest_base64?: string;
}

type Decision = "host" | "session" | "both" | { text: string };

/** One decision for each hunk, or null while it is open. A conflict without hunks has one. */
type Resolution = "markers" | (Decision | null)[];

/** A merged or partial change has the last three, with `hunks` from `host` to `result`. */
interface Outcome extends Change {
  outcome: string;
  host?: Side;
  result?: Lines;
  hunks?: Edit[][];
}

/** From `commit`. */
interface Plan {
  changes?: Outcome[];
  conflicts?: Conflict[];
  git?: GitReport;
  error?: Problem;
}

interface HistoryEntry {
  id: string;
  action: string;
  session: string;
  session_id: string;
  time: string;
  label: string | null;
  whole_session: boolean;
  count: number;
  /** The first of them. */
  paths: Named[];
}

/** From `undo` and `revert`. */
interface TakingBack {
  undone?: number;
  paths?: Named[];
  merged?: Named[];
  conflicts?: Named[];
  snapshot?: string;
  entry?: string;
  error?: Problem;
}

/** From `sync`. */
interface Synced {
  session: string;
  commits: number;
  uncommitted: number;
  merged: Named[];
  markers: Named[];
  unmerged: Named[];
  updated?: Named[];
}

interface Step {
  number: number;
  time: string;
  command: string;
  under_way: boolean;
  added: number;
  modified: number;
  deleted: number;
}

interface LoggedFile {
  name: string;
  /** The lines that are in no plain hunk: modes, renames, and all of a merge's diff. */
  notes: string[];
  comparison: Comparison;
}

interface LoggedCommit {
  id: string;
  author: string;
  message: string[];
  files(): LoggedFile[];
}

interface WaitingRequest {
  id: string;
  session: string;
  session_id: string;
  access: string;
  deletes: boolean;
  target: string;
  target_base64?: string;
  command?: string;
}

interface Rule {
  scope: "session" | "always" | "configured";
  origin: string;
}

interface Grant extends Rule, Named {
  kind: string;
}

interface AllowedHost extends Rule {
  host: string;
}

/** From `check --complete`. */
interface Check {
  resolved: string;
  resolved_base64?: string;
  exists: boolean;
  /** Each ends in a slash. */
  completions?: string[];
  error?: Problem;
}

interface Remedy {
  kind: string;
  target?: string;
  target_base64?: string;
  secret: boolean;
  command: string;
}

interface LogEvent {
  time: string;
  event: string;
  target?: string;
  target_base64?: string;
  detail?: string;
  rule?: string;
  remedy?: Remedy | null;
}

interface ListedSession {
  id: string;
  name: string;
  parent: string | null;
  state: string;
  changes: number | null;
  workspace_changes: number | null;
  lines_added?: number;
  lines_removed?: number;
  last_command: string | null;
  last_exit: number | null;
  size: number;
  used: string;
}

/** An item of --select. */
interface Chosen extends Named {
  hunks?: number[];
  resolve?: Resolution | string;
  conflict_stamp?: string;
}

type Flags = Record<string, string | boolean | undefined>;

/** See tools/review/call.h. */
interface Call {
  flags?: Flags;
  operands?: (Named | string)[];
  input?: { changes: Chosen[] };
}

type Tab = "changes" | "steps" | "commits" | "history" | "access" | "sessions";
type Section = "attention" | "workspace" | "held" | FoldKind;

/** A change as the page shows it. */
interface Entry {
  change: ListedChange;
  key: string;
  path: string;
  /** The path for a person: from the workspace, or from "~". */
  label: string;
  section: Section;
  /** A directory that was only made or removed with what it holds. It is not listed. */
  container: boolean;
  /** It is new or different since the user last looked. */
  unseen?: boolean;
}

/** A line of the file tree. It stands for the outline's entries from `start` up to `end`. */
interface Branch {
  id: string;
  name: string;
  kind: "section" | "fold" | "directory" | "file";
  start: number;
  end: number;
  children: Branch[];
}

interface Outline {
  entries: Entry[];
  sections: Branch[];
}

/** A part of a line, and its class. */
type Span = [start: number, end: number, name: string];

type Note = [text: string, className: string];

type Child = Node | string | false | null | undefined;

interface Window {
  trustedTypes?: {
    createPolicy(name: string, rules: { createScriptURL(url: string): string }): {
      createScriptURL(url: string): string;
    };
  };
  Prism: any;
}
