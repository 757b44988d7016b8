// Groups frames, which differ by line, into functions, and says what kind of code each is.

import { printable } from "viewer/spell.js";

/** @import { Frames, Stacks } from "viewer/decode.js" */

/**
 * @typedef {keyof typeof CATEGORIES} Category
 *
 * @typedef {object} Func
 * @property {number} id Its index in this profile.
 * @property {string} key Names it in URLs, and from one update to the next.
 * @property {string} name
 * @property {string} file As it is shown.
 * @property {string} place That, with the first line where the file has a namesake.
 * @property {string} path Of its source, or "".
 * @property {number} firstLine
 * @property {Category} category
 * @property {number} shade From 0 to 1, the same throughout a file.
 */

export const CATEGORIES = {
  own: "Own code",
  library: "Libraries",
  native: "Native",
  kernel: "Kernel",
  gc: "GC",
  wait: "Waiting",
  await: "Awaiting (suspended tasks)",
  marker: "Missing frames",
  group: "Process or thread",
};

/** @type {Category[]} By enum frame_kind. */
const CATEGORY_OF_KIND = ["own", "native", "kernel", "gc", "wait", "marker", "group", "group"];
const PROCESS_KIND = 7;
/** As frame_stands_for_library: of the native kind, but for a library's code in any language. */
const STANDS_FOR_LIBRARY = /^\[(import |no own code: )/;
/** As in frame_is_await. */
const AWAIT_PREFIX = "[await: ";

/**
 * FNV-1a.
 * @param {string} text
 */
function hash(text) {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value >>> 0;
}

/**
 * @param {Frames} frames
 * @param {number} frame
 * @param {string[]} strings
 * @returns {Omit<Func, "id">}
 */
function describe(frames, frame, strings) {
  const name = strings[frames.name[frame]];
  const path = strings[frames.file[frame]];
  const file = strings[frames.shortFile[frame]];
  const firstLine = frames.firstLine[frame];
  const kind = CATEGORY_OF_KIND[frames.kind[frame]];
  const category = kind === "wait" && name.startsWith(AWAIT_PREFIX) ? "await" : kind;
  const isLibrary =
    category === "own"
      ? !frames.isOwn[frame]
      : category === "native" && STANDS_FOR_LIBRARY.test(name);
  return {
    key: hash([category, name, path || file, firstLine].join("\n")).toString(36),
    name: printable(name),
    file: printable(file),
    place: printable(file),
    path,
    firstLine,
    category: isLibrary ? "library" : category,
    shade: (hash(file || name) % 101) / 100,
  };
}

/**
 * @param {Frames} frames
 * @param {string[]} strings
 */
function listFunctions(frames, strings) {
  /** @type {Func[]} */
  const functions = [];
  /** @type {Map<string, number>} */
  const ids = new Map();
  const functionOf = frames.kind.map((kind, frame) => {
    const file = frames.file[frame] || frames.shortFile[frame];
    const identity = `${kind} ${frames.name[frame]} ${file} ${frames.firstLine[frame]}`;
    const id = ids.get(identity) ?? functions.length;
    if (id === functions.length) {
      ids.set(identity, id);
      functions.push({ id, ...describe(frames, frame, strings) });
    }
    return id;
  });
  tellNamesakesApart(functions);
  return { functions, functionOf };
}

/** @param {Func[]} functions */
function tellNamesakesApart(functions) {
  /** @type {Map<string, Func>} */
  const firsts = new Map();
  for (const func of functions) {
    const label = `${func.name}\n${func.path}`;
    const first = firsts.get(label);
    if (!first) firsts.set(label, func);
    else if (first.firstLine && func.firstLine) {
      for (const one of [first, func]) one.place = `${one.file}:${one.firstLine}`;
    }
  }
}

/**
 * `calls` is `stacks.frames` with each frame's function in its place. `firstCall` is where each
 * stack starts once the frames that name its process and thread are left out. `isTask` is 1
 * for the stacks of suspended tasks.
 * @param {Frames} frames
 * @param {Stacks} stacks
 * @param {string[]} strings
 */
export function groupFunctions(frames, stacks, strings) {
  const { functions, functionOf } = listFunctions(frames, strings);
  const calls = new Uint32Array(stacks.frames.length);
  for (let i = 0; i < calls.length; i++) calls[i] = functionOf[stacks.frames[i]];

  const firstCall = stacks.start.slice(0, -1);
  const processOf = new Int32Array(stacks.count).fill(-1);
  const isTask = new Uint8Array(stacks.count);
  for (let stack = 0; stack < stacks.count; stack++) {
    let at = firstCall[stack];
    for (; at < stacks.start[stack + 1] && functions[calls[at]].category === "group"; at++) {
      if (frames.kind[stacks.frames[at]] === PROCESS_KIND) processOf[stack] = calls[at];
    }
    firstCall[stack] = at;
    const end = stacks.start[stack + 1];
    isTask[stack] = +(at < end && functions[calls[end - 1]].category === "await");
  }
  const byKey = new Map(functions.map((func) => [func.key, func]));
  const hasTasks = isTask.includes(1);
  return { functions, functionOf, byKey, calls, firstCall, processOf, isTask, hasTasks };
}

/**
 * Marks the functions whose name or file holds `query`, in any case. /Slashes/ make it a regular
 * expression. Gives null for a query that asks nothing, and throws for a malformed one.
 * @param {Func[]} functions
 * @param {string} query
 */
export function searchFunctions(functions, query) {
  if (!query) return null;
  const source = /^\/(.+)\/$/.exec(query)?.[1] ?? query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(source, "i");
  return Uint8Array.from(
    functions,
    ({ name, file }) => +(pattern.test(name) || pattern.test(file)),
  );
}
