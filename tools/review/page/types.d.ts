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
  risks: string[];
}

interface ListedChange extends Change {
  notes: string[];
  stamp: string;
  /** `depth` is how many names of the path are those of the fold. */
  fold?: { kind: FoldKind; depth: number };
  /** Of both sides together. Absent if there is no content to compare. */
  bytes?: number;
  additions?: number;
  deletions?: number;
  /** Only in a report. */
  contents?: Contents;
}

interface GitReport {
  repositories: (Named & { summary: string })[];
  notes: string[];
  refusal: string | null;
}

/** From `status --details`. */
interface Listing {
  session: string;
  workspace: string;
  workspace_base64?: string;
  home: string | null;
  revision: string;
  committed: string | null;
  changes: ListedChange[];
  git: GitReport;
  risks: Record<string, { description: string; guarded: boolean }>;
}

/** With neither `text` nor `unread`, it is binary. `image` is a data: URL. */
interface Side {
  size: number;
  text?: string;
  text_base64?: string;
  image?: string;
  unread?: string;
}

/** A run of changed lines, which count from 0. */
type Edit = [oldStart: number, oldCount: number, newStart: number, newCount: number];

/** From `diff --contents`. */
interface Contents extends Named {
  change: ChangeKind;
  old?: Side;
  new?: Side;
  hunks: Edit[][];
  splits: boolean;
}

/** From `status --poll`. The last two are there only if the revision is not the known one. */
interface Pulse {
  revision: string;
  running: boolean;
  differs?: boolean;
  count?: number;
}

interface Problem {
  code: string;
  message: string;
  hint: string | null;
}

/** From `commit`. */
interface Plan {
  changes?: (Change & { outcome: string })[];
  git?: GitReport;
  error?: Problem;
}

interface WaitingRequest {
  id: string;
  access: string;
  target: string;
  target_base64?: string;
}

interface Grant extends Named {
  kind: string;
  always: boolean;
  origin: string;
}

interface LogEvent {
  time: string;
  event: string;
  target?: string;
  target_base64?: string;
  detail?: string;
  rule?: string;
}

interface ListedSession {
  id: string;
  name: string;
  parent: string | null;
  state: string;
  changes: number | null;
  workspace_changes: number | null;
  size: number;
  used: string;
}

/** See tools/review/call.h. */
interface Call {
  flags?: Record<string, string | boolean | undefined>;
  operand?: string;
  operand_base64?: string;
  input?: { changes: (Named & { hunks?: number[] })[] };
}

type Tab = "changes" | "access" | "sessions";
type Section = "attention" | "workspace" | FoldKind;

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

type Child = Node | string | false | null | undefined;

interface Window {
  trustedTypes?: {
    createPolicy(name: string, rules: { createScriptURL(url: string): string }): {
      createScriptURL(url: string): string;
    };
  };
  Prism: any;
}
