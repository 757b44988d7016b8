// Places the frames of a flame graph and draws them.

import { drawnName } from "viewer/census.js";
import { palette } from "viewer/dom.js";
import { spellShare } from "viewer/spell.js";
import { lineage } from "viewer/tree.js";

/** @import { Change } from "viewer/compare.js" */
/** @import { Model } from "viewer/model.js" */
/** @import { Node, Tree } from "viewer/tree.js" */

/**
 * @typedef {object} Box
 * @property {Node | null} node Null for a run of frames too narrow to tell apart.
 * @property {number} x
 * @property {number} width
 */

export const ROW_HEIGHT = 21;
const NARROWEST = 2;
const NARROWEST_LABELLED = 36;
const PADDING = 5;
/** No character is narrower, so this bounds how much of a name could show. */
const NARROWEST_CHARACTER = 3;

/**
 * The boxes of each row, from the left.
 * @param {Tree} tree
 * @param {Node} zoomed
 * @param {number} width
 */
export function layOut(tree, zoomed, width) {
  const scale = width / zoomed.weight;
  /** @type {Box[][]} */
  const rows = lineage(zoomed).map((node) => [{ node, x: 0, width }]);
  for (;;) {
    const row = rows[rows.length - 1].flatMap(({ node, x }) =>
      node ? placeChildren(tree.children(node), x, scale) : [],
    );
    if (!row.length) return rows;
    rows.push(row);
  }
}

/**
 * @param {Node[]} children
 * @param {number} x
 * @param {number} scale
 */
function placeChildren(children, x, scale) {
  /** @type {Box[]} */
  const boxes = [];
  let rest = 0;
  for (const node of children) {
    const width = node.weight * scale;
    if (width < NARROWEST) {
      rest += width;
    } else {
      boxes.push({ node, x, width });
      x += width;
    }
  }
  if (rest >= 1) boxes.push({ node: null, x, width: rest });
  return boxes;
}

/**
 * From 0, for noise, to 1. What halved or doubled is at two thirds.
 * @param {Change} change
 */
function intensityOf({ before, after, significant }) {
  return significant ? Math.min(1, (2 * Math.abs(after - before)) / (after + before)) : 0;
}

export class Painter {
  colour = palette();

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Model} model
   * @param {Node} zoomed
   */
  constructor(context, model, zoomed) {
    this.context = context;
    this.model = model;
    this.zoomed = zoomed;
    context.font = `12px ${getComputedStyle(context.canvas).fontFamily}`;
    context.textBaseline = "middle";
  }

  /**
   * @param {Box} box
   * @param {number} y
   */
  paint(box, y) {
    const { node } = box;
    if (!node) return this.#fill(box, y, "group", 0.5);
    const { marks, comparison, selected } = this.model;
    const dimmed = marks ? !(node.func && marks[node.func.id]) : node.depth < this.zoomed.depth;
    const strength = dimmed ? 0.3 : 1;
    const change = comparison?.change(node.baseline, node.weight, node.func, "total");
    if (change) {
      this.#fill(box, y, "group", strength);
      this.#fill(box, y, change.growth > 0 ? "grew" : "shrank", intensityOf(change) * strength);
    } else {
      const shade = 1 - 0.25 * (node.func?.shade ?? 0);
      this.#fill(box, y, node.func?.category ?? "group", shade * strength);
    }
    if (box.width >= NARROWEST_LABELLED) this.#label(node, change, box, y, dimmed ? 0.6 : 1);
    if (selected && node.func === selected) this.outline(box, y, "ink", 1);
  }

  /**
   * @param {Box} box
   * @param {number} y
   * @param {string} colour
   * @param {number} thickness
   */
  outline({ x, width }, y, colour, thickness) {
    const { context } = this;
    const inset = thickness / 2;
    context.globalAlpha = 1;
    context.strokeStyle = this.colour(colour);
    context.lineWidth = thickness;
    context.beginPath();
    context.roundRect(x + inset, y + inset, width - 1 - thickness, ROW_HEIGHT - 1 - thickness, 3);
    context.stroke();
  }

  /**
   * @param {Box} box
   * @param {number} y
   * @param {string} colour
   * @param {number} opacity
   */
  #fill({ x, width }, y, colour, opacity) {
    const { context } = this;
    const left = Math.round(x);
    const inner = Math.max(1, Math.round(x + width) - left - 1);
    context.globalAlpha = opacity;
    context.fillStyle = this.colour(colour);
    if (width < NARROWEST_LABELLED) return context.fillRect(left, y, inner, ROW_HEIGHT - 1);
    context.beginPath();
    context.roundRect(left, y, inner, ROW_HEIGHT - 1, 3);
    context.fill();
  }

  /**
   * The name, and the share or the change if there is room for it.
   * @param {Node} node
   * @param {Change | undefined} change
   * @param {Box} box
   * @param {number} y
   * @param {number} opacity
   */
  #label(node, change, { x, width }, y, opacity) {
    const { context, model } = this;
    const room = width - 2 * PADDING;
    const name = this.#fit(drawnName(this.model.profile, node), room);
    context.globalAlpha = opacity;
    context.fillStyle = this.colour("ink");
    context.fillText(name, x + PADDING, y + ROW_HEIGHT / 2);

    if (change && !change.significant) return;
    const note =
      (change && model.comparison?.spellChange(change)) ?? spellShare(model.share(node.weight));
    const noteWidth = context.measureText(note).width;
    if (context.measureText(name).width + noteWidth + 2 * PADDING > room) return;
    context.globalAlpha = opacity * 0.65;
    context.fillText(note, x + width - PADDING - noteWidth - 1, y + ROW_HEIGHT / 2);
  }

  /**
   * @param {string} name
   * @param {number} room
   */
  #fit(name, room) {
    let length = Math.min(name.length, Math.ceil(room / NARROWEST_CHARACTER));
    for (;;) {
      const text = length < name.length ? `${name.slice(0, length)}…` : name;
      const { width } = this.context.measureText(text);
      if (width <= room || !length) return text;
      length = Math.floor((length * room) / width);
    }
  }
}
