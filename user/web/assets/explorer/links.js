// Links from the first page to the viewer.

import { spellQuery } from "explorer/client.js";
import { narrowed, withoutKeys } from "explorer/conditions.js";
import { sumOf } from "explorer/rates.js";
import { comparedKey, readView, spellView } from "explorer/view.js";

/** @import { Parameters } from "explorer/client.js" */
/** @import { Shown } from "explorer/loader.js" */

/** Up to this many windows, the viewer gets each with its labels, for its own strip and filters. */
const MOST_DETAILED = 300;

/** @param {Parameters} query */
export function viewerLink(query) {
  const view = readView();
  const hash = view.theme && `#${spellQuery({ theme: view.theme })}`;
  return `view?${spellQuery({ ...query, back: spellView(view) })}${hash}`;
}

/**
 * A profile has one mode. Of several, this takes the one in which the row has most of its time.
 * @param {Shown} shown
 * @param {string[]} values
 */
function modeOf({ ranking: { current } }, values) {
  const { groups, rows, steps } = current.sums;
  if (steps.every(({ mode }) => mode === steps[0].mode)) return "";
  const kind = current.kinds[0]?.id;
  const isIn = groups.map((group) => !values.length || group?.every((one, i) => one === values[i]));
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const [, group, mode, itsKind, nanoseconds] of rows) {
    if (isIn[group]) sums.set(mode, (sums.get(mode) ?? 0) + (itsKind === kind ? nanoseconds : 0));
  }
  return [...sums].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "";
}

/**
 * To the flame graph of what is shown, or to its comparison, for these values of these keys.
 * @param {Shown} shown
 * @param {string[]} keys
 * @param {string[]} values
 * @param {string[]} activity
 */
export function flameLink(shown, keys, values, activity) {
  const { view, selection, baseline, ranking } = shown;
  const mode = keys.includes("mode") ? "" : modeOf(shown, values);
  const ofRow = narrowed(selection.where, keys, values);
  const query = { ...selection, where: mode ? narrowed(ofRow, ["mode"], [mode]) : ofRow, activity };
  const key = comparedKey(view);
  const per = "second";
  if (key) {
    const where = [...withoutKeys(query.where, [key]), `${key}=${view.after}`];
    return viewerLink({ ...query, where, base_where: `${key}=${view.before}`, per });
  }
  if (baseline)
    return viewerLink({ ...query, base_since: baseline.since, base_until: baseline.until, per });
  const isSmall = sumOf(ranking.current.sums.steps, "windows") <= MOST_DETAILED;
  return viewerLink({ ...query, detail: isSmall ? 1 : undefined });
}
