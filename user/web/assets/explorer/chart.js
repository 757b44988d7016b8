// The strip: a lane each for CPU, waits and tasks, on which a drag zooms.

import { CPU, kindsOf, spellRate } from "explorer/kinds.js";
import { floorTo, spellRange, stepFor } from "explorer/period.js";
import { DAY, spellLength, spellLocal, spellSpan } from "explorer/times.js";
import { changeView } from "explorer/view.js";
import { element, find, freshCanvas, onDrag, palette, part, showTooltip } from "viewer/dom.js";
import { legendEntry } from "viewer/header.js";
import { spellCounted } from "viewer/spell.js";

/** @import { Lane } from "explorer/kinds.js" */
/** @import { Sides } from "explorer/loader.js" */
/** @import { Rates } from "explorer/rates.js" */
/** @typedef {{top: number, bottom: number, scale: number}} Frame A lane's pixels, and those a unit. */

const LANE_HEIGHTS = [104, 76, 56];
const CAPTION_HEIGHT = 20;
const AXIS_HEIGHT = 18;
const SHORTEST_DRAG = 3;
const TICK_WIDTH = 70;
const HATCH_WIDTH = 7;
const PARTIAL_ALPHA = 0.4;
const FONT = "11px Inter, system-ui, sans-serif";

/** @param {number} value Up to a round number. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  const round = [1, 1.5, 2, 3, 4, 5, 6, 8].find((digit) => digit * power >= value * 0.9999);
  return (round ?? 10) * power;
}

class Painter {
  colour = palette();

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {Sides} sides
   */
  constructor(context, width, sides) {
    this.context = context;
    this.width = width;
    this.sides = sides;
    this.period = sides.current.period;
    context.font = FONT;
  }

  /** @param {number} step Where it starts. */
  xOf(step) {
    const { since, until, step: size } = this.period;
    return Math.round(Math.min(1, (step * size) / (until - since)) * this.width);
  }

  /**
   * @param {Lane} lane
   * @param {number} top
   * @param {number} bottom
   */
  lane(lane, top, bottom) {
    const { context, sides } = this;
    const earlier = sides.baseline?.total.series(lane) ?? [];
    const most = roundUp(Math.max(...sides.current.total.series(lane), ...earlier) || 1);
    const line = top + CAPTION_HEIGHT;
    const frame = { top: line, bottom, scale: (bottom - line) / most };
    context.fillStyle = this.colour("line");
    context.fillRect(0, line, this.width, 1);
    context.fillRect(0, bottom, this.width, 1);
    context.fillStyle = this.colour("faint");
    const scale = `${Number(most.toPrecision(2)).toLocaleString("en-US", { maximumFractionDigits: 6 })}`;
    const unit = most === 1 ? lane.unit.slice(0, -1) : lane.unit;
    context.fillText(`${lane.name} · ${scale} ${unit} at this line`, 4, line - 4);
    this.gaps(lane, frame);
    this.bars(lane, frame);
    if (sides.baseline) this.outline(sides.baseline, lane, frame);
  }

  /**
   * @param {Lane} lane
   * @param {Frame} frame
   */
  gaps(lane, { top, bottom }) {
    const { context } = this;
    context.save();
    context.beginPath();
    this.sides.current.lengthsOf(lane).forEach((length, i) => {
      if (!length) context.rect(this.xOf(i), top, this.xOf(i + 1) - this.xOf(i), bottom - top);
    });
    context.clip();
    context.beginPath();
    for (let x = top - bottom; x < this.width; x += HATCH_WIDTH) {
      context.moveTo(x, bottom);
      context.lineTo(x + bottom - top, top);
    }
    context.strokeStyle = this.colour("wait");
    context.stroke();
    context.restore();
  }

  /**
   * @param {Lane} lane
   * @param {Frame} frame
   */
  bars(lane, { bottom, scale }) {
    const { context } = this;
    const { steps, total } = this.sides.current;
    steps.forEach((step, i) => {
      const [x, width] = [this.xOf(i), this.xOf(i + 1) - this.xOf(i)];
      let y = bottom;
      context.globalAlpha = step?.isPartial ? PARTIAL_ALPHA : 1;
      for (const { id, colour } of kindsOf(lane)) {
        const height = (total.rates.get(id)?.[i] ?? 0) * scale;
        context.fillStyle = this.colour(colour);
        context.fillRect(x, (y -= height), width > 4 ? width - 1 : width, height);
      }
    });
    context.globalAlpha = 1;
  }

  /**
   * @param {Rates} baseline
   * @param {Lane} lane
   * @param {Frame} frame
   */
  outline(baseline, lane, { bottom, scale }) {
    const { context } = this;
    const lengths = baseline.lengthsOf(lane);
    context.beginPath();
    baseline.total.series(lane).forEach((rate, i) => {
      if (!lengths[i]) return;
      context[lengths[i - 1] ? "lineTo" : "moveTo"](this.xOf(i), bottom - rate * scale);
      context.lineTo(this.xOf(i + 1), bottom - rate * scale);
    });
    context.strokeStyle = this.colour("ink");
    context.stroke();
  }

  /** @param {number} top */
  axis(top) {
    const { context, width } = this;
    const { since, until } = this.period;
    const every = stepFor(0, ((until - since) * TICK_WIDTH) / width);
    context.fillStyle = this.colour("faint");
    // A day may be an hour longer than the others.
    const next = (/** @type {number} */ time) =>
      Math.max(floorTo(time + 1.25 * every, every), time + every / 2);
    for (let time = floorTo(since, every); time < until; time = next(time)) {
      const x = Math.round(((time - since) / (until - since)) * width);
      const [date, clock] = spellLocal(time).split(" ");
      const text = clock === "00:00" || every >= DAY ? date : clock;
      if (x < 0 || x + context.measureText(text).width + 4 > width) continue;
      context.fillRect(x, top, 1, 5);
      context.fillText(text, x + 3, top + 13);
    }
  }
}

/**
 * @param {Sides} sides
 * @param {Lane[]} lanes
 * @param {number} i
 */
function describeStep({ current, baseline }, lanes, i) {
  const { since, until, step: size } = current.period;
  const step = current.steps[i];
  const span = spellSpan(since + i * size, Math.min(until, since + (i + 1) * size));
  const figures = current.kinds.flatMap(({ id, name, colour, lane }) => {
    const rate = current.total.rates.get(id)?.[i];
    return rate ? legendEntry(colour, `${name}: ${spellRate(rate)} ${lane.unit}`) : [];
  });
  const earlier = lanes.map((lane) => {
    const rate = baseline?.lengthsOf(lane)[i] ? baseline.total.series(lane)[i] : undefined;
    return rate !== undefined && element("span", "", `Baseline: ${spellRate(rate)} ${lane.unit}`);
  });
  const notes = step
    ? [
        !figures.length && "No selected samples",
        `${spellLength(Math.round(step.length / 1e8) * 100)} recorded on ${spellCounted(step.hosts, "host")}`,
        step.isPartial && "Incomplete: fewer hosts than just before",
      ]
    : ["Nothing was recorded"];
  const said = notes.map((note) => note && element("span", "faint", note));
  return [element("b", "", span), ...figures, ...earlier, ...said];
}

export class Chart {
  canvas = find("strip-canvas", HTMLCanvasElement);
  /** @type {Sides | null} */
  sides = null;
  /** @type {Lane[]} */
  lanes = [];

  constructor() {
    const { canvas } = this;
    onDrag(
      canvas,
      (a, b) => this.#paint(this.#dragged(a, b)),
      (a, b) => this.#zoom(this.#dragged(a, b)),
    );
    canvas.addEventListener("pointermove", (event) => {
      if (!this.sides) return;
      showTooltip(event, describeStep(this.sides, this.lanes, this.#stepAt(event.offsetX)));
    });
    canvas.onpointerleave = () => (part("tooltip").hidden = true);
    canvas.onpointercancel = () => this.#paint(null);
  }

  /**
   * @param {Sides} sides
   * @param {Lane[]} lanes
   */
  render(sides, lanes) {
    if (sides !== this.sides) part("tooltip").hidden = true;
    this.sides = sides;
    this.lanes = lanes.length ? lanes : [CPU];
    this.#paint(null);
  }

  /** @param {number} x */
  #stepAt(x) {
    if (!this.sides) return 0;
    const { period, steps } = this.sides.current;
    const step = ((x / this.canvas.clientWidth) * (period.until - period.since)) / period.step;
    return Math.max(0, Math.min(Math.floor(step), steps.length - 1));
  }

  /**
   * Its first step and the one after its last; null for a click.
   * @param {number} a
   * @param {number} b
   */
  #dragged(a, b) {
    if (Math.abs(a - b) < SHORTEST_DRAG) return null;
    return [this.#stepAt(Math.min(a, b)), this.#stepAt(Math.max(a, b)) + 1];
  }

  /** @param {number[] | null} steps */
  #zoom(steps) {
    if (!steps || !this.sides) return this.#paint(null);
    const { since, until, step } = this.sides.current.period;
    const [from, to] = steps.map((i) => Math.min(until, since + i * step));
    changeView({ range: spellRange(from, to) });
  }

  /** @param {number[] | null} dragged */
  #paint(dragged) {
    if (!this.sides) return;
    const width = this.canvas.clientWidth;
    const heights = LANE_HEIGHTS.slice(0, this.lanes.length);
    const height = heights.reduce((sum, one) => sum + one);
    const context = freshCanvas(this.canvas, width, height + AXIS_HEIGHT);
    const painter = new Painter(context, width, this.sides);
    let top = 0;
    this.lanes.forEach((lane, i) => painter.lane(lane, top, (top += heights[i])));
    painter.axis(height);
    part("strip").style.setProperty("--height", `${height}px`);
    if (!dragged) return;
    const [from, to] = dragged.map((step) => painter.xOf(step));
    context.fillStyle = painter.colour("accent");
    context.globalAlpha = 0.2;
    context.fillRect(from, 0, to - from, height);
  }
}
