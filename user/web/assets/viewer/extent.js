// When the selected samples were recorded, and for how long: what `report --where` would state.

import { spanOf, STATE_COUNT } from "viewer/selection.js";

/** @import { Model } from "viewer/model.js" */

/**
 * In milliseconds. One recording counts for all of the range, even where the selection was idle. Of
 * several, only those count that have a selected sample; `recorded` is then the sum of their
 * lengths, or 0 if that is unknown.
 * @param {Model} model
 */
export function extentOf({ profile: { info, slices }, view, filter, current }) {
  if (!info.presence) return { ...spanOf(current.slices), recorded: null };
  const { sets, recordings } = info.presence;
  const isFiltered = Boolean(view.process || view.thread || view.label || view.state);
  const passes = (/** @type {number} */ member) =>
    filter.origins[Math.floor(member / STATE_COUNT)] &&
    (filter.states >> (member % STATE_COUNT)) & 1;
  const hasSome = sets.map((members) => !isFiltered || members.some(passes));
  const hasOnly = sets.map((members) => members.every(passes));
  const inRange = new Set(current.slices);
  const counted = recordings.filter(([slice, set]) => inRange.has(slices[slice]) && hasSome[set]);
  const isKnown = info.recorded && counted.every(([, set, , isSum]) => !isSum || hasOnly[set]);
  return {
    ...spanOf(counted.length ? counted.map(([slice]) => slices[slice]) : current.slices),
    recorded: isKnown ? counted.reduce((sum, [, , length]) => sum + length, 0) / 1000 : 0,
  };
}
