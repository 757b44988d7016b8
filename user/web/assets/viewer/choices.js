// What the filters offer: the processes, threads, labels and states that a profile has.

import { remember } from "viewer/model.js";
import { labelsOf, STATE_FILTERS, SUBJECT_FILTERS, threadOf } from "viewer/selection.js";
import { spellCount } from "viewer/spell.js";

/** @import { Profile } from "viewer/decode.js" */
/**
 * @typedef {{value: string, text: string, group?: string}} Choice
 * @typedef {ReturnType<typeof survey>["origins"]} Origins
 */

const MOST_CHOICES = 1000;
const MOST_OF_A_KEY = 200;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * The origins that have samples, heaviest first, and a bit for each state that occurs.
 * @param {Profile} profile
 */
function survey({ info, samples, processOf, functions }) {
  const weights = new Float64Array(info.origins.length);
  const namedBy = new Int32Array(info.origins.length).fill(-1);
  let states = 0;
  for (let i = 0; i < samples.count; i++) {
    if (namedBy[samples.origin[i]] < 0) namedBy[samples.origin[i]] = processOf[samples.stack[i]];
    weights[samples.origin[i]] += samples.weight[i];
    states |= 1 << samples.state[i];
  }
  const origins = info.origins
    .map((origin, id) => ({
      ...origin,
      weight: weights[id],
      process: functions[namedBy[id]]?.name,
    }))
    .filter(({ weight }) => weight > 0)
    .sort((a, b) => b.weight - a.weight);
  return { origins, states };
}

/**
 * Each value with the origins that have it, the heaviest first.
 * @param {Origins} origins
 * @param {(origin: Origins[0]) => string[]} valuesOf
 */
function tally(origins, valuesOf) {
  /** @type {Map<string, {value: string, weight: number, origins: Origins}>} */
  const tallies = new Map();
  for (const origin of origins) {
    for (const value of valuesOf(origin).filter(Boolean)) {
      const sum = tallies.get(value) ?? { value, weight: 0, origins: [] };
      sum.weight += origin.weight;
      sum.origins.push(origin);
      tallies.set(value, sum);
    }
  }
  return [...tallies.values()].sort((a, b) => b.weight - a.weight);
}

/**
 * The first `most`, in an order that updates do not disturb.
 * @template {{value: string}} Item
 * @param {Item[]} items
 * @param {number} most
 */
function foremost(items, most) {
  return items.slice(0, most).sort((a, b) => collator.compare(a.value, b.value));
}

/**
 * A thread has no name in its first samples, and the main one none until `threading` is imported.
 * @param {Origins} origins
 */
function nameThread(origins) {
  const { pid, tid, thread } = origins.find((origin) => origin.thread) ?? origins[0];
  return `${thread || (tid === pid ? "main thread" : "thread")} ${tid}`;
}

const surveyed = remember(survey);

/** The labels of some origins but not all. */
export const tellingLabels = remember((/** @type {Profile} */ profile) => {
  const { origins } = surveyed(profile);
  return tally(origins, labelsOf)
    .filter((label) => label.origins.length < origins.length)
    .map(({ value }) => value);
});

/** Those that hold `wanted`, in any case. Each key has its own limit, so none crowds out another. */
export const labelChoices = remember(
  (/** @type {string[]} */ labels, /** @type {string} */ wanted) => {
    /** @type {Map<string, Choice[]>} */
    const byKey = new Map();
    for (const value of labels) {
      if (!value.toLowerCase().includes(wanted.toLowerCase())) continue;
      const [key] = value.split("=", 1);
      if (!byKey.has(key)) byKey.set(key, []);
      byKey.get(key)?.push({ value, text: value });
    }
    const keys = [...byKey].map(([value, all]) => ({ value, all }));
    return foremost(keys, MOST_CHOICES).flatMap(({ value: key, all }) => {
      const cut = `${key}: the heaviest ${MOST_OF_A_KEY} of ${spellCount(all.length)}`;
      const group = all.length > MOST_OF_A_KEY ? cut : key;
      return foremost(all, MOST_OF_A_KEY).map((choice) => ({ ...choice, group }));
    });
  },
);

export const otherChoices = remember(
  (/** @type {Profile} */ profile, /** @type {string} */ process) => {
    const { origins, states } = surveyed(profile);
    const processes = tally(origins, ({ pid }) => [pid]);
    const inProcess = origins.filter(({ pid }) => !process || pid === process);
    const threads = tally(inProcess, (origin) => [threadOf(origin)]);
    return {
      process: foremost(processes, MOST_CHOICES).map(({ value, origins }) => ({
        value,
        text: origins.find((origin) => origin.process)?.process ?? `process ${value}`,
      })),
      thread: foremost(threads, MOST_CHOICES).map(({ value, origins }) => ({
        value,
        text: nameThread(origins),
      })),
      state: [...STATE_FILTERS]
        .filter(([, filter]) => filter.states & states)
        .map(([value, { name }]) => ({ value, text: name })),
      subject: profile.hasTasks
        ? [...SUBJECT_FILTERS].map(([value, { name }]) => ({ value, text: name }))
        : [],
    };
  },
);
