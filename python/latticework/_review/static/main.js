// Joins the controls and the keys to what they do.

import { showDialog, showProblem } from "./dialogs.js";
import { control, part } from "./dom.js";
import { askForExport, askForNote, askForTags, loadMarks, toggle } from "./marking.js";
import { followAddress, hooks, loadPage, place, search, shown, step } from "./review.js";

/** @param {() => unknown} action */
async function attempt(action) {
  try {
    await action();
  } catch (error) {
    showProblem(error);
  }
}

/** @param {boolean} isOpen */
function showFilters(isOpen) {
  document.body.classList.toggle("filtering", isOpen);
  part("filters").ariaExpanded = String(isOpen);
  if (isOpen) part("counts").querySelector("button")?.focus();
}

/** @param {string} id */
function leaveFor(id) {
  document.body.classList.remove("reading");
  showFilters(false);
  part(id).focus();
}

async function enter() {
  if (!place.id) await step(1);
  document.body.classList.toggle("reading", place.id > 0);
  part("message").focus();
}

/** @type {Record<string, [string, () => unknown]>} Each key, its button, and what both do. */
const ACTIONS = {
  j: ["next", () => step(1)],
  k: ["previous", () => step(-1)],
  "]": ["later", () => loadPage(place.row + shown.page.size)],
  "[": ["earlier", () => loadPage(place.row - shown.page.size)],
  t: ["", () => askForTags(false)],
  T: ["tag-all", () => askForTags(true)],
  n: ["", askForNote],
  e: ["export", askForExport],
  "?": ["help", () => showDialog("help")],
  "/": ["", () => leaveFor("query")],
  Escape: ["back", () => leaveFor("rows")],
};

/** @type {Record<string, () => unknown>} */
const IN_THE_LIST = { ArrowDown: () => step(1), ArrowUp: () => step(-1), Enter: enter };

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, ctrlKey, metaKey, altKey } = event;
  const target = /** @type {HTMLElement} */ (event.target);
  const isTyping = key !== "Escape" && target.matches("input, textarea, select");
  const hasModifier = (ctrlKey || metaKey || altKey) && !event.getModifierState("AltGraph");
  if (hasModifier || isTyping || document.querySelector("dialog[open]")) return;
  const tag = /^[1-9]$/.test(key) && shown.counts?.tags[Number(key) - 1]?.label;
  const action = tag
    ? () => toggle(tag)
    : (target.id === "rows" && IN_THE_LIST[key]) || ACTIONS[key]?.[1];
  if (!action) return;
  event.preventDefault();
  attempt(action);
}

Object.assign(hooks, { onKey, onOpened: loadMarks });
document.addEventListener("keydown", onKey);
for (const [id, action] of Object.values(ACTIONS)) {
  if (id) part(id).addEventListener("click", () => attempt(action));
}
part("filters").addEventListener("click", () =>
  showFilters(part("filters").ariaExpanded !== "true"),
);
part("search").addEventListener("submit", (event) => {
  event.preventDefault();
  search(control("query").value);
});
for (const name of /** @type {const} */ (["sort", "fold"])) {
  control(name).addEventListener("change", () => {
    place[name] = control(name).value;
    attempt(() => loadPage(0));
  });
}
addEventListener("popstate", () => attempt(followAddress));
attempt(followAddress);
