// The flame graph's pointer, keys and scrolling. The canvas is only as tall as the window.

import { element, find, freshCanvas, part, refill, showTooltip } from "viewer/dom.js";
import { layOut, Painter, ROW_HEIGHT } from "viewer/flame_paint.js";
import { describeChange } from "viewer/rows.js";
import { spellShare } from "viewer/spell.js";
import { explainAwait, spellMeanTasks, weightOfTasks } from "viewer/tasks.js";
import { pathOf } from "viewer/tree.js";
import { changeView } from "viewer/view.js";

/** @import { Box } from "viewer/flame_paint.js" */
/** @import { Model } from "viewer/model.js" */
/** @import { Node } from "viewer/tree.js" */

/**
 * @param {Model} model
 * @param {Node} node
 */
function describeTasks({ profile, current, tree }, node) {
  if (!current.ofTasks) return [];
  const weight = weightOfTasks(profile, current.weights, tree().stacksOf(node));
  const lines = [spellMeanTasks(profile, current.slices, weight), explainAwait(node.func)];
  return lines.filter(Boolean).map((line) => element("span", "", line));
}

/**
 * @param {Model} model
 * @param {Node} node
 */
function describe(model, node) {
  const share = model.share(node.weight);
  const change = model.comparison?.change(node.baseline, node.weight, node.func, "total");
  const told = change && describeChange(model, change);
  return [
    element("b", "", node.func?.name ?? "all"),
    element("span", "faint", node.func?.place ?? ""),
    element(
      "span",
      "",
      `${model.spellWeight(node.weight)} · ${spellShare(share)}`,
      !!told &&
        ` · was ${told.before}, ${told.change}${change.significant ? "" : ", within noise"}`,
    ),
    ...describeTasks(model, node),
  ];
}

/** @param {Node} node */
function zoomTo(node) {
  changeView({ zoom: pathOf(node), selected: node.func?.key ?? "" });
}

export class Flame {
  scroller = part("flame");
  canvas = find("flame-canvas", HTMLCanvasElement);
  tooltip = part("tooltip");
  /** @type {{model: Model, zoomed: Node, rows: Box[][]} | null} */
  shown = null;
  /** The path of the frame that the arrow keys move from. */
  cursor = "";

  constructor() {
    this.scroller.onscroll = () => this.#paint();
    this.scroller.onfocus = this.scroller.onblur = () => this.#paint();
    this.scroller.onkeydown = (event) => this.#press(event);
    this.canvas.onpointermove = (event) => this.#hover(event);
    this.canvas.onpointerleave = () => (this.tooltip.hidden = true);
    this.canvas.onclick = (event) => {
      const node = this.#nodeAt(event);
      if (node) zoomTo(node);
    };
  }

  /** @param {Model} model */
  render(model) {
    const tree = model.tree();
    const zoomed = tree.find(model.view.zoom);
    const rows = layOut(tree, zoomed, this.scroller.clientWidth);
    const previous = this.shown?.model.view;
    this.shown = { model, zoomed, rows };
    part("flame-extent").style.height = `${rows.length * ROW_HEIGHT}px`;
    if (previous?.zoom !== model.view.zoom || previous.tab !== model.view.tab) {
      this.cursor = model.view.zoom;
      this.tooltip.hidden = true;
      this.#reveal(zoomed);
    }
    this.#paint();
  }

  #paint() {
    if (!this.shown) return;
    const { model, zoomed, rows } = this.shown;
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    const painter = new Painter(freshCanvas(this.canvas, clientWidth, clientHeight), model, zoomed);
    const cursor = this.scroller.matches(":focus-visible") && model.tree().find(this.cursor);
    const limit = Math.min(rows.length, (scrollTop + clientHeight) / ROW_HEIGHT);
    for (let row = Math.floor(scrollTop / ROW_HEIGHT); row < limit; row++) {
      const y = row * ROW_HEIGHT - scrollTop;
      for (const box of rows[row]) {
        painter.paint(box, y);
        if (box.node === cursor) painter.outline(box, y, "accent", 2);
      }
    }
  }

  /** @param {Node} node */
  #reveal(node) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = node.depth * ROW_HEIGHT;
    if (top < scrollTop || top + 2 * ROW_HEIGHT > scrollTop + clientHeight) {
      this.scroller.scrollTop = top - clientHeight / 3;
    }
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const row = this.shown?.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.node;
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const node = this.#nodeAt(event);
    this.tooltip.hidden = !node;
    this.canvas.style.cursor = node ? "pointer" : "";
    if (!node || !this.shown) return;
    showTooltip(event, describe(this.shown.model, node));
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (!this.shown || event.altKey || event.ctrlKey || event.metaKey) return;
    const { model, zoomed, rows } = this.shown;
    const node = model.tree().find(this.cursor);
    if (event.key === "Enter") zoomTo(node);
    else if (event.key === "Backspace") zoomTo(zoomed.parent ?? zoomed);
    else if (event.key.startsWith("Arrow")) this.#moveTo(model, neighbour(rows, node, event.key));
    else return;
    event.preventDefault();
  }

  /**
   * @param {Model} model
   * @param {Node} node
   */
  #moveTo(model, node) {
    this.cursor = pathOf(node);
    this.#reveal(node);
    refill(part("announcement"), describe(model, node));
    changeView({ selected: node.func?.key ?? "" }, "walk");
  }
}

/**
 * The frame that an arrow key leads to; `node` itself at an edge.
 * @param {Box[][]} rows
 * @param {Node} node
 * @param {string} key
 */
function neighbour(rows, node, key) {
  const nodesAt = (/** @type {number} */ depth) =>
    rows[depth]?.flatMap((box) => box.node ?? []) ?? [];
  if (key === "ArrowUp") return node.parent ?? node;
  if (key === "ArrowDown") return nodesAt(node.depth + 1).find((n) => n.parent === node) ?? node;
  const row = nodesAt(node.depth);
  return row[row.indexOf(node) + (key === "ArrowLeft" ? -1 : 1)] ?? node;
}
