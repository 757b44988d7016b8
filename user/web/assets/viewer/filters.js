// The toolbar: tabs, search and filters.

import { find, part } from "viewer/dom.js";
import { remember } from "viewer/model.js";
import { labelsOf, STATE_FILTERS, threadOf } from "viewer/selection.js";
import { printable, spellShare } from "viewer/spell.js";
import { changeView } from "viewer/view.js";

/** @import { Origin, Profile } from "viewer/decode.js" */
/** @import { Model } from "viewer/model.js" */
/** @typedef {[value: string, text: string][]} Choices */

export const TABS = ["flame", "inverted", "table"];
const FILTERS = /** @type {const} */ (["process", "thread", "label", "state"]);
const EVERYTHING = {
  process: "All processes",
  thread: "All threads",
  label: "All labels",
  state: "All states",
};
const MOST_CHOICES = 1000;
const LONGEST_CHOICE = 80;

/**
 * The weight of each origin, the name of each process, and a bit for each state that occurs.
 * @param {Profile} profile
 */
function survey({ info, samples, processOf, functions }) {
  const weights = new Float64Array(info.origins.length);
  const namedBy = new Int32Array(info.origins.length).fill(-1);
  let states = 0;
  for (let i = 0; i < samples.count; i++) {
    if (!weights[samples.origin[i]]) namedBy[samples.origin[i]] = processOf[samples.stack[i]];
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
 * The first of each value, up to the limit, in an order that updates do not disturb.
 * @param {Choices} choices
 * @returns {Choices}
 */
function tidy(choices) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  return [...new Map(choices.filter(([value]) => value))]
    .slice(0, MOST_CHOICES)
    .sort(([a], [b]) => compare(a, b));
}

/**
 * The labels of some origins but not all.
 * @param {Origin[]} origins
 */
function tellingLabels(origins) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const label of origins.flatMap(labelsOf)) counts.set(label, (counts.get(label) ?? 0) + 1);
  return [...counts].filter(([, count]) => count < origins.length).map(([label]) => label);
}

const surveyed = remember(survey);
const choicesIn = remember((/** @type {Profile} */ profile, /** @type {string} */ process) => {
  const { origins, states } = surveyed(profile);
  const inProcess = origins.filter(({ pid }) => !process || pid === process);
  const occurring = [...STATE_FILTERS].filter(([, filter]) => filter.states & states);
  return {
    process: tidy(origins.map((o) => [o.pid, o.process ?? `process ${o.pid}`])),
    thread: tidy(inProcess.map((o) => [threadOf(o), `${o.thread || "thread"} ${o.tid}`])),
    label: tidy(tellingLabels(origins).map((label) => [label, label])),
    state: /** @type {Choices} */ (occurring.map(([value, { name }]) => [value, name])),
  };
});

/**
 * @param {(typeof FILTERS)[number]} name
 * @param {Choices} choices
 * @param {string} chosen
 */
function renderFilter(name, choices, chosen) {
  const select = find(name, HTMLSelectElement);
  const all = [["", EVERYTHING[name]], ...choices];
  if (!all.some(([value]) => value === chosen)) all.push([chosen, chosen]);
  // Rebuilding the options would close an open menu at every update.
  if (all.length !== select.length || all.some(([value], i) => select.options[i].value !== value)) {
    select.replaceChildren(
      ...all.map(([value, text]) => new Option(printable(text.slice(0, LONGEST_CHOICE)), value)),
    );
  }
  if (select.value !== chosen) select.value = chosen;
  select.hidden = choices.length < (name === "label" ? 1 : 2) && !chosen;
  select.classList.toggle("active", chosen !== "");
}

/** @param {Model} model */
function spellMatches({ marks, malformed, share, matched }) {
  if (malformed) return "bad pattern";
  if (!marks) return "";
  return matched() ? `${spellShare(share(matched()))} matched` : "no match";
}

export class Toolbar {
  search = find("search", HTMLInputElement);
  split = find("split", HTMLInputElement);

  constructor() {
    for (const tab of TABS) part(`tab-${tab}`).onclick = () => showTab(tab);
    for (const name of FILTERS) {
      const select = find(name, HTMLSelectElement);
      select.onchange = () =>
        changeView({ ...(name === "process" && { thread: "" }), [name]: select.value });
    }
    this.search.oninput = () => changeView({ search: this.search.value });
    this.split.onchange = () => changeView({ split: this.split.checked ? "1" : "", zoom: "" });
  }

  /** @param {Model} model */
  render(model) {
    const { profile, view } = model;
    for (const tab of TABS) part(`tab-${tab}`).ariaPressed = String(tab === view.tab);
    const choices = choicesIn(profile, view.process);
    for (const name of FILTERS) renderFilter(name, choices[name], view[name]);
    if (this.search.value !== view.search) this.search.value = view.search;
    part("matched").textContent = spellMatches(model);
    this.split.checked = view.split !== "";
    part("split-label").hidden = !profile.functions.some(({ category }) => category === "group");
  }
}

/** @param {string} tab */
export function showTab(tab) {
  if (part(`tab-${tab}`).ariaPressed !== "true") changeView({ tab, zoom: "" });
}
