// Judges the changes between two selections, by the rules of analysis/compare.c.

import { isCensus } from "viewer/census.js";
import { lengthOf } from "viewer/selection.js";
import { spellChange, spellShare } from "viewer/spell.js";

/** @import { Profile } from "viewer/decode.js" */
/** @import { Func } from "viewer/functions.js" */
/** @import { Selection } from "viewer/selection.js" */

/**
 * @typedef {object} Change
 * @property {number} before A weight, or a share where shares are compared.
 * @property {number} after
 * @property {number} growth As a part of the whole baseline.
 * @property {boolean} significant
 */

const FALSE_ALARM_CHANCE = 0.01;
const SMALLEST_GROWTH = 0.001;
const SMALLEST_CENSUS_GROWTH = 65536;

/**
 * The log-likelihood ratio of a binomial split.
 * @param {number[]} counts
 * @param {number[]} exposures
 */
function surprise(counts, exposures) {
  const perExposure = (counts[0] + counts[1]) / (exposures[0] + exposures[1]);
  const ofSide = (/** @type {number} */ side) =>
    counts[side] && counts[side] * Math.log(counts[side] / (perExposure * exposures[side]));
  return ofSide(0) + ofSide(1);
}

/**
 * How many sweeps of tasks a selection rests on; 0 if the profile is not one of tasks.
 * @param {Profile} profile
 * @param {Selection} selection
 */
function sweepsBehind({ info, slices: all }, { slices }) {
  return info.diff?.sweeps[all.indexOf(slices[0])] ?? (info.sweepRate * lengthOf(slices)) / 1000;
}

/**
 * By function: 1 for those in which a task is suspended, on either side.
 * @param {Profile} profile
 * @param {Selection[]} sides
 */
function sweptFunctions({ functions, stacks, calls, isTask }, sides) {
  const marks = new Uint8Array(functions.length);
  for (let stack = 0; stack < stacks.count; stack++) {
    if (!isTask[stack] || !sides.some(({ weights }) => weights[stack])) continue;
    for (let at = stacks.start[stack]; at < stacks.start[stack + 1]; at++) marks[calls[at]] = 1;
  }
  return marks;
}

export class Comparison {
  /**
   * @param {Profile} profile
   * @param {Selection} current
   * @param {Selection} baseline It has samples.
   */
  constructor(profile, current, baseline) {
    const { functions, functionOf } = profile;
    const { diff } = profile.info;
    this.sides = [baseline, current];
    this.sweeps = this.sides.map((side) => sweepsBehind(profile, side));
    this.swept = sweptFunctions(profile, this.sides);
    this.isCensus = isCensus(profile);
    this.byShare = diff?.byShare ?? false;
    this.threshold =
      diff?.threshold ?? Math.log((2 * (2 * functions.length + 1)) / FALSE_ALARM_CHANCE);
    this.wholeMargin = diff?.margin ?? 0;
    this.margins = new Map(
      diff?.margins.map(([frame, self, total]) => [functionOf[frame], { self, total }]),
    );
  }

  /**
   * Whether it rests on sweeps of tasks, and not on ticks alone.
   * @param {Func | null} func
   * @param {"self" | "total"} measure
   */
  #isSwept(func, measure) {
    if (this.byShare || !func) return true;
    return measure === "self" ? func.category === "await" : Boolean(this.swept[func.id]);
  }

  /**
   * @param {number} before A weight in the baseline.
   * @param {number} after
   * @param {Func | null} func Whose it is; null for everything.
   * @param {"self" | "total"} measure
   * @returns {Change}
   */
  change(before, after, func, measure) {
    const { sides, byShare } = this;
    const shares = [before, after].map((weight, side) => weight / (sides[side].total || 1));
    const isSwept = this.#isSwept(func, measure);
    const looks = sides.map(({ ticks }, side) =>
      Math.min(ticks, (isSwept && this.sweeps[side]) || ticks),
    );
    const counts = shares.map((share, side) => share * looks[side]);
    const exposures = sides.map(({ total }, side) => looks[side] / (byShare ? 1 : total));
    const smallest =
      this.isCensus && !byShare
        ? SMALLEST_CENSUS_GROWTH / sides[0].total
        : SMALLEST_GROWTH * (isSwept ? 1 : 1 - sides[0].ofTasks / sides[0].total);
    if (byShare) [before, after] = shares;
    const growth = (after - before) / (byShare ? 1 : sides[0].total);
    const margin = func ? (this.margins.get(func.id)?.[measure] ?? 0) : this.wholeMargin;
    const significant =
      Math.abs(growth) >= smallest &&
      Math.abs(after - before) > margin * (after + before) &&
      (this.isCensus || surprise(counts, exposures) > this.threshold);
    return { before, after, growth, significant };
  }

  /**
   * "+86.9%" of its own size, or "+36.0 points" of share.
   * @param {Change} change
   */
  spellChange({ before, after }) {
    if (this.byShare) return `${spellChange(after - before)} points`;
    return before || !after ? `${spellChange(after / before - 1 || 0)}%` : "new";
  }

  /**
   * @param {number} size A change's `before` or `after`.
   * @param {(weight: number) => string} spellWeight
   */
  spellSize(size, spellWeight) {
    return this.byShare ? spellShare(size) : spellWeight(size);
  }
}

/**
 * The class of the colour that shows a change.
 * @param {Change} change
 */
export function toneOf({ significant, growth }) {
  return !significant ? "faint" : growth > 0 ? "up" : "down";
}
