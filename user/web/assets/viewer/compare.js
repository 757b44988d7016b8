// Judges the changes between two selections, by the rules of analysis/compare.c.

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

export class Comparison {
  /**
   * @param {Profile} profile
   * @param {Selection} current
   * @param {Selection} baseline It has samples.
   */
  constructor({ info: { diff }, functions, functionOf }, current, baseline) {
    this.sides = [baseline, current];
    this.byShare = diff?.byShare ?? false;
    this.threshold =
      diff?.threshold ?? Math.log((2 * (2 * functions.length + 1)) / FALSE_ALARM_CHANCE);
    this.wholeMargin = diff?.margin ?? 0;
    this.margins = new Map(
      diff?.margins.map(([frame, self, total]) => [functionOf[frame], { self, total }]),
    );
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
    const counts = shares.map((share, side) => share * sides[side].ticks);
    const exposures = sides.map(({ ticks, total }) => (byShare ? ticks : ticks / total));
    if (byShare) [before, after] = shares;
    const growth = (after - before) / (byShare ? 1 : sides[0].total);
    const margin = func ? (this.margins.get(func.id)?.[measure] ?? 0) : this.wholeMargin;
    const significant =
      Math.abs(growth) >= SMALLEST_GROWTH &&
      Math.abs(after - before) > margin * (after + before) &&
      surprise(counts, exposures) > this.threshold;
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
