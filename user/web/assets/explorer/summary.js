// What is said in words: the facts in the header, warnings, and why there is nothing to show.

import { printableLines } from "explorer/client.js";
import { parseCondition } from "explorer/conditions.js";
import { CPU } from "explorer/kinds.js";
import { shiftOf } from "explorer/period.js";
import { sumOf } from "explorer/rates.js";
import { spellLength, spellLocal, spellSpan } from "explorer/times.js";
import { changeView, comparedKey, NO_FILTERS } from "explorer/view.js";
import { button, element, part, refill } from "viewer/dom.js";
import { chip, NOTABLE_LOSS } from "viewer/header.js";
import { printable, spellCounted, spellTime } from "viewer/spell.js";

/** @import { Arrivals } from "explorer/client.js" */
/** @import { Loader, Shown } from "explorer/loader.js" */
/** @import { Child } from "viewer/dom.js" */

const MOST_WARNINGS = 4;
/** Numbers of hosts that are closer than this are not remarked on. */
const LIKE_HOSTS = 0.85;

/**
 * @param {string} title
 * @param {string} advice
 * @param {Child} action
 */
function say(title, advice, action = null) {
  return [element("h2", "", title), element("p", "", printableLines(advice)), action];
}

/** @param {Shown} shown */
function facts({ ranking: { current }, selection }) {
  const { steps, rows } = current.sums;
  const recorded = current.steps.reduce((sum, step) => sum + (step?.length ?? 0), 0);
  const lost = sumOf(steps, "lost");
  const kept = rows.reduce((sum, row) => sum + row[4], 0);
  const isWhole = !selection.where.length && !selection.activity?.length;
  return [
    chip(
      spellCounted(current.hosts.most, "host"),
      "The most in one step, whatever their samples' labels, and each once for each mode",
    ),
    chip(spellCounted(sumOf(steps, "windows"), "window"), "That start in the range"),
    chip(`${spellTime(recorded / 1e6)} recorded`, "Means are over this time, without the gaps"),
    chip(
      `${lost ? spellTime(lost / 1e6) : 0} lost`,
      "The time of lost samples. They have no labels, so this is for the whole windows",
      isWhole && lost > NOTABLE_LOSS * (kept + lost),
    ),
  ];
}

/** @param {Shown} shown */
function spellBaseline({ view, baseline }) {
  const key = comparedKey(view);
  if (key) return printable(view.before ? `${key} = ${view.before}` : `no ${key}`);
  return baseline ? spellSpan(baseline.since, baseline.until) : "";
}

/** @param {Shown} shown Rates are sums over the hosts that recorded. */
function hostCaveats({ view, ranking: { current, baseline } }) {
  const { most, mean } = current.hosts;
  const earlier = comparedKey(view) ? 0 : (baseline?.hosts.mean ?? 0);
  const spell = (/** @type {number} */ count) => Number(count.toFixed(1));
  return [
    mean < LIKE_HOSTS * most &&
      `On average ${spell(mean)} of ${most} hosts recorded, and the others count as idle. Filter by host for one's own rates.`,
    mean &&
      earlier &&
      Math.min(mean / earlier, earlier / mean) < LIKE_HOSTS &&
      `The mean number of hosts that recorded is ${spell(mean)}, and ${spell(earlier)} in the baseline. That alone changes the rates.`,
  ];
}

/** @param {Shown} shown What could mislead about it. */
function caveats(shown) {
  const { view, period, ranking } = shown;
  const { current, baseline } = ranking;
  const shift = shiftOf(view.against, period);
  const key = comparedKey(view);
  const modes = new Set(current.sums.steps.map(({ mode }) => mode));
  return [
    baseline && !baseline.kinds.length && `The baseline has no samples: ${spellBaseline(shown)}.`,
    shift && shift < period.until - period.since && "The baseline overlaps the range.",
    key && view.before === view.after && "Both sides are the same.",
    key &&
      [...view.by.split(","), view.below].includes(key) &&
      `The table has no rows by ${key}, since the two sides differ in it.`,
    modes.size > 1 &&
      `Recordings in several modes (${[...modes].join(", ")}) are added. A process that is in two counts twice, and a flame graph has only one: filter by mode.`,
    ...current.sums.warnings,
    ...(shown.incidents?.warnings ?? []),
    ...hostCaveats(shown),
  ];
}

/** @param {Arrivals} arrivals */
function spellBounds({ since, until, where }) {
  const bounds = [since && `--since ${spellLocal(since)}`, until && `--until ${spellLocal(until)}`];
  const options = [...bounds.filter(Boolean), ...where.map((text) => `--where ${text}`)];
  return options.length ? ` pybpf was started with ${options.join(" ")}.` : "";
}

/**
 * @param {Loader} loader
 * @param {Shown} shown
 */
function explainNoSamples({ keys, arrivals }, { view, selection }) {
  const clear = button("", () => changeView({ ...NO_FILTERS, against: "" }), "Clear the filters");
  const unknown = selection.where
    .map((text) => parseCondition(text)?.key ?? "")
    .filter((key) => keys.length && !keys.includes(key));
  if (unknown.length)
    return say("No samples match", `No sample in this range has the label ${unknown[0]}.`, clear);
  if (view.kind.length && !view.kind.includes("cpu")) {
    const advice = "Waits are recorded only with --idle or --states, and awaits with --tasks.";
    return say("No samples match", advice, clear);
  }
  if (selection.where.length || view.kind.length)
    return say("No samples match", "None in this range passes all of the filters.", clear);
  if (arrivals?.where.length)
    return say("No samples match", `None in this range is selected.${spellBounds(arrivals)}`);
  return say("No samples", "This range was recorded, but no Python code ran in it.");
}

/**
 * What takes the table's place; nothing if there is a table to show.
 * @param {Loader} loader
 * @returns {Child[]}
 */
export function message(loader) {
  const { shown, arrivals, failure } = loader;
  const again = button("", () => loader.load(), "Try again");
  if (!shown && failure) return say("The query failed", failure, again);
  if (!shown && loader.wasCancelled) return say("The query was cancelled", "", again);
  if (arrivals && !arrivals.first)
    return say("No windows yet", `They will show as they arrive.${spellBounds(arrivals)}`);
  if (!shown || !arrivals) return ["Loading…"];
  const { current, baseline } = shown.ranking;
  if (current.kinds.length || baseline?.kinds.length) return [];
  const isNarrowed = [...shown.selection.where, ...arrivals.where].some((text) =>
    /^(host|mode)!?=/.test(text),
  );
  if (current.sums.steps.length || isNarrowed) return explainNoSamples(loader, shown);
  return say(
    "Nothing was recorded in this range",
    `There are windows from ${spellLocal(arrivals.first)} to ${spellLocal(arrivals.last)}.${spellBounds(arrivals)}`,
    button("", () => changeView({ range: "" }), "Show the latest"),
  );
}

/** @param {Loader} loader */
function renderNotices(loader) {
  const { shown, failure, outage, wasCancelled, arrivals } = loader;
  const broken = shown && (failure || (wasCancelled && "The query was cancelled."));
  const again = button("", () => loader.load(), "Try again");
  const all = [...(shown ? caveats(shown) : []), ...(arrivals?.warnings ?? [])];
  const warnings = [...new Set(all.flatMap((text) => text || []))];
  const more = warnings.splice(MOST_WARNINGS).length;
  if (more) warnings.push(`And ${spellCounted(more, "other warning")}.`);
  refill(part("notices"), [
    !!broken && element("p", "up", `Incomplete or out of date. ${broken} `, again),
    outage !== "" && outage !== failure && element("p", "up", outage),
    ...warnings.map((text) => element("p", "stall", printableLines(text))),
  ]);
}

/** @param {Loader} loader */
export function renderSummary(loader) {
  const { shown, outage, isPaused, wasCancelled } = loader;
  const isHeld = isPaused || wasCancelled;
  Object.assign(part("status"), {
    textContent: isHeld ? "Paused" : outage ? "Disconnected" : "Live",
    className: isHeld ? "paused" : outage ? "offline" : "live",
  });
  refill(part("facts"), shown ? facts(shown) : []);
  renderNotices(loader);
  if (!shown) return;
  const { period, ranking } = shown;
  const { current } = ranking;
  const hasGaps = [CPU, ...current.lanes].some((lane) => current.lengthsOf(lane).includes(0));
  refill(part("span"), [
    `${spellLength(period.until - period.since)} in steps of ${spellLength(period.step)}`,
    hasGaps && element("span", "", element("i", "swatch gap"), "Not recorded"),
    shown.baseline && element("span", "", element("i", "swatch line"), spellBaseline(shown)),
  ]);
}
