// What a reviewer does to messages: tags, notes and export.

import { showDialog, showProblem } from "./dialogs.js";
import { announce, control, counted, fill, make, number, part } from "./dom.js";
import { showMarks } from "./reader.js";
import { addressOf, ask } from "./requests.js";
import { currentRow, drawPage, loadCounts, place, shown } from "./review.js";

/** @import {Changed} from "./requests.js" */

/** Changes are sent in the order of their keys, so that two quick presses switch a tag twice. */
let lastChange = Promise.resolve();

function listed() {
  return shown.page.rows.map((row) => row.ids);
}

export async function loadMarks() {
  const { id } = place;
  if (!id) return;
  const marks = await ask("marks", { id });
  if (id !== place.id || !document.getElementById("marks")) return;
  showMarks(marks, shown.counts?.tags.map((tag) => tag.label) ?? [], {
    toggle,
    tag: () => askForTags(false),
    note: askForNote,
    withdraw: (withdraw) =>
      ask("note", { id, withdraw, shown: listed() }).then(showChange).catch(showProblem),
  });
}

/** @param {Changed} changed */
async function showChange({ rows }) {
  for (const row of shown.page.rows) Object.assign(row, rows[row.id]);
  drawPage();
  await loadCounts();
  await loadMarks();
}

/**
 * @param {number[] | null} ids With null, all the hits.
 * @param {string[]} add
 * @param {string[]} remove
 */
async function changeTags(ids, add, remove) {
  const changed = await ask("tag", { q: place.q, ids, add, remove, shown: listed() });
  const names = [...add.map((tag) => `+${tag}`), ...remove.map((tag) => `−${tag}`)];
  await showChange(changed);
  announce(`${names.join(" ")} on ${counted(changed.count ?? 0, "message")}`);
}

/** @param {string} tag */
export function toggle(tag) {
  const { id } = place;
  const ids = currentRow()?.ids ?? [id];
  const change = async () => {
    const isOn = (await ask("marks", { id })).tags.includes(tag);
    await changeTags(ids, isOn ? [] : [tag], isOn ? [tag] : []);
  };
  if (id) lastChange = lastChange.then(change).catch(showProblem);
}

/** @param {boolean} isForAll */
export function askForTags(isForAll) {
  if (isForAll ? control("tag-all").disabled : !place.id)
    return announce("There is no message to tag.");
  const ids = isForAll ? null : (currentRow()?.ids ?? [place.id]);
  fill(part("tag-title"), `Tag ${counted(ids?.length ?? shown.counts?.hits ?? 0, "message")}`);
  showDialog("tag", () => {
    const words = control("tag-text")
      .value.split(/[\s,]+/)
      .filter(Boolean);
    const add = words.filter((word) => word[0] !== "-").map((word) => word.replace(/^\+/, ""));
    return changeTags(
      ids,
      add,
      words.filter((word) => word[0] === "-").map((word) => word.slice(1)),
    );
  });
}

export function askForNote() {
  const { id } = place;
  if (!id) return announce("Open a message first.");
  const save = () =>
    ask("note", { id, text: control("note-text").value, shown: listed() }).then(showChange);
  showDialog("note", save, String(id));
}

export function askForExport() {
  const { counts, query } = shown;
  if (!counts) return announce("Search first.");
  const tags = counts.tags.filter((tag) => tag.all);
  const queries = [query, ...tags.map((tag) => tag.term)];
  const labels = [
    `The hits of this query (${counts.isExact ? "" : "at least "}${number(counts.hits)})`,
    ...tags.map((tag) => `All tagged ${tag.label} (${number(tag.all)})`),
  ];
  fill(
    part("export-what"),
    ...labels.map((label, n) => make("option", { value: String(n) }, label)),
  );
  showDialog("export", async () => {
    const { q } = await ask("seal", { query: queries[Number(control("export-what").value)] });
    make("a", {
      href: addressOf("export", { q, form: control("export-form").value }),
      download: "",
    }).click();
  });
}
