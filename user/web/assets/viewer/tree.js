// The call tree, grown only where it is looked at. A node is a run of the list of stacks, which is
// split among its children when they are first asked for, so frames too narrow to see cost nothing.

/** @import { Profile } from "viewer/decode.js" */
/** @import { Func } from "viewer/functions.js" */
/** @import { Selection } from "viewer/selection.js" */

/**
 * @typedef {object} Node
 * @property {Func | null} func Null at the root.
 * @property {Node | null} parent
 * @property {number} depth
 * @property {number} first Where its stacks start in the tree's order.
 * @property {number} limit Where they end.
 * @property {number} weight
 * @property {number} baseline Its weight on the other side of a comparison.
 * @property {Node[] | null} children
 */

export class Tree {
  /**
   * @param {Profile} profile
   * @param {Selection} current
   * @param {Selection | null} baseline
   * @param {boolean} inverted
   * @param {boolean} split Whether to keep the frames that name processes and threads.
   */
  constructor(profile, current, baseline, inverted, split) {
    this.profile = profile;
    this.weights = current.weights;
    this.baselines = baseline?.weights ?? new Float64Array(profile.stacks.count);
    this.inverted = inverted;
    this.starts = split ? profile.stacks.start : profile.firstCall;
    this.order = new Uint32Array(profile.stacks.count).map((_, stack) => stack);
    this.order = this.order.filter((stack) => this.weights[stack] || this.baselines[stack]);

    // Scratch space for splitting. The last slot is for stacks that end at the node.
    this.ended = profile.functions.length;
    this.slotOf = new Uint32Array(this.order.length);
    this.sorted = new Uint32Array(this.order.length);
    this.slotPlace = new Uint32Array(this.ended + 1);
    this.slotWeight = new Float64Array(this.ended + 1);
    this.slotBaseline = new Float64Array(this.ended + 1);

    /** @type {Node} */
    this.root = {
      func: null,
      parent: null,
      depth: 0,
      first: 0,
      limit: this.order.length,
      weight: current.total,
      baseline: baseline?.total ?? 0,
      children: null,
    };
  }

  /**
   * Heaviest first.
   * @param {Node} node
   */
  children(node) {
    return (node.children ??= this.#split(node));
  }

  /** @param {Node} node */
  stacksOf({ first, limit }) {
    return this.order.subarray(first, limit);
  }

  /**
   * Follows function keys from the root for as long as they lead somewhere.
   * @param {string} path
   */
  find(path) {
    let node = this.root;
    for (const key of path ? path.split(".") : []) {
      const child = this.children(node).find(({ func }) => func?.key === key);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /**
   * Puts each of the node's stacks in the slot of its next function, and lists the slots in use.
   * @param {Node} node
   */
  #count({ first, limit, depth }) {
    const { order, starts, inverted, ended, weights, baselines } = this;
    const { slotOf, slotPlace, slotWeight, slotBaseline } = this;
    const { calls, stacks } = this.profile;
    const used = [];
    for (let i = first; i < limit; i++) {
      const stack = order[i];
      const start = starts[stack];
      const end = stacks.start[stack + 1];
      const slot = start + depth < end ? calls[inverted ? end - 1 - depth : start + depth] : ended;
      slotOf[i] = slot;
      if (slotPlace[slot]++ === 0) used.push(slot);
      slotWeight[slot] += weights[stack];
      slotBaseline[slot] += baselines[stack];
    }
    return used;
  }

  /**
   * Moves the node's stacks to the places of their slots.
   * @param {Node} node
   */
  #rearrange({ first, limit }) {
    const { order, sorted, slotOf, slotPlace } = this;
    for (let i = first; i < limit; i++) sorted[slotPlace[slotOf[i]]++] = order[i];
    order.set(sorted.subarray(first, limit), first);
  }

  /** @param {Node} node */
  #split(node) {
    const used = this.#count(node);
    /** @type {Node[]} */
    const children = [];
    let limit = node.first;
    for (const slot of used) {
      const first = limit;
      limit += this.slotPlace[slot];
      this.slotPlace[slot] = first;
      if (slot === this.ended || !this.slotWeight[slot]) continue;
      children.push({
        func: this.profile.functions[slot],
        parent: node,
        depth: node.depth + 1,
        first,
        limit,
        weight: this.slotWeight[slot],
        baseline: this.slotBaseline[slot],
        children: null,
      });
    }
    if (used.length > 1) this.#rearrange(node);
    for (const slot of used) {
      this.slotPlace[slot] = this.slotWeight[slot] = this.slotBaseline[slot] = 0;
    }
    return children.sort((a, b) => b.weight - a.weight);
  }
}

/**
 * From the root down to `node`.
 * @param {Node} node
 */
export function lineage(node) {
  const nodes = [node];
  for (let above = node.parent; above; above = above.parent) nodes.push(above);
  return nodes.reverse();
}

/**
 * What Tree.find takes.
 * @param {Node} node
 */
export function pathOf(node) {
  return lineage(node)
    .flatMap(({ func }) => func?.key ?? [])
    .join(".");
}
