// Where the reviewer is, and the ways of going somewhere else: searching, paging and opening.

import { showCounts } from "./counts.js";
import { hideProblem, showProblem } from "./dialogs.js";
import { announce, control, counted, fill, make, number, part, quietButton } from "./dom.js";
import { showChosen, showPage } from "./list.js";
import { showBlank, showMessage, showRelated } from "./reader.js";
import { ask, asProblem } from "./requests.js";

/** @import {Counts, Message, Page} from "./requests.js" */

const PAUSE_MS = 20; // Between two steps of counting, so that other requests get their turn.
const THREAD_DELAY_MS = 120; // Someone who passes over a message does not need its thread.

/** The address holds `q`, which is the sealed query, and the rest of `place`. */
export const place = { q: "", sort: "-date", fold: "copies", row: 0, id: 0 };

export const shown = {
  query: "",
  /** @type {Page} */
  page: { rows: [], start: 0, total: 0, size: 1, fold: "none", isArranged: false },
  /** @type {Counts | null} */
  counts: null,
};

export const hooks = {
  /** @type {(event: KeyboardEvent) => void} */
  onKey: () => {},
  onOpened: async () => {},
};

// An answer is dropped if a later request of its kind has been made meanwhile.
const latest = { search: 0, page: 0, message: 0 };
/** @type {{id: number, answer: Promise<Message>} | null} */
let prefetched = null;
/** @type {{key: string, answer: Promise<Page>} | null} */
let pageAhead = null;

/** @param {number} row */
function pageKey(row) {
  return JSON.stringify([latest.search, place.sort, place.fold, row, shown.counts?.tags]);
}

export function currentRow() {
  return shown.page.rows.find((row) => row.ids.includes(place.id));
}

/** @param {"pushState" | "replaceState"} how */
function writeAddress(how = "replaceState") {
  const fields = Object.entries(place).filter(([, value]) => value);
  history[how](
    null,
    "",
    `#${new URLSearchParams(fields.map(([name, value]) => [name, String(value)]))}`,
  );
}

function showPosition() {
  const { rows, start, total } = shown.page;
  const row = currentRow();
  showChosen(row);
  part("steps").hidden = !place.id;
  fill(
    part("position"),
    row ? `${number(start + rows.indexOf(row) + 1)} of ${number(total)}` : "Not in this list",
  );
}

export function drawPage() {
  showPage(shown.page, (id) => open(id, true));
  showPosition();
}

/**
 * @param {number} row
 * @param {number} around A message whose page is wanted instead, if the list has it.
 */
export async function loadPage(row, around = 0) {
  const turn = ++latest.page;
  const isAhead = !around && pageAhead?.key === pageKey(row);
  const page = await ((isAhead && pageAhead?.answer) || ask("rows", { ...place, row, around }));
  pageAhead = null;
  if (turn !== latest.page) return;
  if (page.start !== shown.page.start) part("rows").scrollTop = 0;
  [shown.page, place.row] = [page, page.start];
  drawPage();
  writeAddress();
}

export async function loadCounts(advance = false) {
  const turn = latest.search;
  const counts = await ask("counts", { q: place.q, advance });
  if (turn !== latest.search) return null;
  shown.counts = counts;
  showCounts(counts, narrow);
  control("tag-all").disabled = !(counts.hits && counts.isExact);
  return counts;
}

/** @param {string[]} notices */
async function keepCounting(notices) {
  const turn = latest.search;
  let counts = shown.counts;
  if (counts?.outdated) {
    notices.push(
      `The attachments of ${counted(counts.outdated, "older message")} are not searched until compact --key`,
    );
  }
  fill(part("notices"), ...notices.map((text) => make("p", {}, `${text}.`)));
  while (counts && !shown.page.isArranged && turn === latest.search) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    counts = turn === latest.search ? await loadCounts(true) : null;
    const isShort =
      counts && shown.page.rows.length < Math.min(shown.page.size, counts.hits - place.row);
    if (counts?.complete || isShort) await loadPage(place.row, place.id);
  }
  if (turn !== latest.search) return;
  const { forms } = await ask("forms", { q: place.q });
  for (const [word, others] of turn === latest.search ? Object.entries(forms) : []) {
    const widen = () =>
      search(
        shown.query
          .split(/([\s()]+)/)
          .map((x) => (x.toLowerCase() === word ? `~${x}` : x))
          .join(""),
      );
    part("notices").append(
      make("p", {}, quietButton(`~${word}`, widen), `also finds ${others.slice(0, 4).join(", ")}`),
    );
  }
}

/**
 * @param {string} query
 * @param {typeof place} target
 * @param {"pushState" | "replaceState"} how
 */
async function run(query, target, how) {
  const turn = ++latest.search;
  const panes = /** @type {HTMLElement} */ (document.querySelector("main"));
  control("query").value = query === "*" ? "" : query;
  panes.ariaBusy = "true";
  try {
    const { archive, notices } = await ask("search", { q: target.q });
    if (turn !== latest.search) return;
    hideProblem();
    Object.assign(place, target);
    [shown.query, prefetched] = [query, null];
    [control("sort").value, control("fold").value] = [place.sort, place.fold];
    fill(part("archive"), archive);
    writeAddress(how);
    await Promise.all([loadPage(place.row, place.id), loadCounts()]);
    await open(place.id, place.id > 0);
    keepCounting(notices).catch(showProblem);
  } finally {
    if (turn === latest.search) panes.ariaBusy = null;
    if (!shown.counts) fill(part("total"), "Nothing searched yet");
  }
}

/** @param {string} text */
export async function search(text) {
  const query = text.trim() || "*";
  try {
    const { q } = await ask("seal", { query });
    await run(
      query,
      { ...place, q, row: 0, id: 0 },
      place.q && q !== place.q ? "pushState" : "replaceState",
    );
    document.body.classList.remove("filtering");
    part("filters").ariaExpanded = "false";
    if (shown.page.total) part("rows").focus();
  } catch (error) {
    showProblem(error);
  }
}

/** @param {string} term */
function narrow(term) {
  const query = /\bor\b/i.test(shown.query) ? `(${shown.query})` : shown.query;
  return search(query === "*" ? term : query.endsWith(term) ? query : `${query} ${term}`);
}

export async function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const q = fields.get("q");
  if (!q) return search("*");
  const [sort, fold] = [fields.get("sort") ?? place.sort, fields.get("fold") ?? place.fold];
  const [row, id] = ["row", "id"].map((name) => Number(fields.get(name)) || 0);
  await run((await ask("unseal", { q })).query, { q, sort, fold, row, id }, "replaceState");
}

/** @param {number} id */
function fetchMessage(id) {
  return prefetched?.id === id ? prefetched.answer : ask("message", { q: place.q, id });
}

/** Asks for the next message before it is wanted, and at the end of a page for the next page. */
async function prefetch() {
  const { rows, start, total, isArranged } = shown.page;
  const [row, end] = [currentRow(), start + rows.length];
  let next = row && rows[rows.indexOf(row) + 1];
  if (row && !next && isArranged && end < total) {
    pageAhead = { key: pageKey(end), answer: ask("rows", { ...place, row: end }) };
    next = (await pageAhead.answer).rows[0];
  }
  if (!next || next.problem) return;
  prefetched = { id: next.id, answer: fetchMessage(next.id) };
  await prefetched.answer;
}

/**
 * @param {Message} message
 * @param {number} turn
 */
async function showSurroundings(message, turn) {
  const row = currentRow();
  prefetch().catch(() => {}); // A failure is reported if that message is opened.
  const ids = row?.ids ?? [];
  const lines = ids
    .slice(0, 100)
    .map((id) => ({ id, date: null, sender: `Message ${id}`, subject: "" }));
  showRelated("folded", { lines, total: ids.length }, message.id, open);
  await new Promise((resolve) => setTimeout(resolve, THREAD_DELAY_MS));
  if (turn !== latest.message || !message.isMail) return;
  try {
    const thread = await ask("thread", { id: message.id });
    if (turn === latest.message) showRelated("thread", thread, message.id, open);
  } catch (error) {
    if (turn === latest.message) fill(part("thread"), `No thread. ${asProblem(error).message}`);
  }
}

/**
 * @param {number} id A message, or 0 for none.
 * @param {boolean} isEntered Whether a narrow screen goes from the list to the message.
 */
export async function open(id, isEntered = false) {
  const turn = ++latest.message;
  const hadFocus = part("message").contains(document.activeElement);
  place.id = id;
  writeAddress();
  showPosition();
  if (isEntered || !id) document.body.classList.toggle("reading", id > 0);
  if (!id) {
    const advice = shown.page.total
      ? "Choose one, or press j. The key ? lists the other keys."
      : "";
    return showBlank("No message is open", advice);
  }
  try {
    const message = await fetchMessage(id);
    if (turn !== latest.message) return;
    showMessage(message, place.q, hooks.onKey);
    showSurroundings(message, turn);
  } catch (error) {
    if (turn !== latest.message) return;
    const { message, hint } = asProblem(error);
    showBlank("This message cannot be shown", `${message} ${hint}`, true);
  }
  if (hadFocus) part("message").focus();
  await hooks.onOpened();
}

/** @param {1 | -1} direction */
export async function step(direction) {
  const { rows, start, total } = shown.page;
  const row = currentRow();
  const wanted = start + (row ? rows.indexOf(row) + direction : 0);
  if (wanted < 0 || wanted >= total)
    return announce(wanted < 0 ? "This is the first." : "This is the last.");
  if (wanted < start || wanted >= start + rows.length) await loadPage(wanted);
  const next = shown.page.rows[wanted - shown.page.start];
  if (next) await open(next.id, true);
}
