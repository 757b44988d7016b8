// Suspended asyncio tasks. Each counts like a thread, so their time over the time that went by is
// how many of them there were.

import { lengthOf } from "viewer/selection.js";
import { spellCount } from "viewer/spell.js";

/** @import { Profile, Slice } from "viewer/decode.js" */
/** @import { Func } from "viewer/functions.js" */

/** By the KIND of `[await: KIND]`, where "await a KIND" would not say it. */
const AWAITED = new Map([
  ["turn", "are ready, and wait for the event loop to come to them"],
  ["timer", "sleep, as in asyncio.sleep"],
  ["Event", "await an Event"],
  ["task", "await another task"],
  ["gather", "await other tasks, in asyncio.gather"],
  ["wait", "await other tasks, in asyncio.wait"],
  ["executor", "await a call that an executor runs"],
  ["future", "await a future of which nothing more is known"],
]);

/**
 * How many tasks that weight stands for, on average; null if the profile cannot say.
 * @param {Profile} profile
 * @param {Slice[]} slices
 * @param {number} weight
 */
export function meanTasks({ info, samples, slices: all }, slices, weight) {
  // Recordings without dates are all in one slice.
  const length = (all.length === 1 && info.recorded) || lengthOf(slices);
  return samples.hasValues && length && !info.diff ? weight / 1000 / length : null;
}

/** @param {number} mean */
export function spellTasks(mean) {
  const number = mean < 10 ? String(Number(mean.toPrecision(2))) : spellCount(mean);
  return `${number} ${number === "1" ? "task" : "tasks"}`;
}

/**
 * "" where there is no such figure.
 * @param {Profile} profile
 * @param {Slice[]} slices
 * @param {number} weight Of suspended tasks.
 */
export function spellMeanTasks(profile, slices, weight) {
  const mean = meanTasks(profile, slices, weight);
  return mean ? `${spellTasks(mean)} waiting on average` : "";
}

/**
 * The weight of the suspended tasks among `stacks`.
 * @param {Profile} profile
 * @param {Float64Array} weights By stack.
 * @param {Uint32Array} stacks
 */
export function weightOfTasks({ isTask }, weights, stacks) {
  return stacks.reduce((sum, stack) => sum + isTask[stack] * weights[stack], 0);
}

/**
 * "" for any but an `[await: KIND]`.
 * @param {Func | null} func
 */
export function explainAwait(func) {
  if (func?.category !== "await") return "";
  const kind = func.name.slice("[await: ".length, -1);
  const doing = AWAITED.get(kind) ?? `await a ${kind}`;
  return `Suspended tasks that ${doing}. They take no thread and no CPU.`;
}
