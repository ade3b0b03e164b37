// The reading pane.

import { counted, fill, make, marked, number, part, quietButton } from "./dom.js";
import { addressOf } from "./requests.js";

/** @import {Child} from "./dom.js" */
/** @import {Line, Marks, Message} from "./requests.js" */

/** @type {Set<string>} What the reviewer has opened or switched on. It holds for later messages. */
const choices = new Set();

/** @param {number} bytes */
function size(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {string} date */
function readable(date) {
  return date.replace("T", " ").replace(/(?<=:\d\d)([+-]|Z)/, " $1");
}

/** @param {[string, Child[]][]} entries */
function table(entries) {
  const shown = entries.filter(([, value]) => value.some(Boolean));
  return make(
    "dl",
    {},
    ...shown.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, ...value)]),
  );
}

/**
 * @param {string} name
 * @param {string} title
 * @param {Child} content
 */
function foldout(name, title, content) {
  const element = make("details", { open: choices.has(name) }, make("summary", {}, title), content);
  element.addEventListener("toggle", () =>
    element.open ? choices.add(name) : choices.delete(name),
  );
  return element;
}

/**
 * No script runs in the frame. It shares this page's origin only so that it can be measured.
 * @param {string} address
 * @param {(event: KeyboardEvent) => unknown} onKey
 */
function frame(address, onKey) {
  const element = make("iframe", {
    sandbox: "allow-same-origin",
    title: "The message",
    src: address,
  });
  element.addEventListener("load", () => {
    const inner = element.contentDocument;
    if (!inner) return;
    element.style.height = `${Math.min(inner.body.scrollHeight + 44, 30000)}px`;
    inner.addEventListener("keydown", onKey);
  });
  return element;
}

/**
 * @param {Message} message
 * @param {string} q
 * @param {(event: KeyboardEvent) => unknown} onKey
 */
function body(message, q, onKey) {
  const element = make("div");
  const show = () => {
    const isHtml = message.hasHtml && !choices.has("text");
    const change = () => {
      if (!choices.delete("text")) choices.add("text");
      show();
    };
    const button = quietButton(isHtml ? "Show as text" : "Show as HTML", change);
    button.dataset.name = "form";
    fill(
      element,
      message.hasHtml &&
        make(
          "div",
          { class: "line faint" },
          make("span", {}, isHtml && "Remote pictures and links are off."),
          button,
        ),
      isHtml
        ? frame(addressOf("html", { q, id: String(message.id) }), onKey)
        : make("div", { class: message.isMail ? "body" : "body log" }, ...marked(message.text)),
      !isHtml &&
        message.isCut &&
        make("p", { class: "notice" }, "The text goes on. The original has all of it."),
    );
  };
  show();
  return element;
}

/**
 * @param {Message} message
 * @param {string} q
 * @param {(event: KeyboardEvent) => unknown} onKey
 */
export function showMessage(message, q, onKey) {
  const id = String(message.id);
  const files = message.files.map((file, n) =>
    make(
      "a",
      { class: "file cut", href: addressOf("file", { id, n: String(n) }), download: "" },
      file.name,
      make("span", { class: "faint" }, ` ${size(file.size)}`),
    ),
  );
  const original = make(
    "a",
    { href: addressOf("file", { id }), download: "" },
    "download the original",
  );
  fill(
    part("message"),
    make("h2", {}, ...(message.subject.join("") ? marked(message.subject) : ["(no subject)"])),
    table([
      ...message.people.map(
        ([name, text]) => /** @type {[string, Child[]]} */ ([name, marked(text)]),
      ),
      ["Date", [message.date && readable(message.date)]],
      ["Folder", [message.folder]],
      ["Labels", [message.labels.join(", ")]],
      ["Id", [`${id} · `, original]],
    ]),
    make("div", { id: "marks" }),
    make(
      "div",
      {},
      foldout(
        "headers",
        "All headers",
        table(message.headers.map(([name, text]) => [name, [text]])),
      ),
      make("div", { id: "folded" }),
      make("div", { id: "thread" }),
    ),
    files.length > 0 &&
      make("div", { class: "chips", role: "group", "aria-label": "Attachments" }, ...files),
    message.hasUnread &&
      make(
        "p",
        { class: "notice" },
        "A file of this message could not be read, so no search covers it.",
      ),
    message.elsewhere &&
      make(
        "p",
        { class: "notice" },
        "Found in a file, or further on: ",
        ...marked(message.elsewhere),
      ),
    body(message, q, onKey),
  );
  part("message").scrollTop = 0;
}

/**
 * @param {string} title
 * @param {string} text
 * @param {boolean} takesMarks Whether there is a message, which can be tagged though it is not shown.
 */
export function showBlank(title, text, takesMarks = false) {
  const blank = make("div", { class: "blank" }, make("h2", {}, title), text);
  fill(part("message"), takesMarks && make("div", { id: "marks" }), blank);
}

/**
 * @param {Marks} marks
 * @param {string[]} tags All that the archive has.
 * @param {{toggle: (tag: string) => unknown, tag: () => unknown, note: () => unknown,
 *   withdraw: (name: string) => unknown}} actions
 */
export function showMarks(marks, tags, actions) {
  const offered = [...new Set([...tags.slice(0, 9), ...marks.tags])];
  const buttons = offered.map((tag) => {
    const state = { "aria-pressed": String(marks.tags.includes(tag)), "data-name": `tag ${tag}` };
    return make("button", { type: "button", ...state, click: () => actions.toggle(tag) }, tag);
  });
  const notes = marks.notes.map(({ text, author, time, name }) =>
    make(
      "div",
      { class: "note" },
      make("p", {}, text),
      make(
        "div",
        { class: "line faint" },
        `${author}, ${time.slice(0, 16).replace("T", " ")} UTC`,
        quietButton("Withdraw", () => actions.withdraw(name)),
      ),
    ),
  );
  const held = marks.isHeld && make("span", { class: "chip plain" }, "On hold");
  const adding = [quietButton("+ Tag", actions.tag), quietButton("+ Note", actions.note)];
  fill(part("marks"), make("div", { class: "chips" }, held, ...buttons, ...adding), ...notes);
}

/**
 * Lists the messages of a thread, or those that are folded into one row.
 * @param {"thread" | "folded"} name
 * @param {{lines: Line[], total: number}} found
 * @param {number} current
 * @param {(id: number) => unknown} open
 */
export function showRelated(name, { lines, total }, current, open) {
  const buttons = lines.map(({ id, date, sender, subject }) =>
    make(
      "button",
      { type: "button", class: "count", "aria-current": id === current, click: () => open(id) },
      make("span", { class: "cut" }, sender),
      subject && make("span", { class: "cut" }, subject),
      make("span", { class: "faint" }, date?.slice(0, 10)),
    ),
  );
  const title =
    name === "thread"
      ? `Thread of ${counted(total, "message")}`
      : `Tags go to all ${number(total)} messages of this row`;
  fill(
    part(name),
    total > 1 && foldout(name, title, make("div", { class: "related" }, ...buttons)),
  );
}
