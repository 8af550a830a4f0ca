// The cards of the changes, a page at a time, and which of them is the current one.
import { Card } from "card.js";
import { ContentLoader } from "contents.js";
import { fill, h } from "dom.js";
import { isFolded } from "entries.js";
import { count, number } from "format.js";
import { writesToHost } from "notices.js";
import { announce, on, report, shownFlags, state } from "state.js";
import { button } from "widgets.js";

const PAGE_CARDS = 40;

const pane = h("div.pane", { tabIndex: -1 });

/** @type {Card[]} */
let cards = [];
let loader = new ContentLoader({});

/** While it is set, the current card stays at the top, though those above it load and grow. */
let pinned = false;

export function currentCard() {
  return cards.find((card) => card.entry === state.current);
}

/** @param {Entry | null} entry */
function setCurrent(entry) {
  if (entry !== state.current) currentCard()?.diff?.choose(0);
  state.current = entry;
  for (const card of cards) card.element.classList.toggle("current", card.entry === entry);
  announce("current");
}

/**
 * The project's own changes are read as one run, and each folded section as another.
 * @param {Section} section
 */
function runOf(section) {
  return state.outline.entries.filter((entry) => (isFolded(section)
    ? entry.section === section : !isFolded(entry.section)));
}

/**
 * @param {Entry[]} run
 * @param {number} start
 */
function makePager(run, start) {
  const end = Math.min(start + PAGE_CARDS, run.length);

  return run.length > PAGE_CARDS && h("nav.pager", {},
    start > 0 && button("Previous", () => goTo(run[start - PAGE_CARDS])),
    h("span", {}, `${number(start + 1)} to ${number(end)} of ${number(run.length)}`),
    end < run.length && button("Next", () => goTo(run[end])));
}

/** @param {Entry[]} run */
function makeOtherSections(run) {
  const { entries, sections } = state.outline;
  const others = sections.filter((section) => !run.includes(entries[section.start]));

  return others.length > 0 && h("nav.others", {}, others.map(({ name, start, end }) => (
    button([name, h("span.total", {}, count(end - start, "file"))], () => goTo(entries[start])))));
}

function makeEmptiness() {
  if (!state.listing) return !state.trouble && h("p.empty", {}, "Loading…");
  if (state.outline.entries.length) return h("p.empty", {}, "No source file to show.");
  if (state.entries.length) return h("p.empty", {}, "Nothing matches the filter.");
  return h("p.empty", {}, writesToHost() ? "Nothing is waiting to be committed." : "No changes.");
}

/** @param {Entry | null} entry */
function drawPageOf(entry) {
  const { listing } = state;
  const run = entry ? runOf(entry.section) : [];
  const place = entry ? run.indexOf(entry) : 0;
  const start = place - (place % PAGE_CARDS);

  loader.abandon();
  loader = new ContentLoader(shownFlags());
  cards = listing ? run.slice(start, start + PAGE_CARDS).map((one) => (
    new Card(listing, one, { loader, tickable: !report }))) : [];

  const page = h("div.page", {}, start > 0 && makePager(run, start),
    cards.map((card) => card.element), !entry && makeEmptiness(), makePager(run, start),
    makeOtherSections(run));
  fill(pane, page);
  growth.disconnect();
  growth.observe(page);
  for (const card of [...cards.slice(place - start), ...cards.slice(0, place - start)]) card.open();
}

function keepPinned() {
  if (pinned) currentCard()?.element.scrollIntoView();
}

const growth = new ResizeObserver(keepPinned);

/** @param {Entry} entry */
export function goTo(entry) {
  if (!cards.some((card) => card.entry === entry)) drawPageOf(entry);
  setCurrent(entry);
  pinned = true;
  keepPinned();
  currentCard()?.diff?.choose(0);
  currentCard()?.element.focus({ preventScroll: true });
}

/** @param {1 | -1} step */
export function stepFile(step) {
  const { entries } = state.outline;
  const next = entries[(state.current ? entries.indexOf(state.current) : -1) + step];

  if (next) goTo(next);
}

/** @param {1 | -1} step */
export function stepHunk(step) {
  pinned = false;
  if (!currentCard()?.diff?.step(step)) stepFile(step);
}

/** The card at the top becomes current, unless the one that the user is in can still be seen. */
function followScrolling() {
  const { top, bottom } = pane.getBoundingClientRect();
  const inView = cards.filter(({ element }) => {
    const box = element.getBoundingClientRect();

    return box.bottom > top + 40 && box.top < bottom;
  });
  const card = inView.find(({ element }) => element.contains(document.activeElement)) ?? inView[0];

  if (!pinned && card && card.entry !== state.current) setCurrent(card.entry);
}

/** Stays with the current file, if the new outline still has it. */
function showOutline() {
  const { entries } = state.outline;
  const entry = entries.find((one) => one.key === state.current?.key)
    ?? entries.find((one) => !isFolded(one.section)) ?? null;

  drawPageOf(entry);
  setCurrent(entry);
  pinned = true;
  keepPinned();
}

export function makePane() {
  on(["outline"], showOutline);
  on(["ticks"], () => cards.forEach((card) => card.showTicks()));
  on(["conflicts", "decisions"], () => cards.forEach((card) => card.showDecisions()));
  on(["layout"], () => {
    cards.forEach((card) => card.showLayout());
    pinned = !currentCard()?.diff?.hunk;
    currentCard()?.diff?.reveal();
  });
  for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    pane.addEventListener(type, () => { pinned = false; }, { passive: true });
  }
  pane.onscroll = followScrolling;
  pane.addEventListener("focusin", () => {
    const card = cards.find(({ element }) => element.contains(document.activeElement));

    if (card && card.entry !== state.current) setCurrent(card.entry);
  });
  return pane;
}
