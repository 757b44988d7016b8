// Sums over the selected stacks. However often recursion repeats something in a stack, that stack
// counts once.

/** @import { Profile } from "viewer/decode.js" */
/** @import { Func } from "viewer/functions.js" */
/** @import { Selection } from "viewer/selection.js" */

class Tally {
  /** @param {number} size */
  constructor(size) {
    this.weights = new Float64Array(size);
    this.lastStack = new Int32Array(size).fill(-1);
  }

  /**
   * @param {number} index
   * @param {number} stack
   * @param {number} weight
   */
  add(index, stack, weight) {
    if (this.lastStack[index] === stack) return;
    this.lastStack[index] = stack;
    this.weights[index] += weight;
  }
}

/**
 * By function: the weight of the stacks that end in it, and of those that hold it.
 * @param {Profile} profile
 * @param {Selection} selection
 */
export function functionTotals({ functions, stacks, calls, firstCall }, { weights }) {
  const self = new Float64Array(functions.length);
  const total = new Tally(functions.length);
  for (let stack = 0; stack < stacks.count; stack++) {
    const weight = weights[stack];
    const end = stacks.start[stack + 1];
    if (!weight || firstCall[stack] === end) continue;
    for (let at = firstCall[stack]; at < end; at++) total.add(calls[at], stack, weight);
    self[calls[end - 1]] += weight;
  }
  return { self, total: total.weights };
}

/**
 * The weight of the stacks that hold a marked function.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Uint8Array} marks
 */
export function markedWeight({ stacks, calls }, { weights }, marks) {
  let sum = 0;
  for (let stack = 0; stack < stacks.count; stack++) {
    if (!weights[stack]) continue;
    const end = stacks.start[stack + 1];
    let at = stacks.start[stack];
    while (at < end && !marks[calls[at]]) at++;
    if (at < end) sum += weights[stack];
  }
  return sum;
}

/**
 * By function: how much it calls `func`, and how much `func` calls it. By line of `func`: the time
 * spent there, and the part of it spent in no callee. And the weight of the suspended tasks in it.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {Func} func
 */
export function functionDetails(
  { functions, frames, stacks, calls, firstCall, isTask },
  { weights },
  func,
) {
  const callers = new Tally(functions.length);
  const callees = new Tally(functions.length);
  const total = new Tally(frames.count);
  const self = new Float64Array(frames.count);
  const subjects = new Tally(2);
  const { id } = func;
  for (let stack = 0; stack < stacks.count; stack++) {
    const weight = weights[stack];
    if (!weight) continue;
    const last = stacks.start[stack + 1] - 1;
    for (let at = firstCall[stack]; at <= last; at++) {
      if (calls[at] !== id) continue;
      subjects.add(isTask[stack], stack, weight);
      total.add(stacks.frames[at], stack, weight);
      if (at > firstCall[stack]) callers.add(calls[at - 1], stack, weight);
      if (at < last) callees.add(calls[at + 1], stack, weight);
      else self[stacks.frames[at]] += weight;
    }
  }
  const lines = byLine(frames.line, total.weights, self);
  return {
    callers: callers.weights,
    callees: callees.weights,
    lines,
    ofTasks: subjects.weights[1],
  };
}

/**
 * @param {Uint32Array} lineOf By frame, as are the others.
 * @param {Float64Array} total
 * @param {Float64Array} self
 */
function byLine(lineOf, total, self) {
  /** @type {Map<number, {total: number, self: number}>} */
  const lines = new Map();
  total.forEach((weight, frame) => {
    if (!weight || !lineOf[frame]) return;
    const sum = lines.get(lineOf[frame]) ?? { total: 0, self: 0 };
    lines.set(lineOf[frame], { total: sum.total + weight, self: sum.self + self[frame] });
  });
  return lines;
}
