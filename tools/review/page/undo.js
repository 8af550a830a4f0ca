// Taking the last commit back.
import { attempt, Failure } from "api.js";
import { exclusively } from "busy.js";
import { Dialog } from "dialog.js";
import { h } from "dom.js";
import { labelOf } from "entries.js";
import { ago, count } from "format.js";
import { refresh } from "session.js";
import { shownFlags, state } from "state.js";
import { decode } from "text.js";
import { say } from "toast.js";

const NAMED_MAX = 5;

export const undo = exclusively(async () => {
  const { listing } = state;
  const flags = shownFlags();

  if (!listing?.committed) return;

  const dialog = new Dialog("Undo").show("Undo the last commit",
    h("p", {}, `It was made ${ago(listing.committed)}. The host gets its earlier files back, `
      + "and the changes return to the session."));
  if (!await dialog.allow(true).answer) return;

  const { objects: [report], warnings } = await attempt("undo", { flags });
  if (report.error) {
    /** @type {Named[]} */
    const edited = report.conflicts?.slice(0, NAMED_MAX) ?? [];
    const names = edited.map((one) => labelOf(listing, decode(one.path, one.path_base64)));

    throw new Failure(names.length
      ? { ...report.error, hint: `edited since: ${names.join(", ")}` } : report.error);
  }
  await refresh();
  const whither = report.snapshot
    ? `. Those that no longer fit the session are in the snapshot ${report.snapshot}`
    : " and back into the session";
  say(`Took ${count(report.undone, "change")} off the host${whither}.`, warnings);
});
