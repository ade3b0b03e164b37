// Building the page. A string only ever becomes a text node, so no message can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | (() => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Name
 * @param {Name} name
 * @param {Attributes} attributes A function is a listener for the event of that name.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Name]}
 */
export function make(name, attributes = {}, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== false && value !== undefined) element.setAttribute(key, String(value));
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children. If one of them had the focus, its successor by name gets it.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const name = element.contains(focused) && focused?.getAttribute("data-name");
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  for (const other of name ? element.querySelectorAll("button") : []) {
    if (other.dataset.name === name) other.focus();
  }
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id That of a box, a menu or a button.
 * @returns {HTMLInputElement}
 */
export function control(id) {
  return /** @type {HTMLInputElement} */ (part(id));
}

/**
 * @param {string[]} pieces Text, of which every second piece is a term of the query.
 * @returns {Child[]}
 */
export function marked(pieces) {
  return pieces.map((piece, index) => (index % 2 ? make("mark", {}, piece) : piece));
}

/**
 * @param {string} label
 * @param {() => unknown} click
 */
export function quietButton(label, click) {
  return make("button", { type: "button", class: "quiet", "data-name": label, click }, label);
}

/** @param {number} count */
export function number(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text A message of the library, which starts small and has no full stop. */
export function sentence(text) {
  return `${text.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1))}.`;
}

let statusTimer = 0;

/** @param {string} text What has just been done. It shows for a moment, and is read aloud. */
export function announce(text) {
  part("status").textContent = text;
  clearTimeout(statusTimer);
  statusTimer = setTimeout(() => fill(part("status")), 2500);
}
