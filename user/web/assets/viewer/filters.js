// The toolbar: tabs, search and filters.

import { labelChoices, otherChoices, tellingLabels } from "viewer/choices.js";
import { element, find, part } from "viewer/dom.js";
import { abridged, printable, spellShare } from "viewer/spell.js";
import { changeView, endGesture } from "viewer/view.js";

/** @import { Choice } from "viewer/choices.js" */
/** @import { Model } from "viewer/model.js" */

export const TABS = ["flame", "inverted", "table"];
const FILTERS = /** @type {const} */ (["process", "thread", "label", "state", "subject"]);
const EVERYTHING = {
  process: "All processes",
  thread: "All threads",
  label: "All labels",
  state: "All states",
  subject: "Threads and tasks",
};
const LONGEST_CHOICE = 120;
/** With more labels than this, there is a box to find one. */
const FEW_LABELS = 30;

/** @type {Map<HTMLSelectElement, string>} What each offers now. */
const offered = new Map();

/**
 * Rebuilding the options would close an open menu, so that waits for a later update.
 * @param {HTMLSelectElement} select
 * @param {Choice[]} choices
 */
function offer(select, choices) {
  const all = JSON.stringify(choices);
  const isOpen = CSS.supports("selector(:open)") && select.matches(":open");
  if (offered.get(select) === all || isOpen) return;
  offered.set(select, all);
  select.replaceChildren();
  /** @type {Map<string | undefined, HTMLElement>} */
  const groups = new Map([[undefined, select]]);
  for (const { value, text, group } of choices) {
    if (!groups.has(group)) {
      const label = printable(abridged(group ?? "", LONGEST_CHOICE));
      groups.set(group, select.appendChild(Object.assign(element("optgroup", ""), { label })));
    }
    const option = new Option(printable(abridged(text, LONGEST_CHOICE)), value);
    groups.get(group)?.append(Object.assign(option, { title: printable(text) }));
  }
}

/**
 * @param {(typeof FILTERS)[number]} name
 * @param {Choice[]} choices
 * @param {string} chosen
 * @param {boolean} isUseful
 */
function renderFilter(name, choices, chosen, isUseful) {
  const select = find(name, HTMLSelectElement);
  const all = [{ value: "", text: EVERYTHING[name] }, ...choices];
  if (!all.some(({ value }) => value === chosen)) all.splice(1, 0, { value: chosen, text: chosen });
  offer(select, all);
  if (select.value !== chosen) select.value = chosen;
  select.hidden = !isUseful && !chosen;
  select.title = chosen && (select.selectedOptions[0]?.title ?? "");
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
  labelSearch = find("label-search", HTMLInputElement);

  /** @param {() => void} changed */
  constructor(changed) {
    for (const tab of TABS) part(`tab-${tab}`).onclick = () => showTab(tab);
    for (const name of FILTERS) {
      const select = find(name, HTMLSelectElement);
      select.onchange = () =>
        changeView({ ...(name === "process" && { thread: "" }), [name]: select.value });
    }
    this.search.oninput = () => changeView({ search: this.search.value }, "search");
    this.search.onblur = endGesture;
    this.labelSearch.oninput = changed;
    this.split.onchange = () => changeView({ split: this.split.checked ? "1" : "", zoom: "" });
  }

  /** @param {Model} model */
  render(model) {
    const { profile, view } = model;
    for (const tab of TABS) part(`tab-${tab}`).ariaPressed = String(tab === view.tab);
    const labels = tellingLabels(profile);
    this.labelSearch.hidden = labels.length <= FEW_LABELS && !this.labelSearch.value;
    const choices = {
      ...otherChoices(profile, view.process),
      label: labelChoices(labels, this.labelSearch.value),
    };
    for (const name of FILTERS) {
      const isUseful = name === "label" ? labels.length > 0 : choices[name].length > 1;
      renderFilter(name, choices[name], view[name], isUseful);
    }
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
