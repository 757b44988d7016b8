// Everything that the panels show, derived from a profile and a view. Each step is redone only when
// its inputs change, and the costly ones only when a panel asks.

import { Comparison } from "viewer/compare.js";
import { searchFunctions } from "viewer/functions.js";
import { activityOf, lengthOf, makeFilter, select, slicesIn } from "viewer/selection.js";
import { spellCount, spellValue } from "viewer/spell.js";
import { functionDetails, functionTotals, markedWeight } from "viewer/totals.js";
import { Tree } from "viewer/tree.js";

/** @import { Profile } from "viewer/decode.js" */
/** @import { Func } from "viewer/functions.js" */
/** @import { Filter, Selection } from "viewer/selection.js" */
/** @import { View } from "viewer/view.js" */
/** @typedef {ReturnType<typeof deriveModel>} Model */

/**
 * Remembers the last result of `compute`.
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} compute
 * @returns {(...inputs: Inputs) => Result}
 */
export function remember(compute) {
  /** @type {{inputs: Inputs, result: Result} | undefined} */
  let last;
  return (...inputs) => {
    if (!last || last.inputs.some((input, i) => input !== inputs[i])) {
      last = { inputs, result: compute(...inputs) };
    }
    return last.result;
  };
}

/**
 * @param {Profile} profile
 * @param {Filter} filter
 * @param {string} range
 * @param {string} baselineRange
 * @param {string} swap
 * @returns {[Selection, Selection | null]} What is shown, and what it is compared with.
 */
function selectSides(profile, filter, range, baselineRange, swap) {
  const { slices, info } = profile;
  if (!info.diff && !baselineRange)
    return [select(profile, filter, slicesIn(slices, range), 1), null];
  const sides = info.diff
    ? [[slices[0]], [slices[1]]]
    : [slicesIn(slices, baselineRange), slicesIn(slices, range)];
  const [other, shown] = swap ? [1, 0] : [0, 1];
  // Ranges of time are compared by rate.
  const scale = (/** @type {number} */ side) =>
    info.diff?.scales[side] ?? (lengthOf(sides[shown]) || 1) / (lengthOf(sides[side]) || 1);
  const selectSide = (/** @type {number} */ side) =>
    select(profile, filter, sides[side], scale(side));
  return [selectSide(shown), selectSide(other)];
}

/**
 * Null when nothing is compared, or there is nothing to compare with.
 * @param {Profile} profile
 * @param {Selection} current
 * @param {Selection | null} baseline
 */
function compare(profile, current, baseline) {
  return baseline?.total ? new Comparison(profile, current, baseline) : null;
}

/**
 * @param {Func[]} functions
 * @param {string} query
 */
function search(functions, query) {
  try {
    return { marks: searchFunctions(functions, query), malformed: false };
  } catch {
    return { marks: null, malformed: true };
  }
}

const steps = {
  filter: remember(makeFilter),
  sides: remember(selectSides),
  compare: remember(compare),
  search: remember(search),
  activity: remember(activityOf),
  matched: remember(markedWeight),
  totals: remember(functionTotals),
  baselineTotals: remember(functionTotals),
  details: remember(functionDetails),
  tree: remember((/** @type {ConstructorParameters<typeof Tree>} */ ...all) => new Tree(...all)),
};

/**
 * @param {Profile} profile
 * @param {View} view
 */
export function deriveModel(profile, view) {
  const { process, thread, label, state, subject } = view;
  const filter = steps.filter(profile, process, thread, label, state, subject);
  const [current, baseline] = steps.sides(profile, filter, view.range, view.baseline, view.swap);
  const { marks, malformed } = steps.search(profile.functions, view.search);
  const share = (/** @type {number} */ weight) => weight / (current.total || 1);
  return {
    profile,
    view,
    filter,
    current,
    baseline,
    marks,
    malformed,
    selected: profile.byKey.get(view.selected) ?? null,
    share,
    comparison: steps.compare(profile, current, baseline),
    spellWeight: (/** @type {number} */ weight) =>
      profile.samples.hasValues ? spellValue(weight, profile.info.unit) : spellCount(weight),
    activity: () => steps.activity(profile, filter),
    matched: () => (marks ? steps.matched(profile, current, marks) : 0),
    totals: () => steps.totals(profile, current),
    baselineTotals: () => baseline && steps.baselineTotals(profile, baseline),
    details: (/** @type {Func} */ func) => steps.details(profile, current, func),
    tree: () => steps.tree(profile, current, baseline, view.tab === "inverted", view.split !== ""),
  };
}
