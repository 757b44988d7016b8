// Suspended asyncio tasks in the viewer and in the SVG flame graph.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import {
  dragStrip,
  eventually,
  frameAt,
  loaded,
  NEEDS_ROOT,
  phone,
  PYTHON,
  ROOT,
  runPybpf,
  scratch,
  scratchCopy,
  selectFunction,
  start,
  startServer,
  textOf,
  textsOf,
  unreadable,
  withPage,
} from "./harness.js";
import { APP, madeWindow } from "./made_profile.js";

const TICKS_OF_A_WINDOW = 1000;
const ODD_NAME = "<img src=x onerror=alert(1)>";

/** One thread runs for half of the time, while `waiting` tasks await a lock and one sleeps. */
function windowWith(index, waiting) {
  const chain = (name, kind) => [
    { name, file: APP, line: 2 },
    { name: `[await: ${kind}]`, kind: "wait" },
  ];
  const labels = (task) => ({ pid: 10, tid: 10, thread_state: "waiting", task });
  return madeWindow(`tasks-${index}`, index, [
    [TICKS_OF_A_WINDOW / 2, "main:2 parse:6", { pid: 10, tid: 10 }],
    [TICKS_OF_A_WINDOW * waiting, chain("audit", "Lock"), labels("audit")],
    [TICKS_OF_A_WINDOW, chain("beat", "timer"), labels(ODD_NAME)],
  ]);
}

const WINDOWS = [windowWith(0, 499), windowWith(1, 1499)];
const PAGE = scratch("tasks.html");
runPybpf(["report", "-o", PAGE, ...WINDOWS]);

/** How many pixels of the strip have a colour, at a fraction of its width. */
function heightOnStrip(page, colour, across) {
  return page.locator("#strip-canvas").evaluate(
    (canvas, [colour, across]) => {
      const wanted = getComputedStyle(canvas).getPropertyValue(`--${colour}`);
      const x = Math.floor((across * canvas.width) / 5) * 5 + 1;
      const { data } = canvas.getContext("2d").getImageData(x, 0, 1, canvas.height);
      const pixels = [...new Uint32Array(data.buffer)];
      const levels = wanted.match(/\w\w/g).map((byte) => parseInt(byte, 16));
      const [opaque] = new Uint32Array(Uint8Array.of(...levels, 255).buffer);
      return pixels.filter((pixel) => pixel === opaque).length;
    },
    [colour, across],
  );
}

test("tasks are counted, explained, and told from threads", () =>
  withPage(PAGE, async (page) => {
    assert.match(await textOf(page, "#facts"), / 1,000 tasks waiting on average /);
    assert.match(await textOf(page, "#legend"), /Awaiting \(suspended tasks\) 100\.0%/);
    assert.match(await frameAt(page, 1, 0.5), /^audit .* 999 tasks waiting on average$/);
    assert.match(await frameAt(page, 2, 0.5), /Suspended tasks that await a Lock\./);

    assert.equal(await textOf(page, "#most-tasks"), "up to 1,500 tasks waiting");
    const [early, late] = [
      await heightOnStrip(page, "await", 0.25),
      await heightOnStrip(page, "await", 0.75),
    ];
    assert.equal(Math.round(late / early), 3);
    assert.ok((await heightOnStrip(page, "native", 0.75)) >= 10, "the thread is flattened");
    await dragStrip(page, 0.6, 0.9);
    await eventually(() => textOf(page, "#selection"), / · 1,500 tasks waiting on average$/);

    await page.selectOption("#subject", "threads");
    await eventually(() => textOf(page, "#selection"), "500 samples · 5.00 s");
    await page.selectOption("#subject", "tasks");
    await page.selectOption("#label", `task=${ODD_NAME}`);
    await eventually(
      () => textOf(page, "#selection"),
      "1,000 samples · 10.0 s · 1 task waiting on average",
    );
    await selectFunction(page, "[await: timer]");
    assert.match(await textOf(page, ".summary"), /tasks that sleep.* 1 task waiting on average$/);
  }));

test("the figures of tasks can be read on a phone", async () =>
  withPage(
    PAGE,
    async (page) => {
      assert.deepEqual(
        await unreadable(page, ".chip, #subject, #most-tasks, #legend span, #selection"),
        [],
      );
    },
    loaded,
    await phone(),
  ));

test("the SVG graph gives the number of tasks, and their waits a colour", () => {
  runPybpf(["report", "-o", scratch("tasks.svg"), ...WINDOWS]);
  const graph = readFileSync(scratch("tasks.svg"), "utf8");
  assert.match(graph, /; 1,000 tasks waiting on average</);
  assert.match(graph, />Awaiting \(suspended tasks/);
});

/** 100 sweeps of 10,000 tasks, of which some wait in `rare` or `common`, beside a thread. */
function sweptWindow(index, rare, common, ticksOfThread) {
  const chain = (name) => [
    { name, file: APP, line: 2 },
    { name: "[await: Lock]", kind: "wait" },
  ];
  const samples = [
    [ticksOfThread, "parse:6"],
    [TICKS_OF_A_WINDOW * rare, chain("rare")],
    [TICKS_OF_A_WINDOW * common, chain("common")],
    [TICKS_OF_A_WINDOW * (10_000 - rare - common), chain("idle")],
  ];
  return madeWindow(`swept-${index}`, index, samples, ["sweeps=100"], ["task_wall", "nanoseconds"]);
}

test("comparisons judge tasks by their sweeps, and threads by their ticks", async () => {
  const sides = [sweptWindow(0, 100, 100, 50), sweptWindow(1, 200, 4000, 450)];
  const assertChanged = async (page) => {
    const rows = (await textsOf(page, "#details tr")).join("\n");
    assert.match(rows, /^500 ms → 4\.50 s \+800\.0% parse app\.py$/m);
    assert.match(await frameAt(page, 1, 0.8), /^common .* \+3,?900(\.0)?%/);
    assert.doesNotMatch(await frameAt(page, 1, 0.8), /within noise/);
    assert.match(await frameAt(page, 1, 0.99), /^rare .* within noise/);
  };
  runPybpf(["diff", "-o", scratch("swept-diff.html"), ...sides]);
  await withPage(scratch("swept-diff.html"), assertChanged);
  runPybpf(["report", "-o", scratch("swept.html"), ...sides]);
  await withPage(scratch("swept.html"), async (page) => {
    await page.evaluate(() => (location.hash = "range=10000-20000&baseline=0-10000"));
    await eventually(() => frameAt(page, 1, 0.99), /^rare .* was /);
    await assertChanged(page);
  });

  runPybpf(["diff", "-o", scratch("swept.txt"), "-f", "text", ...sides]);
  const table = readFileSync(scratch("swept.txt"), "utf8");
  assert.match(table, /\+800\.0% .* parse \(app\.py\)/);
  assert.match(table, /\[await: Lock\] in common/);
  assert.doesNotMatch(table, /rare/);
});

test("serve and record show a pile-up of real tasks", NEEDS_ROOT, async (t) => {
  const target = start(t, PYTHON, [scratchCopy(`${ROOT}/tests/targets/pile_up.py`, "pile_up.py")]);
  await eventually(() => target.output, /ready/);
  const server = await startServer(t, ["--tasks", "-p", String(target.pid)]);
  await withPage(server.url, async (page) => {
    await page.evaluate(() => (location.hash = "range=-2000"));
    await eventually(() => textOf(page, "#selection"), / · 1 task waiting on average$/);
    target.stdin.write("299\n");
    await eventually(
      () => textOf(page, "#selection"),
      / · (299|300|301) tasks waiting on average$/,
    );
    const labels = await textsOf(page, "#label option");
    assert.ok(
      labels.includes("task=audit") && labels.some((label) => label.startsWith("task=<img src=x>")),
      String(labels),
    );
  });
  runPybpf(["record", "--tasks", "-d", "2", "-p", String(target.pid), "-o", scratch("pile.html")]);
  await withPage(scratch("pile.html"), async (page) => {
    assert.match(await textOf(page, "#most-tasks"), /^up to 30\d tasks waiting$/);
  });
});
