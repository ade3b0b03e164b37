// What the local process answers, and how it is asked.

import { sentence } from "./dom.js";

/** @typedef {{label: string, count: number, term: string}} Count */
/**
 * @typedef {{complete: boolean, hits: number, isExact: boolean, counted: number, locked: number,
 *   damaged: number, unread: number, outdated: number, tagged: number, folders: Count[],
 *   senders: Count[], months: Count[], tags: (Count & {all: number})[]}} Counts
 */
/**
 * @typedef {{id: number, ids: number[], tags: string[], notes: number, snippet: string[],
 *   problem?: string, date?: string, sender?: string, subject?: string[]}} Row
 */
/**
 * @typedef {{rows: Row[], start: number, total: number, size: number, fold: string,
 *   isArranged: boolean}} Page
 */
/**
 * @typedef {{id: number, subject: string[], people: [string, string[]][], date: string | null,
 *   folder: string, labels: string[], headers: [string, string][], text: string[], isCut: boolean,
 *   isMail: boolean, hasHtml: boolean, hasUnread: boolean, elsewhere: string[] | null,
 *   files: {name: string, size: number}[]}} Message
 */
/** @typedef {{text: string, author: string, time: string, name: string}} Note */
/** @typedef {{tags: string[], notes: Note[], isHeld: boolean}} Marks */
/** @typedef {{id: number, date: string | null, sender: string, subject: string}} Line */
/** @typedef {{count?: number, rows: Record<number, {tags: string[], notes: number}>}} Changed */
/**
 * @typedef {{seal: {q: string}, unseal: {query: string}, rows: Page, counts: Counts, marks: Marks,
 *   search: {archive: string, notices: string[]}, forms: {forms: Record<string, string[]>},
 *   message: Message, thread: {lines: Line[], total: number}, tag: Changed, note: Changed}} Answers
 */

export class Problem extends Error {
  /** @param {{message: string, hint?: string | null, span?: [number, number] | null}} said */
  constructor({ message, hint, span }) {
    super(sentence(message));
    this.hint = hint ? sentence(hint) : "";
    this.span = span;
  }
}

/** @param {unknown} error */
export function asProblem(error) {
  return error instanceof Problem ? error : new Problem({ message: String(error) });
}

/**
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {object} body
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, body) {
  const options = { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`api/${name}`, options).catch(() => null);
  if (!response || response.status === 403) {
    const hint = "start it again, and open the link that it prints. Your tags and notes are saved";
    throw new Problem({ message: "the review's process has stopped", hint });
  }
  if (response.ok) return response.json();
  throw new Problem(await response.json().catch(() => ({ message: "the request failed" })));
}

/**
 * @param {"html" | "file" | "export"} name
 * @param {Record<string, string>} options
 */
export function addressOf(name, options) {
  return `api/${name}?${new URLSearchParams(options)}`;
}
