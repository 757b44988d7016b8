// The SVG flame graph, driven in Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { phone, PHONE_WIDTH, runPybpf, scratch, unreadable, withPage } from "./harness.js";
import { EARLY, LATE } from "./made_profile.js";

const folded = (name, lines) => scratch(name, lines.join("\n") + "\n");
const report = (lines) => ["report", folded("stacks", lines)];

function withGraph(command, query, use, device) {
  runPybpf([...command, "-o", scratch("graph.svg")]);
  const url = pathToFileURL(scratch("graph.svg")).href + query;
  return withPage(url, use, (page) => page.locator("#search").waitFor(), device);
}

const frame = (page, name) => page.locator("#frames g", { hasText: name });
const widthOf = async (page, name) =>
  Math.round(Number(await frame(page, name).locator("rect").getAttribute("width")));
const textOf = (page, id) => page.locator(id).textContent();

// Widths in a window of 1,280 pixels.
const WHOLE = 1255;
const HALF = 627;

const STACKS = [
  "main (app.py:1);parse (app.py:5);parse (app.py:5) 40000",
  "main (app.py:1);parse (app.py:5) 10000",
  "main (app.py:1);render (view.py:9) 49000",
  "main (app.py:1);render (view.py:9);small (view.py:2) 990",
  "main (app.py:1);render (view.py:9);small (view.py:2);tiny (view.py:3) 10",
];

test("a click zooms, shows what was too narrow, and Reset goes back", async () => {
  await withGraph(report(STACKS), "", async (page) => {
    assert.equal(await widthOf(page, "render"), HALF);
    await frame(page, "render").click();
    assert.equal(await widthOf(page, "render"), WHOLE);
    assert.equal(await frame(page, "parse").count(), 0);
    assert.equal(await page.locator("#frames g").count(), 4);
    await page.locator("#frames g").last().click();
    assert.equal(await page.locator("#frames g").count(), 5);
    await page.locator("#reset").click();
    assert.equal(await widthOf(page, "render"), HALF);
  });
});

test("hovering gives total and own weight", async () => {
  await withGraph(report(STACKS), "", async (page) => {
    await frame(page, "render").hover();
    assert.match(
      await textOf(page, "#details"),
      /^render \(view.py:9\)Total50.00%.*50,000 samplesOwn49.00%.*49,000 samples/,
    );
  });
});

test("search counts recursion once, and frames that are too narrow to draw", async () => {
  await withGraph(report(STACKS), "?s=parse", async (page) => {
    assert.equal(await textOf(page, "#matched"), "Matched 50.00%");
    assert.equal(await page.locator(".match").count(), 2);
    for (const [query, expected] of [
      ["tiny", "Matched 0.01%"],
      ["^(parse|small)", "Matched 51.00%"],
      ["small (view", "Matched 1.00%"],
      ["Parse", "No match"],
      ["[gc]", "No match"],
    ]) {
      await page.keyboard.press("/");
      await page.keyboard.type(query);
      assert.equal(await textOf(page, "#matched"), expected, query);
      await page.keyboard.press("Escape");
    }
    assert.equal(await page.locator(".match").count(), 0);
  });
});

test("the keyboard moves and zooms", async () => {
  await withGraph(report(STACKS), "", async (page) => {
    for (const key of ["ArrowDown", "ArrowDown", "ArrowRight", "Enter"])
      await page.keyboard.press(key);
    assert.equal(await textOf(page, ".selected"), "render (view.py:9)");
    assert.equal(await widthOf(page, "render"), WHOLE);
    await page.keyboard.press("Escape");
    assert.equal(await widthOf(page, "render"), HALF);
  });
});

test("a stack 4,000 deep draws only the rows in view, and search reaches its end", async () => {
  await withGraph(
    report(["dive (a.py:1);".repeat(4000) + "bottom (a.py:2) 1"]),
    "?s=bottom",
    async (page) => {
      await page.keyboard.press("n");
      assert.ok((await page.locator("#frames g").count()) < 200);
      for (const selector of [".selected", "#search", "#title"]) {
        const { y } = await page.locator(selector).boundingBox();
        assert.ok(y >= 0 && y < 720, `${selector} is at ${y}`);
      }
    },
  );
});

test("the header is readable on a phone, and the graph starts below it", async () => {
  const device = await phone();
  const check = async (page) => {
    assert.equal(await page.evaluate(() => window.innerWidth), PHONE_WIDTH);
    assert.match(await textOf(page, "#matched"), /^Matched/);
    const parts = page.locator("#title, #subtitle, #legend span, #toolbar > *");
    assert.ok((await parts.count()) >= 6);
    assert.deepEqual(await unreadable(page, "#title, #subtitle, #legend span, #toolbar > *"), []);
    const header = await page.locator("#header").boundingBox();
    assert.ok((await page.locator("#frames").boundingBox()).y >= header.y + header.height);
  };
  for (const command of [
    ["report", EARLY],
    ["diff", EARLY, LATE],
  ])
    await withGraph(command, "?s=main", check, device);
});

test("markup in a name stays text", async () => {
  const name = `]]></script><img src=x onerror="throw 1">&amp (a.py:1)`;
  await withGraph(report([`${name} 1`]), "", async (page) => {
    await frame(page, "onerror").hover();
    assert.equal(await textOf(page, "#details b"), name);
    assert.equal(await page.locator("img").count(), 0);
  });
});

test("a comparison shows growth in red, and what vanished in blue", async () => {
  const sides = [
    folded("a", ["main (a.py);old (a.py) 5000"]),
    folded("b", ["main (a.py);new (a.py) 5000"]),
  ];
  await withGraph(["diff", ...sides], "", async (page) => {
    const isRed = async (name) => {
      const fill = await frame(page, name).locator("rect").getAttribute("fill");
      return fill.slice(1, 3) > fill.slice(5, 7);
    };
    assert.deepEqual([await isRed("new"), await isRed("old")], [true, false]);
    await frame(page, "old").hover();
    assert.match(await textOf(page, "#details"), /Before100.00%.*After0.00%.*Change−100.00%/);
  });
});

test("a comparison goes by time, and leaves noise grey", async () => {
  const sides = [
    folded("a", ["main (a.py);hot (a.py) 5000", "main (a.py);same (a.py) 100"]),
    folded("b", ["main (a.py);hot (a.py) 10000", "main (a.py);same (a.py) 120"]),
  ];
  await withGraph(["diff", "--rate", "1000", ...sides], "", async (page) => {
    const fill = (name) => frame(page, name).locator("rect").getAttribute("fill");
    const hot = await fill("hot");
    assert.ok(parseInt(hot.slice(1, 3), 16) > 2 * parseInt(hot.slice(5, 7), 16) - 50, hot);
    await frame(page, "hot").hover();
    assert.match(await textOf(page, "#details"), /5\.000 s.*10\.000 s.*Change\+100\.00%$/);
    const last = page.locator("#frames g").last();
    assert.match(await last.locator("rect").getAttribute("fill"), /^#(..)\1\1$/);
    await last.hover();
    assert.match(await textOf(page, "#details"), /^same.*Change\+20\.00%within noise$/);
  });
});
