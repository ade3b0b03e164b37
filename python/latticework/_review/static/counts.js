// The counts by tag, folder, sender and month. A click on one narrows the query.

import { counted, fill, make, number, part, quietButton } from "./dom.js";

/** @import {Count, Counts} from "./requests.js" */
/** @typedef {(term: string) => unknown} Narrow */

const SHORT_LIST = 8;
/** @type {Set<string>} */
const lengthened = new Set();

/**
 * @param {Count} one
 * @param {Narrow} narrow
 * @param {number} key The digit that switches it, or 0.
 */
function countButton({ label, count, term }, narrow, key = 0) {
  return make(
    "button",
    { type: "button", class: "count", title: label, "data-name": term, click: () => narrow(term) },
    key > 0 && make("kbd", {}, String(key)),
    make(
      "span",
      { class: term.startsWith("folder:") ? "cut path" : "cut" },
      make("bdi", {}, label),
    ),
    make("span", { class: "faint" }, number(count)),
  );
}

/**
 * @param {Counts} counts
 * @param {Narrow} narrow
 */
function showLists(counts, narrow) {
  const partial = counts.complete ? "" : " (partial)";
  /** @type {(title: string, values: Count[]) => (HTMLElement | false)[]} */
  const list = (title, values) => {
    const shown = lengthened.has(title) ? values : values.slice(0, SHORT_LIST);
    const lengthen = () => {
      if (!lengthened.delete(title)) lengthened.add(title);
      showLists(counts, narrow);
    };
    const more = quietButton(lengthened.has(title) ? "Fewer" : "More", lengthen);
    more.dataset.name = title;
    return [
      values.length > 0 && make("h3", {}, title + partial),
      ...shown.map((one) => countButton(one, narrow)),
      values.length > SHORT_LIST && more,
    ];
  };
  const untagged = { label: "No tag yet", count: counts.hits - counts.tagged, term: "-tag:*" };
  const unread = { label: "With unread files", count: counts.unread, term: "has:unread" };
  /** @type {(label: string, count: number) => HTMLElement} */
  const plain = (label, count) =>
    make(
      "div",
      { class: "count" },
      make("span", { class: "cut" }, label),
      make("span", { class: "faint" }, number(count)),
    );
  fill(
    part("counts"),
    make("h3", {}, "Tags"),
    ...counts.tags.map((tag, index) => countButton(tag, narrow, index < 9 ? index + 1 : 0)),
    counts.tags.length ? countButton(untagged, narrow) : make("p", {}, "Press t on a message."),
    make("h3", {}, "Not searched in full"),
    counts.unread ? countButton(unread, narrow) : plain(unread.label, 0),
    plain(`Locked${partial}`, counts.locked),
    counts.damaged > 0 && plain("Damaged", counts.damaged),
    ...list("Folders", counts.folders),
    ...list("Senders", counts.senders),
  );
}

/**
 * The chart is one stop for the Tab key, and the arrow keys move inside it.
 * @param {Counts} counts
 * @param {Narrow} narrow
 */
function showChart({ months, complete }, narrow) {
  if (!months.length) return fill(part("chart"));
  const most = Math.max(...months.map((month) => month.count));
  const caption = make("span", {}, `up to ${number(most)}${complete ? "" : " (partial)"}`);
  const bars = months.map(({ label, count, term }, index) => {
    if (!count) return make("span");
    const [bar, title] = [make("i"), `${label}: ${counted(count, "hit")}`];
    const focus = () => fill(caption, title);
    bar.style.height = `${(100 * count) / most}%`;
    const names = { "aria-label": title, "data-name": term, tabindex: index ? "-1" : "0" };
    return make(
      "button",
      { type: "button", ...names, focus, pointerenter: focus, click: () => narrow(term) },
      bar,
    );
  });
  const chart = make(
    "div",
    { class: "bars", role: "toolbar", "aria-label": "Hits by month" },
    ...bars,
  );
  chart.addEventListener("keydown", ({ key, target }) => {
    const buttons = [...chart.querySelectorAll("button")];
    const step = Number(key === "ArrowRight") - Number(key === "ArrowLeft");
    buttons[buttons.indexOf(/** @type {HTMLButtonElement} */ (target)) + step]?.focus();
  });
  const [first, last] = [months[0], months[months.length - 1]].map((x) =>
    make("span", {}, x.label),
  );
  fill(part("chart"), chart, make("div", { class: "line axis" }, first, caption, last));
}

/**
 * @param {Counts} counts
 * @param {Narrow} narrow
 */
export function showCounts(counts, narrow) {
  const { hits, tagged } = counts;
  fill(part("total"), (counts.isExact ? "" : "At least ") + counted(hits, "hit"));
  const text = counts.complete
    ? `${number(tagged)} of ${number(hits)} tagged`
    : `Counts are partial, and the order is by id: ${number(counts.counted)} hits read so far`;
  const done = { max: String(hits), value: String(counts.complete ? tagged : counts.counted) };
  const bar = make("progress", { ...done, "aria-label": text });
  fill(part("progress"), ...(hits || !counts.complete ? [text, bar] : []));
  showLists(counts, narrow);
  showChart(counts, narrow);
}
