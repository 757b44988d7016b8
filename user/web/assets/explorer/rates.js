// Turns sums of time into rates: cores, threads and tasks, for each step and for the period.

import { KINDS, kindsOf, LANES } from "explorer/kinds.js";

/** @import { Recorded, Sums } from "explorer/client.js" */
/** @import { Lane } from "explorer/kinds.js" */
/** @import { Period } from "explorer/period.js" */

/**
 * @typedef {object} Step One that has windows. Lengths are in nanoseconds.
 * @property {Map<string, number>} lengths For how long it was recorded, by mode.
 * @property {number} length The longest of those.
 * @property {number} hosts
 * @property {boolean} isPartial It may lack windows of hosts that the step before it has.
 * @property {number} delivered The share of the hosts that it has, if so; else 1.
 */

const NS_PER_MS = 1e6;

/**
 * The windows' usual length in milliseconds, or 0. One that was cut short weighs little.
 * @param {Recorded[]} steps
 */
export function windowLengthOf(steps) {
  const weighted = steps.reduce((sum, { recorded, windows }) => sum + recorded ** 2 / windows, 0);
  return weighted / NS_PER_MS / (sumOf(steps, "recorded") || 1);
}

/**
 * @param {Recorded[]} steps
 * @param {"recorded" | "windows" | "lost"} field
 */
export function sumOf(steps, field) {
  return steps.reduce((sum, step) => sum + step[field], 0);
}

/**
 * Rounds down, since a baseline that --since cuts short has its steps counted from there.
 * @param {number} time
 * @param {Period} period
 */
function stepAt(time, { since, step }) {
  return Math.floor((time - since) / step);
}

/**
 * @param {Recorded[]} recorded
 * @param {Period} period
 * @param {number} now
 */
function readSteps(recorded, period, now) {
  const { since, until, step: size } = period;
  /** @type {(Step | undefined)[]} */
  const steps = Array.from({ length: Math.ceil((until - since) / size) });
  for (const { time, mode, hosts, recorded: sum, covered } of recorded) {
    // One host that restarted has two windows here, which must not dilute the others.
    const length = Math.min(covered, Math.max(size * NS_PER_MS, sum / hosts));
    if (!length) continue;
    const fresh = { lengths: new Map(), length: 0, hosts: 0, isPartial: false, delivered: 1 };
    const step = (steps[stepAt(time, period)] ??= fresh);
    step.lengths.set(mode, length);
    step.length = Math.max(step.length, length);
    step.hosts += hosts;
  }
  // A window arrives after its end, and hosts' windows start at different moments.
  const settled = Math.min(until, now - 2 * windowLengthOf(recorded));
  let usual = 0;
  steps.forEach((step, i) => {
    if (!step) return;
    step.isPartial = since + (i + 1) * size > settled && step.hosts < usual;
    if (step.isPartial) step.delivered = step.hosts / usual;
    else usual = step.hosts;
  });
  return steps;
}

/** One combination of labels' values. */
export class Group {
  /** @type {Map<string, Float64Array>} By kind, the rate in each step. */
  rates = new Map();

  /**
   * @param {string[] | null} values Null for all others.
   * @param {number} stepCount
   */
  constructor(values, stepCount) {
    this.values = values;
    this.stepCount = stepCount;
  }

  /**
   * @param {string} kind
   * @param {number} step
   * @param {number} rate
   */
  add(kind, step, rate) {
    const rates = this.rates.get(kind) ?? new Float64Array(this.stepCount);
    this.rates.set(kind, rates);
    rates[step] += rate;
  }

  /** @param {Lane} lane */
  series(lane) {
    const sums = new Float64Array(this.stepCount);
    for (const { id } of kindsOf(lane)) this.rates.get(id)?.forEach((rate, i) => (sums[i] += rate));
    return sums;
  }
}

/** One answer of the server. */
export class Rates {
  /** @type {Map<Lane, number[]>} */
  #lengths = new Map();

  /**
   * @param {Sums} sums
   * @param {Period} period
   * @param {number} now
   * @param {boolean | Rates | null} whileItRan Means leave out the steps in which the selection has
   *   no time; or, for a part of a ranking, those that the ranking leaves out.
   */
  constructor(sums, period, now, whileItRan) {
    this.sums = sums;
    this.period = period;
    this.steps = readSteps(sums.steps, period, now);
    this.total = new Group([], this.steps.length);
    this.groups = sums.groups.map((values) => new Group(values, this.steps.length));
    for (const [time, group, mode, kind, nanoseconds] of sums.rows) {
      const step = stepAt(time, period);
      const length = this.steps[step]?.lengths.get(mode);
      if (!length || !nanoseconds) continue;
      this.groups[group].add(kind, step, nanoseconds / length);
      this.total.add(kind, step, nanoseconds / length);
    }
    const all = [...this.total.rates.values()];
    /** @type {boolean[]} By step, whether means take it in. */
    this.isCounted =
      whileItRan instanceof Rates
        ? whileItRan.isCounted
        : this.steps.map((_, i) => !whileItRan || all.some((rates) => rates[i]));
    for (const lane of LANES) {
      const seen = this.total.series(lane);
      const lengthOf = (/** @type {Step | undefined} */ step, /** @type {number} */ i) => {
        const own = lane.modes?.map((mode) => step?.lengths.get(mode) ?? 0) ?? [step?.length ?? 0];
        return Math.max(...own) || (step && seen[i] ? step.length : 0);
      };
      this.#lengths.set(lane, this.steps.map(lengthOf));
    }
    /** Whether some groups are not told apart. */
    this.isCut = sums.groups.includes(null);
    this.kinds = KINDS.filter(({ id }) => this.total.rates.has(id));
    this.lanes = LANES.filter((lane) => this.kinds.some((kind) => kind.lane === lane));
  }

  /**
   * By step, for how long a mode that sees this lane was recorded.
   * @param {Lane} lane
   */
  lengthsOf(lane) {
    return this.#lengths.get(lane) ?? [];
  }

  /**
   * What its means are taken over, in nanoseconds.
   * @param {Lane} lane
   */
  lengthOf(lane) {
    const weightOf = (/** @type {number} */ i) =>
      this.isCounted[i] ? (this.steps[i]?.delivered ?? 0) : 0;
    return this.lengthsOf(lane).reduce((sum, length, i) => sum + length * weightOf(i), 0);
  }

  /** How many hosts recorded: at most in one step, and on average. */
  get hosts() {
    const steps = this.steps.flatMap((step) => step ?? []);
    const length = steps.reduce((sum, step) => sum + step.length * step.delivered, 0);
    const most = Math.max(0, ...steps.map(({ hosts }) => hosts));
    return { most, mean: Math.min(most, sumOf(this.sums.steps, "recorded") / (length || 1)) };
  }

  /**
   * @param {Float64Array | undefined} series
   * @param {Lane} lane
   */
  meanOf(series, lane) {
    const lengths = this.lengthsOf(lane);
    const sum = series?.reduce((sum, rate, i) => sum + rate * lengths[i], 0);
    return (sum ?? 0) / (this.lengthOf(lane) || 1);
  }

  /**
   * @param {Group} group
   * @param {Lane} lane
   */
  mean(group, lane) {
    return this.meanOf(group.series(lane), lane);
  }

  /**
   * An empty group if it surely has no time, and null if it may be among the others.
   * @param {string[]} values
   */
  find(values) {
    const found = this.groups.find((group) => group.values?.every((one, i) => one === values[i]));
    return found ?? (this.isCut ? null : new Group(values, this.steps.length));
  }
}
