// What the browser tests share: scratch files, the real binary, and pages that must stay clean.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { launchChromium } from "./chromium.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const PYTHON = "/usr/bin/python3";
export const AS_NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};
/** Options for a test that needs root. With CI=true, it fails without. */
export const NEEDS_ROOT = {
  skip: process.getuid() !== 0 && process.env.CI !== "true" && "needs root",
};

const WAIT_LIMIT = 120_000;
const ROW_HEIGHT = 21;

// Every user can use the folder, and the copy of the binary in it.
const folder = mkdtempSync(join(tmpdir(), "pybpf-browser-"));
chmodSync(folder, 0o777);
process.umask(0o022);
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
// Under sudo, pybpf would launch commands as the user who called it.
for (const name of ["SUDO_UID", "SUDO_GID", "SUDO_USER"]) delete process.env[name];

export function scratch(name, content, mode = 0o644) {
  const path = join(folder, name);
  if (content !== undefined) writeFileSync(path, content, { mode });
  return path;
}

export function scratchCopy(path, name) {
  copyFileSync(path, scratch(name));
  return scratch(name);
}

export const PYBPF = scratchCopy(process.env.PYBPF ?? join(ROOT, "build/pybpf"), "pybpf");

export function tryPybpf(args, options = {}) {
  return spawnSync(PYBPF, args, { encoding: "utf8", cwd: folder, timeout: WAIT_LIMIT, ...options });
}

/** Gives its standard output. */
export function runPybpf(args, options) {
  const { status, stdout, stderr } = tryPybpf(args, options);
  assert.equal(status, 0, stderr);
  return stdout;
}

/** Polls until `observe` gives `expected`, which may be a pattern. */
export async function eventually(observe, expected) {
  const matches = (seen) =>
    expected instanceof RegExp ? expected.test(seen) : isDeepStrictEqual(seen, expected);
  for (const began = Date.now(); ; await pause(20)) {
    const seen = await observe();
    if (matches(seen)) return seen;
    if (Date.now() - began > WAIT_LIMIT) assert.fail(`wanted ${expected}, but saw ${seen}`);
  }
}

/** Starts a process that is killed when the test ends. `output` gathers both of its streams. */
export function start(t, program, args, options = {}) {
  const child = spawn(program, args, { cwd: folder, ...options });
  child.output = "";
  child.ended = once(child, "exit").then(([status]) => status);
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => (child.output += text));
  }
  t.after(() => child.kill("SIGKILL"));
  return child;
}

/** Starts `pybpf serve` on a free port of the loopback address. */
export async function startServer(t, args, options) {
  const server = start(t, PYBPF, ["serve", ...args], options);
  const URL_LINE = /^(http:\S+)\n/m;
  await eventually(() => URL_LINE.test(server.output) || server.exitCode !== null, true);
  assert.match(server.output, URL_LINE);
  return Object.assign(server, { url: URL_LINE.exec(server.output)[1] });
}

const browser = await launchChromium();
const context = await browser.newContext({ viewport: { width: 1280, height: 720 } });
after(() => browser.close());

/** For withPage. */
export function inZone(timezoneId) {
  return browser.newContext({ viewport: { width: 1280, height: 720 }, timezoneId });
}

export const PHONE_WIDTH = 390;
/** For withPage. */
export function phone() {
  return browser.newContext({ viewport: { width: PHONE_WIDTH, height: 760 }, isMobile: true });
}

/**
 * Opens a file or a URL for the length of `use`. The page must log no error, open no dialog, and
 * ask for nothing from anywhere else; `page.faults` lists what it did of these.
 */
export async function withPage(place, use, ready = loaded, device = context) {
  const url = place.startsWith("/") ? pathToFileURL(place).href : place;
  const page = await device.newPage();
  page.setDefaultTimeout(WAIT_LIMIT);
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(error.message));
  page.on("dialog", (dialog) => page.faults.push(dialog.message()) && dialog.dismiss());
  page.on("console", (line) => line.type() === "error" && page.faults.push(line.text()));
  page.on("request", (request) => {
    const asked = request.url();
    if (!asked.startsWith(url) && !/^(data|blob):/.test(asked)) page.faults.push(asked);
  });
  try {
    await page.goto(url);
    await ready(page);
    await use(page);
    assert.deepEqual(page.faults, []);
  } finally {
    await page.close();
  }
}

/** For a page whose server is about to go. */
export function allowLostConnections(page) {
  page.removeAllListeners("console");
  page.on("console", (line) => {
    if (line.type() === "error" && !line.text().includes("net::ERR_"))
      page.faults.push(line.text());
  });
}

/** The text of each match that is cut short, outside the window or under something else. */
export function unreadable(page, selector) {
  return page.locator(selector).evaluateAll((all) =>
    all
      .filter((one) => {
        const { left, right, top, bottom } = one.getBoundingClientRect();
        const shows = (x) => one.contains(document.elementFromPoint(x, (top + bottom) / 2));
        const isCut =
          one.scrollWidth > one.clientWidth + 1 || one.scrollHeight > one.clientHeight + 1;
        return isCut || !shows(left + 2) || !shows(right - 2);
      })
      .map((one) => one.textContent),
  );
}

export function loaded(page) {
  return page.locator("#details:visible, #message h2").waitFor();
}

/** The visible text of each match, with its white space collapsed. */
export async function textsOf(page, selector) {
  const texts = await page.locator(selector).allInnerTexts();
  return texts.map((text) => text.replace(/\s+/g, " ").trim());
}

export async function textOf(page, selector) {
  return (await textsOf(page, selector)).join(" ");
}

/** The point of the flame graph in row `depth`, at a fraction of its width. */
export async function flamePoint(page, depth, across) {
  const { x, y, width } = await page.locator("#flame-canvas").boundingBox();
  return [x + across * width, y + (depth + 0.5) * ROW_HEIGHT];
}

/** The tooltip of the frame there, or "". */
export async function frameAt(page, depth, across) {
  await page.mouse.move(...(await flamePoint(page, depth, across)));
  return textOf(page, "#tooltip:visible");
}

/** The red, green, blue and alpha at the top of the frame there, clear of its label. */
export function colourAt(page, depth, across) {
  return page
    .locator("#flame-canvas")
    .evaluate(
      (canvas, [x, y]) => [...canvas.getContext("2d").getImageData(x * canvas.width, y, 1, 1).data],
      [across, depth * ROW_HEIGHT + 2],
    );
}

/** Drags between two fractions of the strip's width. */
export async function dragStrip(page, from, to) {
  const { x, y, width } = await page.locator("#strip-canvas").boundingBox();
  await page.mouse.move(x + from * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 10);
  await page.mouse.up();
}

/** Opens a function in the side panel, through the table, whose rows may be moving. */
export async function selectFunction(page, name) {
  await page.click("#tab-table");
  await page.locator("#table").getByText(name, { exact: true }).dispatchEvent("click");
}
