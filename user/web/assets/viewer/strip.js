// The strip of activity over time, on which ranges are selected.

import { find, freshCanvas, palette, part } from "viewer/dom.js";
import { slicesIn, spanOf, STATE_COUNT } from "viewer/selection.js";
import { spellMoment, spellTime } from "viewer/spell.js";
import { changeView } from "viewer/view.js";

/** @import { Profile, Slice } from "viewer/decode.js" */
/** @import { Model } from "viewer/model.js" */

const HEIGHT = 46;
const BAR_WIDTH = 5;
const SHORTEST_DRAG = 3;
const KEY_STEPS = 20;
const LONG_SPAN = 12 * 3600 * 1000;
/** From the bottom up: an enum thread_state, and its colour. */
const LAYERS = /** @type {const} */ ([
  [1, "own"],
  [0, "native"],
  [3, "gc"],
  [2, "kernel"],
  [4, "wait"],
]);

/**
 * For each bar, the weight in each state. A slice is spread evenly over the bars that it covers.
 * @param {Slice[]} slices
 * @param {Float64Array[]} activity
 * @param {number} count
 */
function spread(slices, activity, count) {
  const { start, end } = spanOf(slices);
  const bars = Array.from({ length: count }, () => new Float64Array(STATE_COUNT));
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
  /** @type {Model | null} */
  model = null;
  /** @type {number | null} Where the drag under way began. */
  dragStart = null;

  constructor() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      this.dragStart = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (this.dragStart !== null) this.#paint(this.#dragged(this.dragStart, event.offsetX));
    };
    canvas.onpointerup = (event) => {
      if (this.dragStart !== null)
        changeView({ range: this.#dragged(this.dragStart, event.offsetX) });
    };
    canvas.onlostpointercapture = () => (this.dragStart = null);
    canvas.onkeydown = (event) => this.#press(event);
    this.recent.onchange = () => changeView({ range: this.recent.value });
    part("compare").onclick = () => this.toggleBaseline();
  }

  /** @param {Model} model */
  render(model) {
    const { profile, view } = model;
    this.model = model;
    part("strip").hidden = profile.slices.length < 2 || !!profile.info.diff;
    if (part("strip").hidden) return;
    this.recent.value = view.range;
    if (this.recent.selectedIndex < 0) this.recent.value = "dragged";
    const compare = find("compare", HTMLButtonElement);
    compare.disabled = !view.range && !view.baseline;
    compare.textContent = view.baseline ? "Stop comparing" : "Use as baseline";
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
    const colour = palette();
    const bars = spread(this.#slices, activity, Math.round(this.canvas.clientWidth / BAR_WIDTH));
    const tallest = Math.max(...bars.map((bar) => bar.reduce((sum, weight) => sum + weight)));
    bars.forEach((bar, i) => {
      let y = HEIGHT;
      for (const [state, name] of LAYERS) {
        const height = (bar[state] / (tallest || 1)) * (HEIGHT - 3);
        context.fillStyle = colour(name);
        context.fillRect(i * BAR_WIDTH, (y -= height), BAR_WIDTH - 1, height);
      }
    });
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
