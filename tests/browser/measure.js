// Times a viewer in Chromium, for tests/bench/viewer_bench.py: measure.js pybpf|speedscope FILE
// Prints JSON: the milliseconds taken to open the file, and by each zoom and search.

import { pathToFileURL } from "node:url";
import { launchChromium } from "./chromium.js";

const PATIENCE = 300_000;
const SEARCHES = ["method_1", "Class7", "module_33", "method_1999", "nothing"];
/** Points that lie on a frame in either viewer. */
const ZOOMS = [330, 360, 390, 420, 450].map((y) => [40, y]);

const VIEWERS = {
  pybpf: {
    async open(page, file) {
      const began = Date.now();
      await page.goto(pathToFileURL(file).href);
      await page.locator("#flame").waitFor();
      return began;
    },
    zoom: { event: "click", act: (page, x, y) => page.mouse.click(x, y) },
    searchKey: "/",
  },
  speedscope: {
    async open(page, file) {
      await page.goto(
        new URL("node_modules/speedscope/dist/release/index.html", import.meta.url).href,
      );
      const began = Date.now();
      await page.locator("input[type=file]").setInputFiles(file);
      await page.waitForFunction(() => document.title !== "speedscope");
      await page.keyboard.press("2"); // Left Heavy, its flame graph
      return began;
    },
    zoom: { event: "dblclick", act: (page, x, y) => page.mouse.dblclick(x, y) },
    searchKey: "Control+f",
  },
};

/** Waits until a frame has been drawn. */
function drawn(page) {
  return page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  );
}

/** From the event that `act` causes until the frame after it has been drawn. */
async function timeEvent(page, event, act) {
  await page.evaluate((name) => {
    window.taken = new Promise((resolve) => {
      const start = () => {
        const began = performance.now();
        requestAnimationFrame(() =>
          requestAnimationFrame(() => resolve(performance.now() - began)),
        );
      };
      addEventListener(name, start, { capture: true, once: true });
    });
  }, event);
  await act();
  return page.evaluate(() => window.taken);
}

async function measure(page, viewer, file) {
  const began = await viewer.open(page, file);
  await drawn(page);
  const times = { open: [Date.now() - began], zoom: [], search: [] };
  for (const [x, y] of ZOOMS) {
    times.zoom.push(await timeEvent(page, viewer.zoom.event, () => viewer.zoom.act(page, x, y)));
  }
  await page.keyboard.press(viewer.searchKey);
  await drawn(page);
  for (const text of SEARCHES) {
    await page.keyboard.press("Control+a");
    times.search.push(await timeEvent(page, "input", () => page.keyboard.insertText(text)));
  }
  return times;
}

const [name, file] = process.argv.slice(2);
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
  page.setDefaultTimeout(PATIENCE);
  console.log(JSON.stringify(await measure(page, VIEWERS[name], file)));
} finally {
  await browser.close();
}
