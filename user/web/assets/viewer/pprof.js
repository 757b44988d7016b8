// Writes the selected samples as a pprof file, spelled as formats/pprof.h spells them. The numbers
// are the fields of formats/pprof.proto.

import { element } from "viewer/dom.js";
import { extentOf } from "viewer/extent.js";
import { eachSample, STATE_COUNT } from "viewer/selection.js";

/** @import { Origin } from "viewer/decode.js" */
/** @import { Model } from "viewer/model.js" */

/** By enum thread_state, and by enum frame_kind. */
const STATE_NAMES = ["", "holding_gil", "runnable", "waiting_gil", "waiting"];
const KIND_NAMES = ["python", "native", "kernel", "gc", "wait", "marker", "thread", "process"];
const CHUNK_SIZE = 1 << 16;
const DOWNLOAD_PATIENCE = 60_000;

/** @param {number} value */
function varint(value) {
  const bytes = [];
  for (; value >= 128; value = Math.floor(value / 128)) bytes.push(128 + (value % 128));
  bytes.push(value);
  return bytes;
}

/**
 * Encodes fields that are numbers or bytes.
 * @param {Record<number, number | number[]>} fields
 * @returns {number[]}
 */
function message(fields) {
  const parts = Object.entries(fields).map(([field, value]) =>
    typeof value === "number"
      ? varint(Number(field) * 8).concat(varint(Math.round(value)))
      : varint(Number(field) * 8 + 2).concat(varint(value.length), value),
  );
  return /** @type {number[]} */ ([]).concat(...parts);
}

class Writer {
  /** @type {Uint8Array<ArrayBuffer>[]} */
  chunks = [];
  /** @type {number[]} */
  pending = [];
  strings = new Map([["", 0]]);
  /** @type {Set<number>} */
  frames = new Set();

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.profile = model.profile;
  }

  /** @param {Record<number, number | number[]>} fields */
  emit(fields) {
    for (const byte of message(fields)) this.pending.push(byte);
    if (this.pending.length > CHUNK_SIZE) this.chunks.push(Uint8Array.from(this.pending.splice(0)));
  }

  /** @param {string} text */
  index(text) {
    if (!this.strings.has(text)) this.strings.set(text, this.strings.size);
    return this.strings.get(text) ?? 0;
  }

  header() {
    const { mode, types, unit, rate, sampler, start, losses } = this.profile.info;
    const span = extentOf(this.model);
    const merged = span.recorded !== null && { runs: 1, recorded: Math.round(span.recorded * 1e6) };
    const value = message({ 1: this.index(types[1]), 2: this.index(unit) });
    this.emit({ 1: message({ 1: this.index(types[0]), 2: this.index("count") }) });
    this.emit({ 1: value, 11: value, 12: rate && 1e9 / rate });
    this.emit({ 9: start && (start + span.start) * 1e6, 10: (span.end - span.start) * 1e6 });
    if (!this.profile.samples.hasValues) this.emit({ 14: this.index(types[0]) });
    for (const [key, value] of Object.entries({ mode, rate, sampler, ...losses, ...merged })) {
      if (value) this.emit({ 13: this.index(`pybpf.${key}=${value}`) });
    }
  }

  /**
   * @param {Origin} origin
   * @param {number} state
   */
  labels({ labels }, state) {
    const all = { thread_state: STATE_NAMES[state], ...Object.fromEntries(labels) };
    return Object.entries(all).flatMap(([key, value]) => {
      const content =
        typeof value === "number" ? message({ 3: value }) : message({ 2: this.index(value) });
      return value ? message({ 3: message({ 1: this.index(key) }).concat(content) }) : [];
    });
  }

  /** One for each combination of stack, origin and state. */
  samples() {
    const { samples, stacks, info } = this.profile;
    const scale = info.unit === "nanoseconds" ? 1000 : 1;
    /** @type {Map<number, {sample: number, ticks: number, values: number}>} */
    const sums = new Map();
    const add = (/** @type {number} */ sample) => {
      const pair = samples.stack[sample] * info.origins.length + samples.origin[sample];
      const key = pair * STATE_COUNT + samples.state[sample];
      const sum = sums.get(key) ?? { sample, ticks: 0, values: 0 };
      sum.ticks += samples.ticks[sample];
      sum.values += samples.values[sample];
      sums.set(key, sum);
    };
    for (const slice of this.model.current.slices) {
      eachSample(this.profile, this.model.filter, slice, add);
    }
    for (const { sample, ticks, values } of sums.values()) {
      const stack = samples.stack[sample];
      const locations = [];
      for (let at = stacks.start[stack + 1] - 1; at >= stacks.start[stack]; at--) {
        this.frames.add(stacks.frames[at]);
        locations.push(...varint(stacks.frames[at] + 1));
      }
      const body = message({ 1: locations, 2: [ticks, values * scale].flatMap(varint) });
      const labels = this.labels(info.origins[samples.origin[sample]], samples.state[sample]);
      this.emit({ 2: body.concat(labels) });
    }
  }

  locations() {
    const { frames, functionOf, info } = this.profile;
    const text = (/** @type {number} */ id) => this.index(info.strings[id]);
    const written = new Set();
    for (const frame of this.frames) {
      const id = functionOf[frame] + 1;
      this.emit({ 4: message({ 1: frame + 1, 4: message({ 1: id, 2: frames.line[frame] }) }) });
      if (written.has(id)) continue;
      written.add(id);
      const names = { 2: text(frames.name[frame]), 4: text(frames.file[frame]) };
      const ours = {
        1000: text(frames.shortFile[frame]),
        1001: this.index(KIND_NAMES[frames.kind[frame]]),
      };
      this.emit({ 5: message({ 1: id, ...names, 5: frames.firstLine[frame], ...ours }) });
    }
  }

  write() {
    this.header();
    this.samples();
    this.locations();
    const encoder = new TextEncoder();
    for (const text of this.strings.keys()) this.emit({ 6: [...encoder.encode(text)] });
    return new Blob([...this.chunks, Uint8Array.from(this.pending)]);
  }
}

/** @param {Model} model */
export async function downloadPprof(model) {
  const gzipped = new Writer(model).write().stream().pipeThrough(new CompressionStream("gzip"));
  const href = URL.createObjectURL(await new Response(gzipped).blob());
  Object.assign(element("a", ""), { href, download: "selection.pb.gz" }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_PATIENCE);
}
