// The choices of time, of what it is compared with, and of the keys that the table has.

import { reasonOf } from "explorer/client.js";
import { floorTo, shiftOf, spellRange, stepFor } from "explorer/period.js";
import { parseLength, parseMoment, spellLength, spellTyped, spellZone } from "explorer/times.js";
import { changeView, comparedKey, readView } from "explorer/view.js";
import { element, find, part, refill } from "viewer/dom.js";
import { printable } from "viewer/spell.js";

/** @import { Loader } from "explorer/loader.js" */
/** @typedef {[value: string, text: string]} Option */

/** @type {Option[]} */
const RANGES = [
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["all", "All time"],
];
/** @type {Option[]} */
const EARLIER = [
  ["previous", "Against the period before"],
  ["1h", "Against an hour earlier"],
  ["1d", "Against a day earlier"],
  ["7d", "Against a week earlier"],
];

/**
 * A value that is not among the options becomes one.
 * @param {string} id
 * @param {Option[]} options
 * @param {Option} chosen
 */
function fill(id, options, chosen) {
  const select = find(id, HTMLSelectElement);
  const all = options.some(([value]) => value === chosen[0]) ? options : [...options, chosen];
  const option = (/** @type {Option} */ [value, text]) =>
    Object.assign(element("option", "", printable(text)), { value });
  refill(select, all.map(option));
  select.value = chosen[0];
}

/**
 * @param {string} id
 * @param {(value: string) => Parameters<typeof changeView>[0]} change
 */
function onChoice(id, change) {
  const select = find(id, HTMLSelectElement);
  select.onchange = () => changeView(change(select.value));
}

export class Controls {
  since = find("since", HTMLInputElement);
  until = find("until", HTMLInputElement);
  /** Whether they hold something that the user typed and has not entered. */
  #isEdited = false;

  /** @param {Loader} loader */
  constructor(loader) {
    this.loader = loader;
    onChoice("range", (range) => ({ range }));
    onChoice("against", (against) => ({ against, before: "", after: "" }));
    onChoice("before", (before) => ({ before }));
    onChoice("after", (after) => ({ after }));
    onChoice("by", (by) => ({ by, open: [], rows: "" }));
    onChoice("below", (below) => ({ below }));
    for (const input of [this.since, this.until]) {
      input.oninput = () => this.#edit(true, "");
      input.onkeydown = ({ key }) => {
        if (key === "Enter") this.#enter();
        if (key === "Escape") this.forgetTyping();
      };
    }
    part("apply").onclick = () => this.#enter();
  }

  forgetTyping() {
    this.#edit(false, "");
    this.render();
  }

  render() {
    const { period, arrivals } = this.loader;
    const { range } = readView();
    const length = parseLength(range);
    const latest = arrivals?.since ? "Since --since" : "Latest hour recorded";
    const chosen = length ? `Last ${spellLength(length)}` : "Chosen range";
    fill("range", [["", latest], ...RANGES], [range, chosen]);
    if (period && !this.#isEdited) {
      this.since.value = spellTyped(period.since);
      this.until.value = spellTyped(period.until);
    }
    part("zone").textContent = spellZone(period ? [period.since, period.until] : [Date.now()]);
    this.#renderComparison();
    this.#renderKeys();
  }

  /**
   * @param {number} by A part of the range's length.
   * @param {number} factor By which it grows.
   */
  move(by, factor) {
    const { period, windowLength, arrivals, now } = this.loader;
    if (!period || !arrivals) return;
    const wanted = (period.until - period.since) * factor;
    const step = stepFor(wanted, windowLength);
    const length = Math.max(1, Math.round(wanted / step)) * step;
    const middle = (period.since + period.until) / 2 + by * length;
    // The future has nothing to show.
    const end = Math.max(period.until, floorTo(Math.max(now, arrivals.last), step) + step);
    const until = Math.min(
      floorTo(Math.round(middle + (length + (by > 0 ? step : 0)) / 2), step),
      end,
    );
    changeView({ range: spellRange(until - length, until) }, { gesture: by ? "slide" : "" });
  }

  #renderComparison() {
    const { keys, period, shown } = this.loader;
    const view = readView();
    const key = comparedKey(view);
    const isApart = (/** @type {Option} */ [against]) =>
      !period || shiftOf(against, period) >= period.until - period.since;
    const ofKey = (/** @type {string} */ key) =>
      /** @type {Option} */ ([`label:${key}`, `Two values of ${key}`]);
    const earlier = `Against ${spellLength(parseLength(view.against))} earlier`;
    fill(
      "against",
      [["", "No comparison"], ...EARLIER.filter(isApart), ...keys.map(ofKey)],
      key ? ofKey(key) : [view.against, earlier],
    );
    part("against").classList.toggle("active", view.against !== "");
    part("values").hidden = !key;
    const ofValue = (/** @type {string} */ value) =>
      /** @type {Option} */ ([value, value || `(no ${key})`]);
    const choices = (shown?.choices ?? []).map(ofValue);
    fill("after", choices, ofValue(view.after));
    fill("before", choices, ofValue(view.before));
  }

  #renderKeys() {
    const { by, below } = readView();
    const keys = this.loader.keys.map((key) => /** @type {Option} */ ([key, key]));
    fill("by", [["service,app", "service and app"], ...keys], [by, by]);
    const others = keys.filter(([key]) => !by.split(",").includes(key));
    fill("below", [["", "nothing"], ...others], [below, below]);
  }

  /**
   * @param {boolean} isEdited
   * @param {string} complaint
   */
  #edit(isEdited, complaint) {
    this.#isEdited = isEdited;
    part("apply").hidden = !isEdited;
    Object.assign(part("complaint"), { textContent: complaint, hidden: !complaint });
  }

  #enter() {
    try {
      const now = this.loader.now;
      const texts = [this.since.value.trim(), this.until.value.trim() || "now"];
      const [since, until] = texts.map((text) => parseMoment(text, now));
      if (since >= until) throw new Error("The range ends before it starts.");
      const follows = texts[1] === "now" && parseLength(texts[0]);
      this.#edit(false, "");
      changeView({ range: follows ? texts[0] : spellRange(since, until) });
    } catch (error) {
      this.#edit(true, reasonOf(error));
    }
  }
}
