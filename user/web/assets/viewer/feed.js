// Where the profile and its source files come from: the page itself, or the server that sent it.

import { decode } from "viewer/decode.js";

/** @import { Profile } from "viewer/decode.js" */

const SHORTEST_PAUSE = 1000;
/** An update of a huge profile is followed by a pause this many times as long. */
const PAUSE_FACTOR = 4;

/** @param {string} base64 */
function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Blob([bytes]);
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {string} path */
async function ask(path) {
  // Or the browser would queue this behind another tab's request for the same.
  const response = await fetch(path, { cache: "no-store" });
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

export class Feed {
  /** @type {Profile | null} What is shown. */
  profile = null;
  isPaused = false;
  /** False while the server does not answer, and once it has stopped. */
  isConnected = true;
  /** Why there is no profile. */
  failure = "";

  #embedded = document.getElementById("profile")?.textContent;
  /** @type {Profile | null} What would be shown without a pause. */
  #newest = null;
  /** Whether that is the last, with every text that there is. */
  #isComplete = false;
  /** @type {Map<string, string | null | undefined>} */
  #sources = new Map();
  /** @type {Set<string>} Paths that the server could not be asked for. */
  #unanswered = new Set();
  #version = "";
  #pointerDown = false;

  /** @param {() => void} changed */
  constructor(changed) {
    this.changed = changed;
    // An update between press and release would replace what is being clicked.
    for (const name of /** @type {const} */ (["pointerdown", "pointerup", "pointermove"])) {
      addEventListener(name, (event) => (this.#pointerDown = event.buttons !== 0));
    }
  }

  async start() {
    if (this.#embedded === undefined) return Promise.all([this.#follow(), this.#awaitLast()]);
    try {
      this.#take(await decode(unpack(this.#embedded)), true);
    } catch {
      this.failure = "This file is damaged, perhaps cut short on its way here. Get a fresh copy.";
    }
    return this.changed();
  }

  get canTogglePause() {
    return this.isPaused || (this.isConnected && this.profile?.info.status === "live");
  }

  togglePause() {
    if (!this.canTogglePause) return;
    this.isPaused = !this.isPaused;
    this.profile = this.#newest;
    this.changed();
  }

  /**
   * The file's text; null if there is none; undefined while it is on its way.
   * @param {string} path
   */
  source(path) {
    if (this.#sources.has(path)) return this.#sources.get(path);
    if (this.#isComplete || !path) return null;
    this.#sources.set(path, undefined);
    this.#fetchSource(path);
    return undefined;
  }

  /** @param {string} path */
  wasCutOff(path) {
    return this.#unanswered.has(path);
  }

  /** @param {string} path */
  async #fetchSource(path) {
    const text = await ask(`source?file=${encodeURIComponent(path)}`)
      .then((response) => (response.status === 200 ? response.text() : null))
      .catch(() => undefined);
    if (this.#sources.get(path) !== undefined) return;
    if (text === undefined) this.#unanswered.add(path);
    this.#sources.set(path, text ?? null);
    this.changed();
  }

  /**
   * @param {Profile} profile
   * @param {boolean} isComplete
   */
  #take(profile, isComplete) {
    // A file that one process could not give, the next may.
    const listed = new Map(profile.info.sources);
    for (const [path] of this.#newest?.info.sources ?? []) {
      if (!listed.has(path)) this.#sources.delete(path);
    }
    for (const [path, text] of listed) {
      this.#sources.set(path, text);
      this.#unanswered.delete(path);
    }
    this.#newest = profile;
    this.#isComplete = isComplete;
    if (!this.isPaused) this.profile = profile;
  }

  /** Asks for each new version, and for a sign of life while there has been none. */
  async #follow() {
    while (!this.#isComplete) {
      const began = performance.now();
      const idle = this.isPaused || this.#pointerDown || document.hidden;
      const wantsMore = !this.#newest || (this.#newest.info.status === "live" && !idle);
      if (wantsMore || (!this.isConnected && !document.hidden)) await this.#update();
      await pause(Math.max(SHORTEST_PAUSE, PAUSE_FACTOR * (performance.now() - began)));
    }
  }

  /** The server holds this request until it stops, and from time to time wants a new one. */
  async #awaitLast() {
    while (!this.#isComplete) {
      const rested = pause(SHORTEST_PAUSE);
      try {
        const response = await ask("last");
        if (response.status === 200) {
          this.#take(await decode(await response.blob()), true);
          this.isConnected = false;
          this.changed();
        }
      } catch {
        // It may only have closed this connection.
        if (this.isConnected) await this.#update();
      }
      await rested;
    }
  }

  async #update() {
    try {
      const response = await ask(`profile?have=${this.#version}`);
      const version = response.headers.get("Profile-Version") ?? "";
      const profile = response.status === 200 && (await decode(await response.blob()));
      if (this.#isComplete) return;
      if (profile && Number(version) > Number(this.#version)) {
        this.#take(profile, false);
        this.#version = version;
      }
      this.isConnected = true;
      for (const path of this.#unanswered) this.#sources.delete(path);
      this.#unanswered.clear();
    } catch {
      this.isConnected = false;
      this.failure =
        "pybpf does not answer. If it was restarted, open the new URL that it printed.";
    }
    this.changed();
  }
}
