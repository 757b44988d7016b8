// What differs for a heap whose objects were counted: its frames are paths, and nothing is sampled.

/** @import { Profile } from "viewer/decode.js" */
/** @import { Node } from "viewer/tree.js" */

const OF_CODE = {
  item: "Function",
  items: "Functions",
  top: "Hottest functions, by self",
  above: "Callers",
  below: "Callees",
};
const OF_HEAPS = {
  item: "Path",
  items: "Paths",
  top: "Largest paths, by self",
  above: "Held by",
  below: "Holds",
};

/** @param {Profile} profile */
export function isCensus({ info }) {
  return info.mode === "heap" && info.sampler.endsWith("census");
}

/** @param {Profile} profile */
export function wordsFor(profile) {
  return isCensus(profile) ? OF_HEAPS : OF_CODE;
}

/**
 * A path starts with the one above it, which need not be drawn again.
 * @param {Profile} profile
 * @param {Node} node
 */
export function drawnName(profile, { func, parent }) {
  const name = func?.name ?? "all";
  const above = (isCensus(profile) && parent?.func?.name) || "";
  return (name.startsWith(above) && name.slice(above.length)) || name;
}
