// The strip of activity over time, on which ranges are selected.

import { element, find, freshCanvas, onDrag, palette, part, refill } from "viewer/dom.js";
import { Incidents, incidentsOf } from "viewer/incidents.js";
import { slicesIn, spanOf, SUSPENDED } from "viewer/selection.js";
import { spellMoment, spellTime } from "viewer/spell.js";
import { meanTasks, spellTasks } from "viewer/tasks.js";
import { changeView } from "viewer/view.js";

/** @import { Incident, Profile, Slice } from "viewer/decode.js" */
/** @import { Model } from "viewer/model.js" */

const HEIGHT = 46;
const BAR_WIDTH = 5;
const SHORTEST_DRAG = 3;
const KEY_STEPS = 20;
const LONG_SPAN = 12 * 3600 * 1000;
/** The range that an incident selects starts this many milliseconds before it. */
const LEAD = 1000;
/** Of the height, where there are suspended tasks above them. */
const SHARE_OF_THREADS = 0.35;
/** @typedef {[layer: number, colour: string][]} Layers From the bottom up. */
/** @type {Layers} By enum thread_state. */
const THREAD_LAYERS = [
  [1, "own"],
  [0, "native"],
  [3, "gc"],
  [2, "kernel"],
  [4, "wait"],
];
/** @type {Layers} */
const TASK_LAYERS = [[SUSPENDED, "await"]];

/**
 * For each bar, the weight in each state. A slice is spread evenly over the bars that it covers.
 * @param {Slice[]} slices
 * @param {Float64Array[]} activity
 * @param {number} count
 */
function spread(slices, activity, count) {
  const { start, end } = spanOf(slices);
  const bars = Array.from({ length: count }, () => new Float64Array(SUSPENDED + 1));
  slices.forEach((slice, i) => {
    const from = ((slice.start - start) / (end - start)) * count;
    const to = ((slice.end - start) / (end - start)) * count;
    for (let bar = Math.floor(from); bar < Math.min(to, count) && from < to; bar++) {
      const overlap = (Math.min(to, bar + 1) - Math.max(from, bar)) / (to - from);
      activity[i].forEach((weight, state) => (bars[bar][state] += weight * overlap));
    }
  });
  return bars;
}

/**
 * @param {Float64Array[]} bars
 * @param {Layers} layers
 */
function tallestOf(bars, layers) {
  return Math.max(...bars.map((bar) => layers.reduce((sum, [layer]) => sum + bar[layer], 0)));
}

/**
 * Fills the canvas from `bottom` up to `top` with its tallest bar.
 * @param {CanvasRenderingContext2D} context
 * @param {Float64Array[]} bars
 * @param {Layers} layers
 * @param {number} top
 * @param {number} bottom
 */
function paintLane(context, bars, layers, top, bottom) {
  const colour = palette();
  const tallest = tallestOf(bars, layers) || 1;
  bars.forEach((bar, i) => {
    let y = bottom;
    for (const [layer, name] of layers) {
      const height = (bar[layer] / tallest) * (bottom - top - 3);
      context.fillStyle = colour(name);
      context.fillRect(i * BAR_WIDTH, (y -= height), BAR_WIDTH - 1, height);
    }
  });
}

/**
 * The scale of the tasks' lane.
 * @param {Model} model
 */
function renderMostTasks({ profile, activity }) {
  const means = activity().map(
    (weights, i) => meanTasks(profile, [profile.slices[i]], weights[SUSPENDED]) ?? 0,
  );
  // A short step can hold a tick more than its length.
  const fullest = Math.max(...means);
  const most = Math.round(fullest) || fullest;
  part("most-tasks").hidden = !most;
  refill(part("most-tasks"), [element("i", "swatch await"), `up to ${spellTasks(most)} waiting`]);
}

/**
 * @param {Profile} profile
 * @param {Slice[]} slices
 */
function spellSpan({ info, slices: all }, slices) {
  const { start, end } = spanOf(slices);
  const withDate = spanOf(all).end > LONG_SPAN;
  const spell = (/** @type {number} */ time) =>
    info.start ? spellMoment(info.start + time, withDate) : spellTime(time);
  return `${spell(start)} – ${spell(end)} (${spellTime(end - start)})`;
}

export class Strip {
  canvas = find("strip-canvas", HTMLCanvasElement);
  recent = find("recent", HTMLSelectElement);
  /** @type {Incidents<Incident>} */
  incidents = new Incidents(({ start, length }) => {
    changeView({ range: this.#rangeOf(length ? start : start - LEAD, start + length + 1) });
  });
  /** @type {Model | null} */
  model = null;

  constructor() {
    const { canvas } = this;
    onDrag(
      canvas,
      (a, b) => this.#paint(this.#dragged(a, b)),
      (a, b) => changeView({ range: this.#dragged(a, b) }),
    );
    canvas.onkeydown = (event) => this.#press(event);
    this.recent.onchange = () => changeView({ range: this.recent.value });
    part("compare").onclick = () => this.toggleBaseline();
  }

  /** @param {Model} model */
  render(model) {
    const { profile, view } = model;
    this.model = model;
    part("strip").hidden =
      (profile.slices.length < 2 && !profile.info.incidents.length) || !!profile.info.diff;
    this.incidents.render(incidentsOf(model));
    if (part("strip").hidden) return;
    this.recent.value = view.range;
    if (this.recent.selectedIndex < 0) this.recent.value = "dragged";
    const compare = find("compare", HTMLButtonElement);
    compare.disabled = !view.range && !view.baseline;
    compare.textContent = view.baseline ? "Stop comparing" : "Use as baseline";
    renderMostTasks(model);
    this.#paint(view.range);
  }

  toggleBaseline() {
    if (!this.model) return;
    const { profile, view } = this.model;
    if (view.baseline) return changeView({ baseline: "", swap: "" });
    const { start, end } = spanOf(slicesIn(profile.slices, view.range));
    if (view.range) changeView({ baseline: this.#rangeOf(start, end), range: "" });
  }

  get #slices() {
    return this.model?.profile.slices ?? [];
  }

  /**
   * The range of the slices that a span of time touches.
   * @param {number} from
   * @param {number} to
   */
  #rangeOf(from, to) {
    const touched = this.#slices.filter(({ start, end }) => end > from && start < to);
    const { start, end } = touched.length ? spanOf(touched) : { start: from, end: to };
    return `${Math.max(0, Math.floor(start))}-${Math.ceil(end)}`;
  }

  /**
   * @param {number} a
   * @param {number} b
   */
  #dragged(a, b) {
    if (Math.abs(a - b) < SHORTEST_DRAG) return "";
    const { start, end } = spanOf(this.#slices);
    const timeAt = (/** @type {number} */ x) =>
      start + (x / this.canvas.clientWidth) * (end - start);
    return this.#rangeOf(timeAt(Math.min(a, b)), timeAt(Math.max(a, b)));
  }

  /**
   * The arrows move the range; with Shift, only its end.
   * @param {KeyboardEvent} event
   */
  #press(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || !this.model) return;
    event.preventDefault();
    const slices = this.#slices;
    const step = Math.ceil(slices.length / KEY_STEPS);
    const chosen = this.model.view.range ? slicesIn(slices, this.model.view.range) : [];
    let count = chosen.length || step;
    let first = slices.indexOf(chosen[0]);
    if (event.shiftKey) count = Math.max(1, count + direction * step);
    else if (chosen.length) first = Math.min(first + direction * step, slices.length - count);
    first = Math.max(0, first);
    const { start, end } = spanOf(slices.slice(first, first + count));
    changeView({ range: this.#rangeOf(start, end) }, "slide");
  }

  /** @param {string} range */
  #paint(range) {
    if (!this.model) return;
    const { profile, view } = this.model;
    const context = freshCanvas(this.canvas, this.canvas.clientWidth, HEIGHT);
    this.#paintBars(context, this.model.activity());
    const chosen = slicesIn(profile.slices, range);
    const baseline = view.baseline ? slicesIn(profile.slices, view.baseline) : [];
    if (baseline.length) this.#paintRange(context, baseline, "faint");
    if (range && chosen.length) this.#paintRange(context, chosen, "accent");
    part("span").textContent =
      (chosen.length ? spellSpan(profile, chosen) : "Nothing in this range") +
      (baseline.length ? ` against ${spellSpan(profile, baseline)}` : "");
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array[]} activity
   */
  #paintBars(context, activity) {
    const bars = spread(this.#slices, activity, Math.round(this.canvas.clientWidth / BAR_WIDTH));
    // On one scale, a thousand tasks would flatten their thread.
    const ofThreads = tallestOf(bars, THREAD_LAYERS) ? SHARE_OF_THREADS : 0;
    const border = tallestOf(bars, TASK_LAYERS) ? Math.round(HEIGHT * (1 - ofThreads)) : 0;
    paintLane(context, bars, TASK_LAYERS, 0, border);
    paintLane(context, bars, THREAD_LAYERS, border, HEIGHT);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Slice[]} slices
   * @param {string} colour
   */
  #paintRange(context, slices, colour) {
    const whole = spanOf(this.#slices);
    const { start, end } = spanOf(slices);
    const scale = this.canvas.clientWidth / (whole.end - whole.start);
    const x = Math.round((start - whole.start) * scale);
    const width = Math.round((end - start) * scale);
    context.fillStyle = context.strokeStyle = palette()(colour);
    context.globalAlpha = 0.2;
    context.fillRect(x, 0, width, HEIGHT);
    context.globalAlpha = 1;
    context.strokeRect(x + 0.5, 0.5, width - 1, HEIGHT - 1);
  }
}
