// The explorer, on made stores whose rates are known exactly. `make test-explorer` runs every test
// with EXPLORE_ON=store, and with EXPLORE_ON=clickhouse, where a real server must show the same.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { startClickHouse } from "./clickhouse.js";
import {
  allowLostConnections,
  dragStrip,
  eventually,
  frameAt,
  inZone,
  loaded,
  phone,
  PHONE_WIDTH,
  runPybpf,
  scratch,
  startServer,
  textOf,
  textsOf,
  unreadable,
  withPage,
} from "./harness.js";
import { storeWindow } from "./made_profile.js";

const NOON = Date.parse("2026-03-14T12:00Z");
const MINUTE = 60_000;
const ODD_NAME = "<img src=x onerror=alert(1)>&a=b#";
/** A window records 50 s of its minute, in which one core is this many ticks. */
const CORE = 5000;
const IO = [{ name: "[io: recvfrom]", kind: "wait" }];
const BERLIN = await inZone("Europe/Berlin");

/** From minute 5 on, release 42 spends one core more on /pay. */
function writeMinute(store, host, minute) {
  const own = { host, pid: 10, release: minute < 5 ? "41" : "42", thread_state: "holding_gil" };
  const shop = { ...own, service: "gunicorn", app: "shop.wsgi" };
  const pay = { ...shop, endpoint: "/pay" };
  const samples = [
    [CORE, "main:2 parse:6", { ...shop, endpoint: "/list" }],
    [CORE / 2, "main:2 parse:6", pay],
    minute >= 5 && [CORE, "main:3 render:9", pay],
    [CORE / 5, "main:2", { ...shop, endpoint: "/cart" }],
    [CORE / 20, "main:2", shop],
    [3 * CORE, IO, { ...pay, thread_state: "waiting" }],
    host === "b" && [CORE / 4, "main:3", { ...own, service: ODD_NAME }],
    host === "b" && [CORE, "main:3 [lock]", { ...own, service: ODD_NAME, thread_state: "waiting" }],
    host === "b" && minute === 7 && [{ kind: "stall", second: 30 }, "main:3 render:9", shop],
  ];
  const start = NOON + minute * MINUTE + (host === "b" ? 7000 : 0);
  storeWindow(scratch(store), start, samples.filter(Boolean), { seconds: 50, mode: "wall" });
}

/** For those that `make test` has no time for. */
const longTest = process.env.EXPLORE_ON ? test : () => {};
const clickHouse = process.env.EXPLORE_ON === "clickhouse" && (await startClickHouse({ after }));

/** Gives what `--from` takes, with all that the store has by now. */
function deliver(store) {
  if (clickHouse) runPybpf(["push", scratch(store), `${clickHouse}/${store}`]);
  return clickHouse ? `${clickHouse}/${store}` : scratch(store);
}

for (const minute of [0, 1, 2, 3, 5, 6, 7, 8]) {
  for (const host of ["a", "b"]) writeMinute("fleet", host, minute);
}
const FLEET = deliver("fleet");

function settled(page) {
  return page.locator("body[aria-busy=false]").waitFor();
}

/** `use` gets the page and its server. */
async function withExplorer(t, use, { source = FLEET, bounds = [], device = BERLIN } = {}) {
  const server = await startServer(t, ["--from", source, ...bounds]);
  await withPage(server.url, (page) => use(page, server), settled, device);
}

/** The rows, each as its name and the cells that follow it. */
function rowsOf(page, cells = 1) {
  return page.locator("#ranking:visible tbody tr").evaluateAll(
    (rows, count) =>
      rows.map((row) => {
        const figures = [...row.cells].slice(1, 1 + count).map((cell) => cell.textContent);
        return [row.querySelector("a, i").textContent, ...figures].join(" | ");
      }),
    cells,
  );
}

async function showsTotal(page, cores) {
  await eventually(async () => (await rowsOf(page))[0], `Everything | ${cores}`);
  await settled(page); // the endpoints come later, and move the rows
}

function timesOf(page) {
  return Promise.all([page.inputValue("#since"), page.inputValue("#until")]);
}

async function stepAt(page, across) {
  const { x, y, width } = await page.locator("#strip-canvas").boundingBox();
  await page.mouse.move(x + across * width, y + 50);
  return textsOf(page, "#tooltip:visible > *");
}

async function enter(page, selector, text) {
  await page.fill(selector, text);
  await page.press(selector, "Enter");
}

test("services and endpoints are ranked in cores, and a gap is no idleness", async (t) => {
  await withExplorer(t, async (page, server) => {
    assert.deepEqual(await rowsOf(page, 5), [
      "Everything | 4.75 | 100.0% |  | 5.75 | 7.00",
      "gunicorn shop.wsgi | 4.50 | 94.7% |  | 5.50 | 6.00",
      "/pay | 2.00 | 44.4% |  | 3.00 | 6.00",
      "/list | 2.00 | 44.4% |  | 2.00 | 0",
      "/cart | 0.40 | 8.9% |  | 0.40 | 0",
      `${ODD_NAME} | 0.25 | 5.3% |  | 0.25 | 1.00`,
    ]);
    assert.equal(await textOf(page, "#facts"), "2 hosts 16 windows 6.7 min recorded 0 lost");
    assert.deepEqual(await stepAt(page, 0.5), ["2026-03-14 13:04 – 13:05", "Nothing was recorded"]);
    assert.deepEqual((await stepAt(page, 0.05)).slice(1), [
      "CPU: 3.75 cores",
      "Lock: 1.00 threads",
      "I/O: 6.00 threads",
      "50 s recorded on 2 hosts",
    ]);

    for (const key of ["f", "ArrowDown", "ArrowRight"]) await page.keyboard.press(key);
    await eventually(async () => (await rowsOf(page))[5], "no endpoint | 0.10");
    await page.goto(`${server.url}#rows=1&below=`);
    await eventually(
      () => rowsOf(page),
      ["Everything | 4.75", "gunicorn shop.wsgi | 4.50", "all others | 0.25"],
    );
    await page.selectOption("#by", "host");
    await eventually(() => rowsOf(page), ["Everything | 4.75", "b | 2.50", "a | 2.25"]);
  });
});

longTest("a range is dragged or typed in the browser's zone, and Back undoes it", async (t) => {
  await withExplorer(t, async (page, server) => {
    assert.equal(await textOf(page, "#zone"), "Europe/Berlin, UTC+01:00");
    await dragStrip(page, 0.6, 0.99);
    await showsTotal(page, "5.75");
    assert.equal(new URL(page.url()).hash, "#range=2026-03-14T12:05Z..2026-03-14T12:09Z");
    await page.keyboard.press("[");
    await eventually(() => timesOf(page), ["2026-03-14 13:03", "2026-03-14 13:07"]);

    await page.fill("#since", "2026-03-14T12:00Z");
    await enter(page, "#until", "2026-03-14 13:02");
    await showsTotal(page, "3.75");
    for (const [text, complaint] of [
      ["2026-02-30", /is not a time/],
      ["2026-03-29 02:30", /skipped/],
      ["2026-10-25 02:30", /twice: add \+02:00 or \+01:00/],
      ["2026-03-14 11:00", /ends before it starts/],
    ]) {
      await enter(page, "#until", text);
      assert.match(await textOf(page, "#complaint"), complaint);
    }
    await page.goBack();
    await eventually(() => timesOf(page), ["2026-03-14 13:03", "2026-03-14 13:07"]);

    await page.goto(`${server.url}#range=2026-03-01..2026-03-02`);
    await eventually(() => textOf(page, "#message"), /Nothing was recorded.*from 2026-03-14 13:00/);
    await page.getByText("Show the latest").click();
    await showsTotal(page, "4.75");
  });
});

longTest("filters on labels and on kinds of wait hold together", async (t) => {
  await withExplorer(t, async (page) => {
    await page.keyboard.press("/");
    await enter(page, "#filter", "endp");
    await eventually(
      () => textsOf(page, "[role=option] :first-child"),
      ["/pay", "/list", "/cart", "(no endpoint)"],
    );
    for (const key of ["p", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await showsTotal(page, "2.00");
    assert.equal(await textOf(page, "#notices"), ""); // though no incident has an endpoint
    await enter(page, "#filter", "host!=a");
    await showsTotal(page, "1.00");
    await page.getByTitle("Negate endpoint = /pay").click();
    await showsTotal(page, "1.50");
    assert.deepEqual(await textsOf(page, ".condition"), ["endpoint ≠ /pay ×", "host ≠ a ×"]);

    await page.click("#kinds [value=lock]");
    await eventually(() => rowsOf(page), ["Everything | 1.00", `${ODD_NAME} | 1.00`]);
    await page.reload();
    await showsTotal(page, "1.00");
    assert.equal((await textsOf(page, "th"))[1], "Waiting, threads");
    await enter(page, "#filter", "sevrice=x");
    await eventually(() => textOf(page, "#message"), /No samples match.*the label sevrice/);
    await page.getByText("Clear the filters").click();
    await showsTotal(page, "4.75");
  });
});

test("rows and incidents open the viewer, which leads back", async (t) => {
  await withExplorer(t, async (page) => {
    await enter(page, "#filter", "host=b");
    await showsTotal(page, "2.50");
    await page.getByRole("link", { name: "/pay" }).click();
    await loaded(page);
    assert.equal(await textOf(page, "#selection"), "40,000 samples · 6.7 min");
    await page.getByText("← Explorer").click();
    await showsTotal(page, "2.50");
    await page.getByRole("link", { name: ODD_NAME }).click();
    await loaded(page);
    assert.equal(await textOf(page, "#selection"), "10,000 samples · 100.0 s");
    await page.goBack();

    await page.click(".mark.stall");
    assert.match(await textOf(page, "#incidents li"), /^render .*main /);
    await page.getByText("Show the samples of that time").click();
    await loaded(page);
    assert.match(await textOf(page, "#query"), /host = b service = gunicorn/);
    assert.equal(await textOf(page, "#list-incidents"), "1 stall");
  });
});

longTest("a release is compared with the last, and a period with the one before", async (t) => {
  await withExplorer(t, async (page, server) => {
    for (const [range, against, change] of [
      ["", "label:release", "+26.0 points"],
      ["2026-03-14T12:05Z..2026-03-14T12:09Z", "previous", "+200.0%"],
    ]) {
      await page.goto(`${server.url}#range=${range}`);
      await page.selectOption("#against", against);
      await eventually(async () => (await rowsOf(page, 3))[2], `/pay | 3.00 | 1.00 | ${change}`);
      await page.getByRole("link", { name: "/pay" }).click();
      await loaded(page);
      assert.match(await frameAt(page, 0, 0.5), /\+200\.0%/);
    }
  });
});

longTest("a slow query can be cancelled, and never replaces a newer one", async (t) => {
  await withExplorer(t, async (page, server) => {
    const held = [];
    await page.route(/sums.*host%3Da/, (route) => held.push(route));
    await enter(page, "#filter", "host=a");
    await page.locator("#progress:visible").waitFor();
    let dropped = page.waitForEvent("requestfailed");
    await page.getByRole("button", { name: "Cancel" }).click();
    await dropped;
    assert.match(await textOf(page, "#message"), /The query was cancelled/);
    assert.deepEqual(await rowsOf(page), []);

    await page.getByText("Try again").click();
    await eventually(() => held.length, 2);
    dropped = page.waitForEvent("requestfailed");
    await page.getByTitle("Negate host = a").click();
    await dropped;
    await showsTotal(page, "2.50");

    page.removeAllListeners("console");
    await page.goto(`${server.url}#kind=nonsense`);
    await eventually(() => textOf(page, "#message"), /The query failed.*nonsense/);
  });
});

longTest("new windows show as they arrive, and a server that has gone is noticed", async (t) => {
  writeMinute("growing", "a", 3);
  const use = async (page, server) => {
    await showsTotal(page, "1.75");
    writeMinute("growing", "a", 5);
    deliver("growing");
    await showsTotal(page, "2.25");
    allowLostConnections(page);
    server.kill("SIGKILL");
    await server.ended;
    await page.keyboard.press("-");
    await eventually(() => textOf(page, "#message"), /pybpf does not answer/);
  };
  await withExplorer(t, use, { source: deliver("growing") });
});

longTest("a host whose window is not in the last step does not lower the cores", async (t) => {
  const write = (host, second, seconds) => {
    const samples = [[100 * seconds, "main:2", { host, pid: 10, service: "shop" }]];
    storeWindow(scratch("uneven"), NOON + 1000 * second, samples, { seconds });
  };
  for (const second of [0, 60, 120]) write("a", second, 60);
  write("b", 40, 60);
  write("b", 100, 10);
  write("b", 110, 50);
  write("b", 160, 60);
  // This ends before the last window of b starts.
  const range = "2026-03-14T12:00Z..2026-03-14T12:02:30Z";
  const use = async (page, { url }) => {
    await page.goto(`${url}#range=${range}`);
    await eventually(() => timesOf(page), ["2026-03-14 13:00", "2026-03-14 13:02:30"]);
    await settled(page);
    await showsTotal(page, "2.00");
    assert.match((await stepAt(page, 0.9)).join(), /CPU: 1.00 cores.*Incomplete/);
  };
  await withExplorer(t, use, { source: deliver("uneven") });
});

/** Each minute has the samples that `samplesOf` gives, with their ticks in cores. */
function writeMinutes(store, minutes, mode, samplesOf) {
  for (const minute of minutes) {
    const samples = samplesOf(minute).map(([cores, stack, labels]) => [
      cores * CORE,
      stack,
      { host: "a", pid: 10, service: "shop", thread_state: "holding_gil", ...labels },
    ]);
    storeWindow(scratch(store), NOON + minute * MINUTE, samples, { seconds: 50, mode });
  }
}

longTest("waits are averaged over the time that recorded them, and open that mode", async (t) => {
  writeMinutes("modes", [0, 1, 2], "cpu", () => [[1, "main:2"]]);
  writeMinutes("modes", [3], "wall", () => [
    [1, "main:2"],
    [4, IO, { thread_state: "waiting" }],
  ]);
  const use = async (page) => {
    assert.equal((await rowsOf(page, 5))[1], "shop | 1.00 | 100.0% |  | 1.00 | 4.00");
    assert.match(await textOf(page, "#notices"), /several modes \(cpu, wall\)/);
    assert.match(await textOf(page, "#span"), /Not recorded/);
    await page.locator(".ranked").getByRole("link", { name: "4.00" }).click();
    await loaded(page);
    assert.equal(await textOf(page, "#selection"), "20,000 samples · 3.3 min");
  };
  await withExplorer(t, use, { source: deliver("modes") });
});

longTest("a compared key makes no rows, and an open row has its service's time", async (t) => {
  writeMinutes("releases", [0, 1, 2, 3], "cpu", (minute) => {
    const release = minute < 2 ? "41" : "42";
    const job = [[1, "main:3", { release, service: "job", endpoint: "/run" }]];
    return [[minute < 2 ? 1 : 3, "main:2", { release }], ...(minute % 2 ? job : [])];
  });
  const use = async (page, { url }) => {
    const view = `against=label:release&before=41&after=42&open=["job",""]`;
    await page.goto(`${url}#${view}&by=release`);
    await eventually(
      () => rowsOf(page, 3),
      [
        "Everything | 3.50 | 1.50 | –",
        "shop | 3.00 | 1.00 | +19.0 points",
        "job | 0.50 | 0.50 | −19.0 points",
        "/run | 0.50 | 0.50 | –",
      ],
    );
    await settled(page);
    assert.equal((await rowsOf(page))[3], "/run | 0.50");
    assert.match(await textOf(page, "#notices"), /^The table has no rows by release[^.]*\.$/);
    await page.getByRole("link", { name: "shop" }).click();
    await loaded(page);
    assert.doesNotMatch(await textOf(page, "body"), /has the label/);
  };
  await withExplorer(t, use, { source: deliver("releases") });
});

longTest("hosts that come and go are remarked on", async (t) => {
  writeMinutes("joining", [0, 1, 2, 3, 4, 5], "cpu", () => [[1, "main:2"]]);
  writeMinutes("joining", [3, 4, 5], "cpu", () => [[1, "main:2", { host: "b" }]]);
  const use = async (page, { url }) => {
    await showsTotal(page, "1.50");
    assert.match(await textOf(page, "#notices"), /^On average 1.5 of 2 hosts recorded/);
    await page.goto(`${url}#range=2026-03-14T12:03Z..2026-03-14T12:06Z&against=previous`);
    await showsTotal(page, "2.00");
    assert.match(await textOf(page, "#notices"), /^The mean number .* is 2, and 1 in the baseline/);
  };
  await withExplorer(t, use, { source: deliver("joining") });
});

longTest("--since between two steps loses no window, and --where is named", async (t) => {
  for (const [minute, cores] of [1, 1, 4].entries()) {
    const samples = [[cores * CORE, "main:2", { host: "a", pid: 10, service: "shop" }]];
    storeWindow(scratch("bounded"), NOON + minute * MINUTE + 50_000, samples, { seconds: 50 });
  }
  const source = deliver("bounded");
  const hasAll = async (page) => {
    assert.equal((await rowsOf(page))[0], "Everything | 2.00");
    assert.equal((await timesOf(page))[0], "2026-03-14 13:00:40");
  };
  await withExplorer(t, hasAll, { source, bounds: ["--since", "2026-03-14T12:00:40Z"] });
  for (const where of ["service=shpo", "host=z"]) {
    const says = async (page) =>
      assert.match(
        await textOf(page, "#message"),
        new RegExp(`^No samples match.*--where ${where}`),
      );
    await withExplorer(t, says, { source, bounds: ["--where", where] });
  }
});

if (clickHouse) {
  test("a database without a table of incidents shows the rest", async (t) => {
    writeMinutes("released", [0], "cpu", () => [[1, "main:2"]]);
    const source = deliver("released");
    const body = "DROP TABLE IF EXISTS released.pybpf_incidents";
    assert.ok((await fetch(clickHouse.replace("clickhouse+", ""), { method: "POST", body })).ok);
    const use = async (page) => {
      assert.deepEqual(await rowsOf(page), ["Everything | 1.00", "shop | 1.00"]);
      assert.match(await textOf(page, "#notices"), /incidents are not marked/i);
    };
    await withExplorer(t, use, { source });
  });
}

longTest("a phone shows every name and figure, also in the dark", async (t) => {
  const use = async (page) => {
    await page.click("#theme");
    assert.equal(await page.getAttribute("html", "data-theme"), "dark");
    await page.locator("#ranking tr").last().scrollIntoViewIfNeeded();
    assert.deepEqual(await unreadable(page, "#ranking :is(.title a, .mean)"), []);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE_WIDTH);
  };
  await withExplorer(t, use, { device: await phone() });
});

test("a written page has none of the explorer's code", () => {
  runPybpf(["report", "-o", scratch("fleet.html"), scratch("fleet")]);
  const written = readFileSync(scratch("fleet.html"), "utf8");
  assert.match(written, /"viewer\/main\.js"/);
  assert.doesNotMatch(written, /explorer\/|#ranking|#progress/);
});
