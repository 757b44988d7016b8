// Profiles made by hand, so that what the viewer should show is known exactly.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { ROOT, scratch } from "./harness.js";

const SECOND = 1_000_000_000n;
const TICK = 10_000_000;
const FIRST_START = 1_700_000_000n;
const WINDOW_SECONDS = 10n;

export const APP = scratch(
  "app.py",
  `def main():
    parse()
    render()

def parse():
    return loads("<b>text</b>")

def render():
    render()
`,
);

const FUNCTIONS = {
  main: { file: APP, first: 1 },
  parse: { file: APP, first: 5 },
  render: { file: APP, first: 8 },
  loads: { file: "/venv/site-packages/fast.py" },
  memcpy: { kind: "native" },
  schedule: { kind: "kernel" },
  "[gc]": { kind: "gc" },
  "[lock]": { kind: "wait" },
  "[sleep]": { kind: "wait" },
};

/**
 * Writes a pprof file of the `index`th 10 seconds, at 100 Hz. A sample is its ticks, its stack and
 * its labels. A stack is like "main:2 parse:6", or a list of {name, file, line}. With
 * {kind, second, thread} in place of the ticks, it is a death by SIGKILL or a stall of 2 seconds.
 */
export function madeWindow(name, index, samples, comments = [], type = ["wall", "nanoseconds"]) {
  const start = (FIRST_START + BigInt(index) * WINDOW_SECONDS) * SECOND;
  const mode = type[0] === "task_wall" ? "tasks" : "wall";
  const bytes = encode(
    start,
    WINDOW_SECONDS * SECOND,
    samples,
    [`mode=${mode}`, ...comments],
    type,
  );
  return scratch(`${name}.pb.gz`, bytes);
}

/** Writes such samples as a window of the store `folder`. `start` is in milliseconds since 1970. */
export function storeWindow(
  folder,
  start,
  samples,
  { seconds = 60, mode = "cpu", comments = [] } = {},
) {
  const type = [mode === "tasks" ? "task_wall" : mode, "nanoseconds"];
  const facts = ["store_version=1", `mode=${mode}`, ...comments];
  const bytes = encode(BigInt(start) * 1_000_000n, BigInt(seconds) * SECOND, samples, facts, type);
  const hasIncidents = samples.some(([ticks]) => typeof ticks === "object");
  const id =
    createHash("sha256").update(bytes).digest("hex").slice(0, 14) + (hasIncidents ? "ff" : "00");
  const time = new Date(start).toISOString().replace(/[-:]/g, "");
  mkdirSync(folder, { recursive: true });
  // As the store does, so that a server never meets half a window.
  writeFileSync(`${folder}/.pybpf-partial`, bytes);
  renameSync(`${folder}/.pybpf-partial`, `${folder}/pybpf-${time}-${id}.pb.gz`);
}

function encode(start, length, samples, comments, type) {
  const strings = [""];
  const text = (value = "") =>
    strings.includes(value) ? strings.indexOf(value) : strings.push(value) - 1;
  const fields = [];
  const location = ({ name, file, line = 0, first = 0, kind = "python" }) => {
    const id = fields.length + 1;
    fields.push(`location { id: ${id} line { function_id: ${id} line: ${line} } }
      function { id: ${id} name: ${text(name)} filename: ${text(file)} start_line: ${first}
        short_filename: ${text(file?.split("/").pop())} kind: ${text(kind)} }`);
    return id;
  };
  const label = ([key, value]) =>
    `label { key: ${text(key)} ${typeof value === "number" ? `num: ${value}` : `str: ${text(value)}`} }`;
  for (const [ticks, stack, labels = {}] of samples) {
    const ids = (typeof stack === "string" ? parseStack(stack) : stack).map(location).reverse();
    if (typeof ticks === "object") {
      const { kind, second, thread } = ticks;
      fields.push(`incident { kind: ${text(kind)} time_nanos: ${start + BigInt(second) * SECOND}
        signal: 9 exit_code: -1 duration_nanos: ${2n * SECOND} cause: ${text("blocking")}
        thread { location_id: [${ids}] tid: ${labels.pid} name: ${text(thread)} }
        ${Object.entries(labels).map(label).join(" ")} }`);
      continue;
    }
    fields.push(`sample { location_id: [${ids}] value: [${ticks}, ${ticks * TICK}]
      ${Object.entries(labels).map(label).join(" ")} }`);
  }
  const facts = ["rate=100", "sampler=bpf", ...comments];
  fields.push(`sample_type { type: ${text("samples")} unit: ${text("count")} }
    sample_type { type: ${text(type[0])} unit: ${text(type[1])} }
    time_nanos: ${start}
    duration_nanos: ${length}
    comment: [${facts.map((fact) => text(`pybpf.${fact}`))}]`);
  const quoted = (value) => `"${Buffer.from(value).toString("hex").replace(/../g, "\\x$&")}"`;
  const input = `${fields.join("\n")} string_table: [${strings.map(quoted)}]`;
  const options = ["--encode=pprof.Profile", "user/formats/pprof.proto"];
  return gzipSync(execFileSync("protoc-c", options, { input, cwd: ROOT }));
}

function parseStack(stack) {
  return stack.split(" ").map((word) => {
    const [name, line] = word.split(":");
    return { name, line, ...FUNCTIONS[name] };
  });
}

const web = {
  pid: 10,
  tid: 11,
  thread_ident: 0x7f0000000000,
  thread_name: "web",
  service: "shop",
  thread_state: "holding_gil",
};
const pool = { pid: 10, tid: 12, thread_name: "pool", service: "shop" };
const cron = { pid: 20, tid: 21, thread_name: "cron", service: "jobs", thread_state: "waiting" };

/** 1,000 ticks in all. */
export const EARLY = madeWindow(
  "early",
  0,
  [
    [300, "main:2 parse:6 loads:1", web],
    [100, "main:2 parse:6", web],
    [60, "main:3 render:9 render:9 memcpy schedule", pool],
    [40, "main:3 [lock]", cron],
  ],
  ["overrun=20", "torn=3", "cut=2"],
);
export const LATE = madeWindow("late", 1, [
  [200, "main:2 parse:6 loads:1", web],
  [240, "main:3 render:9 render:9 memcpy schedule", pool],
  [60, "main:3 [gc]", web],
]);
