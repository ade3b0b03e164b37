// One page of the list of hits.

import { control, counted, fill, make, marked, number, part } from "./dom.js";

/** @import {Page, Row} from "./requests.js" */

/**
 * @param {Row} row
 * @param {string} fold
 */
export function foldedText({ ids }, fold) {
  return `${number(ids.length)} ${fold === "threads" ? "in the thread" : "copies"}`;
}

/**
 * @param {Row} row
 * @param {string} fold
 * @param {(id: number) => unknown} open
 */
function rowElement(row, fold, open) {
  const subject = row.subject?.join("") ? marked(row.subject) : ["(no subject)"];
  return make(
    "div",
    { class: "row", role: "option", id: `row-${row.id}`, click: () => open(row.id) },
    make(
      "div",
      { class: "line" },
      make("strong", { class: "cut" }, row.problem ?? (row.sender || `Message ${row.id}`)),
      make("time", {}, row.date?.slice(0, 10)),
    ),
    !row.problem && make("div", { class: "cut" }, ...subject),
    make("div", { class: "snippet" }, ...marked(row.snippet)),
    make(
      "div",
      { class: "chips" },
      ...row.tags.map((tag) => make("span", { class: "chip" }, tag)),
      row.notes > 0 && make("span", { class: "chip plain" }, counted(row.notes, "note")),
      row.ids.length > 1 && make("span", { class: "chip plain" }, foldedText(row, fold)),
    ),
  );
}

/** @param {Row | undefined} row */
export function showChosen(row) {
  const list = part("rows");
  for (const element of list.children) {
    element.setAttribute("aria-selected", String(element.id === `row-${row?.id}`));
  }
  list.setAttribute("aria-activedescendant", row ? `row-${row.id}` : "");
  if (row) part(`row-${row.id}`).scrollIntoView({ block: "nearest" });
}

/**
 * @param {Page} page
 * @param {(id: number) => unknown} open
 */
export function showPage({ rows, start, total, fold, isArranged }, open) {
  fill(part("rows"), ...rows.map((row) => rowElement(row, fold, open)));
  const end = start + rows.length;
  fill(part("extent"), `${number(start + 1)}–${number(end)} of ${number(total)}`);
  control("earlier").disabled = start === 0;
  control("later").disabled = end >= total;
  part("rows").hidden = part("pages").hidden = total === 0;
  part("empty").hidden = total > 0;
  const advice = "A word finds only itself. Try ~word for its other forms, or wor* for its start.";
  const texts = isArranged
    ? ["No hits", advice]
    : ["Still looking", "Each candidate is being read."];
  fill(part("empty"), make("h2", {}, texts[0]), texts[1]);
}
