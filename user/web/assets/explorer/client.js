// Questions to the server, which docs/architecture.md describes. Moments are in milliseconds.

import { printable } from "viewer/spell.js";

/**
 * @typedef {object} Arrivals
 * @property {number} first The start of the oldest window; 0 if there is none.
 * @property {number} last That of the newest.
 * @property {string} mark Changes when a window arrives.
 * @property {number} now
 * @property {number} since The command line's bounds; 0 for none.
 * @property {number} until
 * @property {string[]} where
 * @property {string[]} warnings
 *
 * @typedef {object} Recorded The windows of one step and mode. Lengths are in nanoseconds.
 * @property {number} time
 * @property {string} mode
 * @property {number} windows
 * @property {number} hosts
 * @property {number} recorded The sum of their lengths.
 * @property {number} covered That of the host with the most.
 * @property {number} lost
 *
 * @typedef {object} Sums
 * @property {(string[] | null)[]} groups Their values. Null stands for all others.
 * @property {[time: number, group: number, mode: string, kind: string, ns: number][]} rows
 * @property {Recorded[]} steps
 * @property {string[]} warnings
 *
 * @typedef {object} Listed
 * @property {number} time
 * @property {"death" | "stall" | "deadlock"} kind
 * @property {string} headline
 * @property {number} length
 * @property {Record<string, string>} labels
 * @property {string[]} stack Outermost first.
 *
 * @typedef {{incidents: Listed[], leftOut: number, warnings: string[]}} IncidentList
 * @typedef {{since: number, until: number, where: string[], activity?: string[]}} Selection
 * @typedef {Record<string, string | number | string[] | undefined>} Parameters
 */

const NO_ANSWER = "pybpf does not answer. If it was restarted, open the new URL that it printed.";

/** @param {string} text */
export function printableLines(text) {
  return text.split("\n").map(printable).join("\n");
}

/** @param {Parameters} parameters */
export function spellQuery(parameters) {
  const fields = Object.entries(parameters).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  );
  return String(new URLSearchParams(fields));
}

/**
 * Throws what the user should be told. An abort also ends the query in the server.
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function request(url, signal) {
  const failed = () => Promise.reject(new Error(NO_ANSWER));
  const response = await fetch(url, { cache: "no-store", signal }).catch(failed);
  const body = await response.blob().catch(failed);
  if (response.ok) return body;
  const reason = (await body.text()).trim() || `The server answered ${response.status}.`;
  throw new Error(reason[0].toUpperCase() + reason.slice(1));
}

/**
 * @param {string} url
 * @param {AbortSignal} [signal]
 */
export async function requestJson(url, signal) {
  const answer = JSON.parse(await (await request(url, signal)).text());
  signal?.throwIfAborted();
  return answer;
}

/** @param {unknown} error */
export function reasonOf(error) {
  return printableLines(error instanceof Error ? error.message : String(error));
}

const MOST_REMEMBERED = 24;

/** Remembers recent answers, so that Back and a change of one panel ask for nothing again. */
export class Client {
  /** @type {Map<string, unknown>} By URL, oldest first. */
  #answers = new Map();

  /** For when windows have arrived. */
  forget() {
    this.#answers = new Map();
  }

  /**
   * @param {string} route
   * @param {Parameters} parameters
   * @param {AbortSignal} signal
   */
  async #ask(route, parameters, signal) {
    const url = `${route}?${spellQuery(parameters)}`;
    const answers = this.#answers;
    const answer = answers.get(url) ?? (await requestJson(url, signal));
    answers.delete(url);
    answers.set(url, answer);
    if (answers.size > MOST_REMEMBERED) answers.delete([...answers.keys()][0]);
    signal.throwIfAborted();
    return answer;
  }

  /**
   * @param {Selection & {step?: number, by: string[], limit: number}} query
   * @param {AbortSignal} signal
   * @returns {Promise<Sums>}
   */
  sums(query, signal) {
    return this.#ask("sums", query, signal);
  }

  /**
   * @param {Selection} selection
   * @param {AbortSignal} signal
   * @returns {Promise<{keys: string[]}>}
   */
  labels({ since, until, where }, signal) {
    return this.#ask("labels", { since, until, where }, signal);
  }

  /**
   * @param {Selection} selection
   * @param {AbortSignal} signal
   * @returns {Promise<IncidentList>}
   */
  incidents({ since, until, where }, signal) {
    return this.#ask("incidents", { since, until, where }, signal);
  }
}
