// The kinds of time, by the names of profile/time_kind.h. Those of different lanes are never added.

/** @typedef {{name: string, unit: string, modes?: string[]}} Lane Only its modes record it. */

export const CPU = { name: "CPU", unit: "cores" };
const WAITS = { name: "Waiting", unit: "threads", modes: ["wall", "tasks"] };
const TASKS = { name: "Suspended", unit: "tasks", modes: ["tasks"] };

/** @type {Lane[]} */
export const LANES = [CPU, WAITS, TASKS];

/** In the order in which they are stacked. The colours are those of viewer/colours.css. */
export const KINDS = [
  { id: "cpu", name: "CPU", colour: "own", lane: CPU },
  { id: "gil", name: "GIL", colour: "gc", lane: WAITS },
  { id: "runnable", name: "Run queue", colour: "kernel", lane: WAITS },
  { id: "throttled", name: "Throttled", colour: "grew", lane: WAITS },
  { id: "lock", name: "Lock", colour: "marker", lane: WAITS },
  { id: "io", name: "I/O", colour: "library", lane: WAITS },
  { id: "blocked", name: "Other call", colour: "native", lane: WAITS },
  { id: "sleep", name: "Sleep", colour: "wait", lane: WAITS },
  { id: "waiting", name: "Unknown wait", colour: "faint", lane: WAITS },
  { id: "await", name: "Await", colour: "await", lane: TASKS },
];

/** @param {Lane} lane */
export function kindsOf(lane) {
  return KINDS.filter((kind) => kind.lane === lane);
}

/** @param {string[]} ids */
export function spellKinds(ids) {
  return ids.map((id) => KINDS.find((kind) => kind.id === id)?.name ?? id).join(", ");
}

/** @param {number} rate In cores, threads or tasks. */
export function spellRate(rate) {
  if (rate > 0 && rate < 0.0005) return "<0.001";
  const digits = !rate || rate >= 99.95 ? 0 : rate >= 9.995 ? 1 : rate >= 0.0995 ? 2 : 3;
  return rate.toLocaleString("en-US", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
}
