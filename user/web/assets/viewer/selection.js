// Applies the filters and a range of time to a profile's samples.

/** @import { Origin, Profile, Slice } from "viewer/decode.js" */

/**
 * @typedef {object} Filter
 * @property {Uint8Array} origins 1 for each that passes.
 * @property {number} states A bit for each that passes.
 * @property {number} subjects The first bit lets threads pass, and the second suspended tasks.
 *
 * @typedef {object} Selection
 * @property {Slice[]} slices
 * @property {Float64Array} weights By stack.
 * @property {number} total
 * @property {number} ofTasks The part of it that is of suspended tasks.
 * @property {number} ticks
 */

/** By enum thread_state. */
export const STATE_COUNT = 5;
/** In an activity, suspended tasks come after the states of threads. */
export const SUSPENDED = STATE_COUNT;

/** @type {Map<string, {name: string, subjects: number}>} */
export const SUBJECT_FILTERS = new Map([
  ["threads", { name: "Only threads", subjects: 0b01 }],
  ["tasks", { name: "Only suspended tasks", subjects: 0b10 }],
]);

/** @type {Map<string, {name: string, states: number}>} */
export const STATE_FILTERS = new Map([
  ["cpu", { name: "On CPU", states: 0b00011 }],
  ["gil", { name: "Holding the GIL", states: 0b00010 }],
  ["waiting", { name: "Waiting", states: 0b11100 }],
  ["gil-wait", { name: "Waiting for the GIL", states: 0b01000 }],
  ["runnable", { name: "Waiting for a CPU", states: 0b00100 }],
]);

/** @param {Origin} origin */
export function threadOf(origin) {
  return origin.tid || origin.thread;
}

/**
 * Those that the process's filter and the thread's do not cover.
 * @param {Origin} origin
 */
export function labelsOf(origin) {
  const others = origin.labels.filter(([key, , isOfThread]) => !isOfThread && key !== "pid");
  return others.map(([key, value]) => `${key}=${value}`);
}

/**
 * An empty choice lets everything pass.
 * @param {Profile} profile
 * @param {string} process
 * @param {string} thread
 * @param {string} label
 * @param {string} state
 * @param {string} subject
 * @returns {Filter}
 */
export function makeFilter(profile, process, thread, label, state, subject) {
  const passes = (/** @type {Origin} */ origin) =>
    (!process || origin.pid === process) &&
    (!thread || threadOf(origin) === thread) &&
    (!label || labelsOf(origin).includes(label));
  return {
    origins: Uint8Array.from(profile.info.origins, (origin) => +passes(origin)),
    states: STATE_FILTERS.get(state)?.states ?? ~0,
    subjects: SUBJECT_FILTERS.get(subject)?.subjects ?? ~0,
  };
}

/** @param {Slice[]} slices */
export function spanOf(slices) {
  return {
    start: slices.reduce((least, slice) => Math.min(least, slice.start), slices[0]?.start ?? 0),
    end: slices.reduce((most, slice) => Math.max(most, slice.end), 0),
  };
}

/** @param {Slice[]} slices */
export function lengthOf(slices) {
  return slices.reduce((sum, { start, end }) => sum + end - start, 0);
}

/**
 * The slices whose middle is in `range`; all of them when it is empty or malformed.
 * @param {Slice[]} slices
 * @param {string} range
 */
export function slicesIn(slices, range) {
  const [, from, to] = /^(\d*)-(\d+)$/.exec(range) ?? [];
  if (!to) return slices;
  const end = from ? Number(to) : spanOf(slices).end;
  const start = from ? Number(from) : end - Number(to);
  return slices.filter((slice) => {
    const middle = (slice.start + slice.end) / 2;
    return middle >= start && middle <= end;
  });
}

/**
 * @param {Profile} profile
 * @param {Filter} filter
 * @param {Slice} slice
 * @param {(sample: number) => void} visit
 */
export function eachSample({ samples, isTask }, { origins, states, subjects }, slice, visit) {
  for (let sample = slice.first; sample < slice.limit; sample++) {
    if (!((subjects >> isTask[samples.stack[sample]]) & 1)) continue;
    if (origins[samples.origin[sample]] && (states >> samples.state[sample]) & 1) visit(sample);
  }
}

/**
 * @param {Profile} profile
 * @param {Filter} filter
 * @param {Slice[]} slices
 * @param {number} scale Of the weights, but not of the ticks.
 * @returns {Selection}
 */
export function select(profile, filter, slices, scale) {
  const { stack, weight, ticks } = profile.samples;
  const weights = new Float64Array(profile.stacks.count);
  const selection = { slices, weights, total: 0, ofTasks: 0, ticks: 0 };
  const add = (/** @type {number} */ sample) => {
    selection.weights[stack[sample]] += weight[sample] * scale;
    selection.total += weight[sample] * scale;
    selection.ofTasks += weight[sample] * scale * profile.isTask[stack[sample]];
    selection.ticks += ticks[sample];
  };
  for (const slice of slices) eachSample(profile, filter, slice, add);
  return selection;
}

/**
 * For each slice, the weight of threads in each state, and that of suspended tasks.
 * @param {Profile} profile
 * @param {Filter} filter
 */
export function activityOf(profile, filter) {
  const { stack, state, weight } = profile.samples;
  const layerOf = (/** @type {number} */ sample) =>
    profile.isTask[stack[sample]] ? SUSPENDED : state[sample];
  return profile.slices.map((slice) => {
    const weights = new Float64Array(SUSPENDED + 1);
    eachSample(profile, filter, slice, (sample) => (weights[layerOf(sample)] += weight[sample]));
    return weights;
  });
}
