// Incidents on the viewer's strip.

import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, runPybpf, scratch, textOf, textsOf, withPage } from "./harness.js";
import { madeWindow } from "./made_profile.js";

const ODD_NAME = "<img src=x onerror=alert(1)>";
const shop = { pid: 10, service: "shop" };
const jobs = { pid: 20, service: ODD_NAME };

test("marks say what happened, by keyboard and under filters", async () => {
  const windows = [
    madeWindow("calm", 0, [
      [100, "main:2 parse:6", shop],
      [100, "main:3", jobs],
      [{ kind: "stall", second: 5 }, "main:2 parse:6", shop],
    ]),
    madeWindow("fatal", 1, [
      [{ kind: "death", second: 5, thread: ODD_NAME }, "main:3 render:9", jobs],
    ]),
  ];
  runPybpf(["report", "-o", scratch("incidents.html"), ...windows]);
  await withPage(scratch("incidents.html"), async (page) => {
    assert.equal(await textOf(page, "#list-incidents"), "1 death, 1 stall");
    const strip = await page.locator("#strip-canvas").boundingBox();
    const { x, width } = await page.locator(".mark.death").boundingBox();
    assert.equal(Math.round((100 * (x + width / 2 - strip.x)) / strip.width), 75);

    await page.focus(".mark.stall");
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    const summary = await textOf(page, "#incidents summary");
    assert.ok(summary.endsWith(`process 20 (${ODD_NAME}) was killed by SIGKILL`), summary);
    assert.equal(await textOf(page, "#incidents h3"), `Thread 20 "${ODD_NAME}"`);
    assert.deepEqual(await textsOf(page, "#incidents li"), ["render app.py:9", "main app.py:3"]);
    await page.keyboard.press("Escape");

    await page.selectOption("#process", "10");
    await eventually(() => textsOf(page, ".mark"), ["▲"]);
    await page.click(".mark");
    await page.getByText("Show the samples of that time").click();
    await eventually(() => new URL(page.url()).hash, /range=0-10000/);
  });
});
