// What the user has chosen to explore. It lives in the URL's fragment, so a link reproduces it.

import { visit } from "viewer/view.js";

const DEFAULTS = {
  /** A length such as "6h" that ends now, "all", or "START..END" in UTC. Else the latest hour. */
  range: "",
  /** @type {string[]} Conditions, as `--where` takes them. */
  where: [],
  /** @type {string[]} Kinds of time; none means all. */
  kind: [],
  /** The keys to rank by, joined by commas. */
  by: "service,app",
  /** The key whose values are listed below each row, or "". */
  below: "endpoint",
  /** @type {string[]} Rows that list all of those, each as JSON of its values. */
  open: [],
  /** How many rows to list; else a default. */
  rows: "",
  /** "previous", a length such as "7d" by which the baseline is earlier, or "label:KEY". */
  against: "",
  /** The two values of that key. */
  before: "",
  after: "",
  /** "light" or "dark"; else the system's. */
  theme: "",
};

/** @typedef {typeof DEFAULTS} View */

export const NO_FILTERS = { where: [], kind: [] };

/** @returns {View} */
export function readView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const read = (/** @type {[string, string | string[]]} */ [name, usual]) => [
    name,
    Array.isArray(usual) ? fields.getAll(name) : (fields.get(name) ?? usual),
  ];
  return Object.fromEntries(Object.entries(DEFAULTS).map(read));
}

/** @param {View} view */
export function spellView(view) {
  const chosen = Object.entries(view).filter(
    ([key, value]) => value !== Reflect.get(DEFAULTS, key),
  );
  const fields = chosen.flatMap(([key, value]) => [value].flat().map((one) => [key, one]));
  // These need no escape in a fragment, and the URL is easier to read with them.
  return String(new URLSearchParams(fields)).replace(/%(3A|3D|21|2F|2C)/g, decodeURIComponent);
}

/**
 * @param {Partial<View>} change
 * @param {{gesture?: string, isStep?: boolean}} how Back undoes a step, or those of one gesture.
 */
export function changeView(change, { gesture = "", isStep = true } = {}) {
  const old = readView();
  const fragment = spellView({ ...old, ...change });
  visit(`#${fragment}`, isStep && fragment !== spellView(old), gesture);
}

/**
 * @template Type
 * @param {Type[]} list
 * @param {Type} item
 */
export function toggled(list, item) {
  return list.includes(item) ? list.filter((one) => one !== item) : [...list, item];
}

/** @param {View} view The key whose two values it compares, or "". */
export function comparedKey({ against }) {
  return against.startsWith("label:") ? against.slice("label:".length) : "";
}

/** @param {View} view Never the compared key: each of its rows would be on one side only. */
export function rankedKeys(view) {
  const [chosen, usual] = [view.by, DEFAULTS.by].map((by) =>
    by.split(",").filter((key) => key && key !== comparedKey(view)),
  );
  return chosen.length ? chosen : usual;
}
