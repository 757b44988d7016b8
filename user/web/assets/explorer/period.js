// From the range in the URL to a period that is cut into steps.

import { DAY, HOUR, MINUTE, offsetAt, parseLength, parseMoment, SECOND } from "explorer/times.js";

/** @import { Arrivals } from "explorer/client.js" */
/** @typedef {{since: number, until: number, step: number}} Period In milliseconds. */

const MOST_STEPS = 170;
const STEPS = [
  ...[1, 2, 5, 10, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 28, 364].map((count) => count * DAY),
];
/** Windows run a little over their time. */
const WINDOW_SLACK = 1.02;

/**
 * A window counts in the step where it starts, so a shorter step would look like a gap.
 * @param {number} length
 * @param {number} windowLength
 */
export function stepFor(length, windowLength) {
  const least = Math.max(length / MOST_STEPS, windowLength / WINDOW_SLACK);
  return STEPS.find((step) => step >= least) ?? Math.ceil(least);
}

/**
 * Down to a multiple of `step` on the local clock.
 * @param {number} moment
 * @param {number} step
 */
export function floorTo(moment, step) {
  return moment - ((moment + offsetAt(moment)) % step);
}

/**
 * @param {number} since
 * @param {number} until
 */
export function spellRange(since, until) {
  const spell = (/** @type {number} */ moment) =>
    new Date(Math.max(moment, 2 * DAY)).toISOString().replace(/(:00)?\.000Z/, "Z");
  return `${spell(since)}..${spell(until)}`;
}

/**
 * Throws the reason if the range is none.
 * @param {string} range As in the view.
 * @param {Arrivals} arrivals
 * @param {number} now
 * @param {number} windowLength
 * @returns {Period}
 */
export function periodOf(range, { first, last, since: bound }, now, windowLength) {
  if (range.includes("..")) {
    const [since, until] = range.split("..").map((text) => parseMoment(text, now));
    if (since >= until) throw new Error("The range ends before it starts.");
    // The server counts steps from its own bound.
    const start = bound < until ? Math.max(since, bound) : since;
    return { since: start, until, step: stepFor(until - start, windowLength) };
  }
  const recent = parseLength(range);
  if (range && range !== "all" && !recent) throw new Error(`"${range}" is not a range of time.`);
  const length = recent || Math.min(last - first, range || bound ? Infinity : HOUR);
  const step = stepFor(length, windowLength);
  // On whole steps, so that the bars stay as they are while time goes on.
  const until = floorTo(recent ? now : last, step) + step;
  const since = recent || length === HOUR ? until - length : floorTo(first, step);
  return { since: Math.max(since, bound < until ? bound : 0, 2 * DAY), until, step };
}

/**
 * How much earlier the baseline is; 0 if it is not another time.
 * @param {string} against As in the view.
 * @param {Period} period
 */
export function shiftOf(against, { since, until }) {
  return against === "previous" ? until - since : parseLength(against);
}
