// What is said about the profile as a whole: the header above it, and the legend below.

import { isCensus, wordsFor } from "viewer/census.js";
import { element, part, refill } from "viewer/dom.js";
import { CATEGORIES } from "viewer/functions.js";
import { remember } from "viewer/model.js";
import { spanOf } from "viewer/selection.js";
import {
  printable,
  spellCount,
  spellCounted,
  spellMoment,
  spellShare,
  spellTime,
} from "viewer/spell.js";
import { spellMeanTasks } from "viewer/tasks.js";

/** @import { Profile } from "viewer/decode.js" */
/** @import { Feed } from "viewer/feed.js" */
/** @import { Model } from "viewer/model.js" */

/** A smaller share of lost or cut samples is shown without alarm. */
export const NOTABLE_LOSS = 0.01;

/**
 * @param {string} text
 * @param {string} title
 * @param {boolean} alarming
 */
export function chip(text, title, alarming = false) {
  return Object.assign(element("span", alarming ? "chip alarming" : "chip", text), { title });
}

/** @param {Profile} profile */
function tasksChip(profile) {
  const { stack, weight } = profile.samples;
  const ofTasks = weight.reduce((sum, one, i) => sum + one * profile.isTask[stack[i]], 0);
  const mean = spellMeanTasks(profile, profile.slices, ofTasks);
  return mean !== "" && chip(mean, "Suspended asyncio tasks. Each counts like a thread");
}

/** @param {Profile} profile */
function renderFacts(profile) {
  const { info, samples, slices } = profile;
  const { overrun, torn, unreadable, cut } = info.losses;
  const lost = overrun + torn + unreadable;
  const kept = samples.ticks.reduce((sum, ticks) => sum + ticks, 0);
  const { start, end } = spanOf(slices);
  const causes = `${overrun} while pybpf fell behind, ${torn} caught changing, ${unreadable} unreadable`;
  const began = info.start ? `From ${spellMoment(info.start + start, true)}` : "";
  const measure = info.measure[0].toUpperCase() + info.measure.slice(1);
  const title = printable(info.title);
  document.title = title ? `${title} · pybpf` : "pybpf";
  Object.assign(part("title"), { textContent: title, title });
  const isSampled = info.sampler !== "" && !isCensus(profile);
  part("tab-table").textContent = wordsFor(profile).items;
  refill(part("facts"), [
    samples.hasValues && chip(measure, "What the weights measure"),
    isSampled && chip(`${printable(info.sampler)} sampler`, "How the samples were taken"),
    info.sampler === "partial census" && chip("Partial", "The walk was cut short", true),
    info.rate > 0 && chip(`${spellCount(info.rate)} Hz`, "Samples a second"),
    end > start && !info.diff && chip(spellTime(info.recorded || end - start), began),
    profile.hasTasks && tasksChip(profile),
    !(info.diff && isCensus(profile)) && chip(spellCounted(kept, info.counted), "Samples kept"),
    (lost > 0 || isSampled) &&
      chip(`${spellCount(lost)} lost`, causes, lost > NOTABLE_LOSS * (kept + lost)),
    cut > 0 &&
      chip(
        `${spellCount(cut)} cut`,
        "Kept, with frames or names missing",
        cut > NOTABLE_LOSS * kept,
      ),
  ]);
}

const renderFactsOnce = remember(renderFacts);

/**
 * @param {string} colour
 * @param {string} text
 */
export function legendEntry(colour, text) {
  return element("span", "", element("i", `swatch ${colour}`), text);
}

/**
 * Each kind of code that occurs, with its share of self time.
 * @param {Model} model
 */
function categoryLegend({ profile, totals, share }) {
  if (isCensus(profile)) return [];
  const { self, total } = totals();
  /** @type {Map<string, number>} */
  const weights = new Map();
  for (const { id, category } of profile.functions) {
    if (total[id]) weights.set(category, (weights.get(category) ?? 0) + self[id]);
  }
  return Object.entries(CATEGORIES)
    .filter(([category]) => weights.has(category))
    .map(([category, name]) =>
      legendEntry(category, `${name} ${spellShare(share(weights.get(category) ?? 0))}`),
    );
}

/** @param {Model} model */
function comparisonLegend({ profile: { info }, view, comparison }) {
  const sides = info.diff?.names ?? ["the baseline", "the range"];
  const [other, shown] = (view.swap ? [...sides].reverse() : sides).map(printable);
  if (!comparison) return [chip(`Nothing to compare with: ${other} has no samples`, "", true)];
  const basis = comparison.byShare ? "by share" : (info.diff?.basis ?? "by rate");
  return [
    legendEntry("grew", "More"),
    legendEntry("shrank", "Less"),
    element("span", "", `in ${shown} than in ${other}${basis && `, ${basis}`}`),
    element("span", "faint", "Noise is grey"),
  ];
}

/** @param {Model} model */
export function renderHeader(model) {
  const { profile, current, baseline } = model;
  renderFactsOnce(profile);
  refill(part("legend"), baseline ? comparisonLegend(model) : categoryLegend(model));
  part("swap").hidden = !baseline;
  const figures = [
    spellCounted(current.ticks, profile.info.counted),
    profile.samples.hasValues && model.spellWeight(current.total),
    spellMeanTasks(profile, current.slices, current.ofTasks),
  ];
  part("selection").textContent = figures.filter(Boolean).join(" · ");
}

/** @param {Feed} feed */
export function renderStatus({ profile, isPaused, isConnected, canTogglePause }) {
  const state = isPaused ? "paused" : (profile?.info.status ?? "stored");
  const text = { stored: "", live: "Live", paused: "Paused", ended: "Ended" }[state];
  const offline = isPaused ? "Paused, disconnected" : "Disconnected";
  Object.assign(part("status"), {
    textContent: isConnected ? text : offline,
    className: isConnected ? state : "offline",
    hidden: isConnected && !text,
    disabled: !canTogglePause,
  });
}
