// Links from the first page to the viewer.

import { spellQuery } from "explorer/client.js";
import { narrowed, withoutKeys } from "explorer/conditions.js";
import { sumOf } from "explorer/rates.js";
import { comparedKey, readView, spellView } from "explorer/view.js";

/** @import { Parameters } from "explorer/client.js" */
/** @import { Shown, Sides } from "explorer/loader.js" */

/** Up to this many windows, the viewer gets each with its labels, for its own strip and filters. */
const MOST_DETAILED = 300;

/** @param {Parameters} query */
export function viewerLink(query) {
  const view = readView();
  const hash = view.theme && `#${spellQuery({ theme: view.theme })}`;
  return `view?${spellQuery({ ...query, back: spellView(view) })}${hash}`;
}

/**
 * A profile has one mode. Of several, this takes the one in which the row has most of that time.
 * @param {Sides} sides
 * @param {string[]} values
 * @param {string[]} activity
 */
function modeOf({ current, baseline }, values, activity) {
  const answers = [current, baseline].flatMap((side) => side?.sums ?? []);
  if (answers.every(({ steps }) => steps.every(({ mode }) => mode === steps[0].mode))) return "";
  const heaviest = answers.map(({ groups, rows }) => {
    const isIn = groups.map((group) => values.every((one, i) => one === group?.[i]));
    /** @type {Map<string, number>} */
    const sums = new Map();
    for (const [, group, mode, kind, nanoseconds] of rows) {
      const isWanted = isIn[group] && (!activity.length || activity.includes(kind));
      if (isWanted) sums.set(mode, (sums.get(mode) ?? 0) + nanoseconds);
    }
    return [...sums].sort((a, b) => b[1] - a[1])[0]?.[0];
  });
  return heaviest.find(Boolean) ?? "";
}

/**
 * To the flame graph of what is shown, or to its comparison, for these values of these keys.
 * @param {Shown} shown
 * @param {Sides} sides The answers that have the row.
 * @param {string[]} keys
 * @param {string[]} values
 * @param {string[]} activity
 */
export function flameLink(shown, sides, keys, values, activity) {
  const { view, selection, baseline, ranking } = shown;
  const mode = keys.includes("mode") ? "" : modeOf(sides, values, activity);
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
