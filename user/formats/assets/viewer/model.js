// Everything that the panels show, derived from a profile and a view. Each step is redone only when
// its inputs change, and the costly ones only when a panel asks.

import { searchFunctions } from "viewer/functions.js";
import { activityOf, makeFilter, select, slicesIn } from "viewer/selection.js";
import { spellCount, spellTime } from "viewer/spell.js";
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
  const [shown, other] = info.sides.length
    ? [[slices[1]], [slices[0]]]
    : [slicesIn(slices, range), baselineRange ? slicesIn(slices, baselineRange) : null];
  const current = select(profile, filter, shown);
  const baseline = other && select(profile, filter, other);
  return baseline && swap ? [baseline, current] : [current, baseline];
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
  const filter = steps.filter(profile, view.process, view.thread, view.label, view.state);
  const [current, baseline] = steps.sides(profile, filter, view.range, view.baseline, view.swap);
  const { marks, malformed } = steps.search(profile.functions, view.search);
  const share = (/** @type {number} */ weight) => weight / (current.total || 1);
  const baselineShare = (/** @type {number} */ weight) => weight / (baseline?.total || 1);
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
    baselineShare,
    spellWeight: (/** @type {number} */ weight) =>
      profile.samples.timed ? spellTime(weight / 1000) : spellCount(weight),
    activity: () => steps.activity(profile, filter),
    matched: () => (marks ? steps.matched(profile, current, marks) : 0),
    totals: () => steps.totals(profile, current),
    baselineTotals: () => baseline && steps.baselineTotals(profile, baseline),
    details: (/** @type {Func} */ func) => steps.details(profile, current, func),
    tree: () => steps.tree(profile, current, baseline, view.tab === "inverted", view.split !== ""),
  };
}
