// Reads the encoding that web/viewer_data.c writes and describes.

import { groupFunctions } from "viewer/functions.js";

/**
 * @typedef {[key: string, value: string | number, isOfThread: boolean]} Label
 * @typedef {ReturnType<typeof readOrigin>} Origin
 *
 * @typedef {object} Slice A span of time, in milliseconds from the profile's start.
 * @property {number} start
 * @property {number} end
 * @property {number} first Its first sample.
 * @property {number} limit The sample after its last.
 *
 * @typedef {object} Diff How `diff` compared the two slices, the older first.
 * @property {string[]} names
 * @property {number[]} scales Of their weights.
 * @property {string} basis What the scaled weights are, or "".
 * @property {number[]} sweeps Of tasks, that each side rests on; 0 in any other mode.
 * @property {boolean} byShare
 * @property {number} threshold The likelihood ratio that sampling cannot explain.
 * @property {number} margin What the runs' spread explains, as a part of both sides together.
 * @property {number[][]} margins Frames, each with that margin for its self and its total.
 *
 * @typedef {object} Presence Which recordings of a merged profile have which samples.
 * @property {number[][]} sets Of origins and states, each as origin * STATE_COUNT + state.
 * @property {[slice: number, set: number, microseconds: number, isSum: boolean][]} recordings
 *
 * @typedef {object} IncidentThread
 * @property {number} pid
 * @property {number} tid
 * @property {string} name
 * @property {boolean} isCulprit In a death, it got the signal.
 * @property {string} lock What it waits for in a deadlock.
 * @property {number} holder The next thread of the cycle, or 0.
 * @property {string[]} labels Of its request, as KEY=VALUE.
 * @property {number} stack Its index in `incidentStacks`.
 *
 * @typedef {object} Incident Its times are in milliseconds.
 * @property {"death" | "stall" | "deadlock"} kind
 * @property {string} headline
 * @property {number} start From the profile's start, which it may precede.
 * @property {number} moment The same, since 1970.
 * @property {number} length Of a stall; else 0.
 * @property {number} origin
 * @property {string} task Of a stall, or "".
 * @property {string} missing What could not be known, or "".
 * @property {IncidentThread[]} threads
 *
 * @typedef {object} Info
 * @property {string} title
 * @property {string} mode
 * @property {string} measure What the values are, in words.
 * @property {string[]} types pprof's names for the count and the value.
 * @property {string} unit Of the values, as pprof has them; here, time is in microseconds.
 * @property {string} counted What the counts count.
 * @property {number} rate
 * @property {number} sweepRate Sweeps of tasks a second; 0 in any other mode.
 * @property {string} sampler
 * @property {number} recorded Of a merged profile, in milliseconds, without its gaps; else 0.
 * @property {number} start Milliseconds since 1970, or 0.
 * @property {{overrun: number, torn: number, unreadable: number, cut: number}} losses
 * @property {"stored" | "live" | "ended"} status
 * @property {Diff | null} diff
 * @property {Presence} [presence]
 * @property {string[]} strings
 * @property {Label[][]} origins
 * @property {Incident[]} incidents
 * @property {number[][]} incidentStacks Frames, outermost first.
 * @property {number} incidentsLeftOut For lack of room.
 * @property {[string, string | null][]} sources Paths with their text; null if there is none.
 * @property {[string, string][]} sourceNotes Paths, with why their text is missing or in doubt.
 * @property {string} noSource For a file that has neither a text nor a note.
 *
 * @typedef {ReturnType<typeof readFrames>} Frames
 * @typedef {ReturnType<typeof readStacks>} Stacks
 * @typedef {Awaited<ReturnType<typeof decode>>} Profile
 */

class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  number() {
    let value = 0;
    for (let scale = 1; this.at < this.bytes.length; scale *= 128) {
      const byte = this.bytes[this.at++];
      if (byte < 128) return value + byte * scale;
      value += (byte - 128) * scale;
    }
    throw new Error("its data ends too soon");
  }

  text() {
    const size = this.number();
    return new TextDecoder().decode(this.bytes.subarray(this.at, (this.at += size)));
  }

  /** @param {number} count */
  column(count) {
    const values = new Float64Array(count);
    for (let i = 0; i < count; i++) values[i] = this.number();
    return values;
  }

  /** @param {number} count */
  ids(count) {
    const values = new Uint32Array(count);
    for (let i = 0; i < count; i++) values[i] = this.number();
    return values;
  }
}

/** @param {Label[]} labels */
function readOrigin(labels) {
  const get = (/** @type {string} */ name) =>
    String(labels.find(([key]) => key === name)?.[1] ?? "");
  return { labels, pid: get("pid"), tid: get("tid"), thread: get("thread_name") };
}

/** @param {Reader} reader */
function readFrames(reader) {
  const count = reader.number();
  return {
    count,
    kind: reader.ids(count),
    name: reader.ids(count),
    file: reader.ids(count),
    shortFile: reader.ids(count),
    line: reader.ids(count),
    firstLine: reader.ids(count),
    isOwn: reader.ids(count),
  };
}

/**
 * Stack `s` is `frames[start[s]]` up to `frames[start[s + 1]]`, outermost first.
 * @param {Reader} reader
 */
function readStacks(reader) {
  const count = reader.number();
  const frames = new Uint32Array(reader.number());
  const start = new Uint32Array(count + 1);
  let at = 0;
  for (let stack = 0; stack < count; stack++) {
    const shared = reader.number();
    const added = reader.number();
    if (shared) frames.copyWithin(at, start[stack - 1], start[stack - 1] + shared);
    at += shared;
    for (let i = 0; i < added; i++) frames[at++] = reader.number();
    start[stack + 1] = at;
  }
  return { count, start, frames };
}

/** @param {Reader} reader */
function readSlices(reader) {
  let limit = 0;
  return Array.from({ length: reader.number() }, () => {
    const start = reader.number() / 1000;
    const end = reader.number() / 1000;
    return { start, end, first: limit, limit: (limit += reader.number()) };
  });
}

/**
 * @param {Reader} reader
 * @param {Slice[]} slices
 */
function readSamples(reader, slices) {
  const count = slices.at(-1)?.limit ?? 0;
  const stack = reader.ids(count);
  for (const { first, limit } of slices) {
    for (let i = first + 1; i < limit; i++) stack[i] += stack[i - 1];
  }
  const origin = reader.ids(count);
  const state = reader.ids(count);
  const ticks = reader.column(count);
  const values = reader.column(count);
  // Folded stacks have only counts.
  const hasValues = values.some((value) => value > 0);
  return {
    count,
    stack,
    origin,
    state,
    ticks,
    values,
    hasValues,
    weight: hasValues ? values : ticks,
  };
}

/** @param {Blob} gzipped */
export async function decode(gzipped) {
  const inflated = new Response(gzipped.stream().pipeThrough(new DecompressionStream("gzip")));
  const reader = new Reader(new Uint8Array(await inflated.arrayBuffer()));
  /** @type {Info} */
  const header = JSON.parse(reader.text());
  const info = { ...header, origins: header.origins.map(readOrigin) };
  const frames = readFrames(reader);
  const stacks = readStacks(reader);
  const slices = readSlices(reader);
  const samples = readSamples(reader, slices);
  return { info, frames, stacks, slices, samples, ...groupFunctions(frames, stacks, info.strings) };
}
