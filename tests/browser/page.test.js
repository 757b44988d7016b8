// The page that `-f html` writes, on profiles whose every figure is known.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import {
  AS_NOBODY,
  colourAt,
  dragStrip,
  eventually,
  flamePoint,
  frameAt,
  loaded,
  NEEDS_ROOT,
  phone,
  PYTHON,
  runPybpf,
  scratch,
  selectFunction,
  start,
  textOf,
  textsOf,
  tryPybpf,
  unreadable,
  withPage,
} from "./harness.js";
import { EARLY, LATE, madeWindow } from "./made_profile.js";

function report(name, args, options) {
  runPybpf(["report", "-o", scratch(`${name}.html`), ...args], options);
  return scratch(`${name}.html`);
}

const PAGE = report("both", [EARLY, LATE]);
const selected = (page) => textOf(page, "#selection");

/** Gives the file's path. */
async function exported(page, name) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#export")]);
  await download.saveAs(scratch(`${name}.pb.gz`));
  return scratch(`${name}.pb.gz`);
}

test("shows the sampler, the losses and each frame's time", () =>
  withPage(PAGE, async (page) => {
    assert.deepEqual(await textsOf(page, ".chip"), [
      "Wall-clock time",
      "bpf sampler",
      "100 Hz",
      "20.0 s",
      "1,000 samples",
      "23 lost",
      "2 cut",
    ]);
    assert.deepEqual(await textsOf(page, ".alarming"), ["23 lost"]);
    assert.equal(await frameAt(page, 1, 0.5), "main app.py 10.0 s · 100.0%");
    assert.equal(await frameAt(page, 2, 0.59), "parse app.py 6.00 s · 60.0%");
    assert.equal(await frameAt(page, 2, 0.61), "render app.py 3.00 s · 30.0%");
    assert.equal(await frameAt(page, 3, 0.55), "");
  }));

test("counts an import as a library's time", () => {
  const folded = "f (/srv/a.py:1) 3\nf (/srv/a.py:2);[import polars] 1\n";
  return withPage(report("import", [scratch("import.txt", folded), "--own"]), async (page) =>
    assert.deepEqual(await textsOf(page, "#legend > span"), ["Own code 75.0%", "Libraries 25.0%"]),
  );
});

test("gives each kind of code its own colour, in either theme", () =>
  withPage(PAGE, async (page) => {
    assert.deepEqual(await textsOf(page, "#legend > span"), [
      "Own code 10.0%",
      "Libraries 50.0%",
      "Native 0.0%",
      "Kernel 30.0%",
      "GC 6.0%",
      "Waiting 4.0%",
    ]);
    const points = [
      [2, 0.3],
      [3, 0.3],
      [4, 0.7],
      [5, 0.7],
      [2, 0.93],
      [2, 0.98],
    ];
    const colours = () => Promise.all(points.map((point) => colourAt(page, ...point)));
    const light = await colours();
    await page.keyboard.press("t");
    const all = [...light, ...(await colours())].map(([r, g, b]) =>
      [r, g, b].map((c) => c >> 3).join(),
    );
    assert.equal(new Set(all).size, 2 * points.length);
    assert.match(page.url(), /theme=dark/);
  }));

test("zooms, keeps the view in the URL, and goes back", () =>
  withPage(PAGE, async (page) => {
    await page.mouse.click(...(await flamePoint(page, 2, 0.7)));
    assert.match(await frameAt(page, 4, 0.01), /^memcpy/);
    await page.reload();
    await loaded(page);
    assert.match(await frameAt(page, 4, 0.02), /^memcpy/);
    assert.equal(await textOf(page, "#details h2"), "render");
    await page.goBack();
    await eventually(() => frameAt(page, 2, 0.3), /^parse/);
  }));

test("Back undoes a search, a pick and a sort, one at a time", () =>
  withPage(PAGE, async (page) => {
    const hashes = [];
    const step = async (act) => {
      hashes.push(await page.evaluate(() => location.hash));
      await act();
    };
    await step(() => page.locator("#search").pressSequentially("render"));
    await step(() => page.click("#details .function"));
    await step(() => page.fill("#search", "a"));
    await step(async () => {
      await page.focus("#flame");
      for (let i = 0; i < 2; i++) await page.keyboard.press("ArrowDown");
    });
    await step(() => page.click("#tab-table"));
    await step(() => page.click("th button[value=total]"));
    await step(() => page.click("#table .function:has-text('loads')"));
    assert.equal(new Set(hashes).size, hashes.length);
    for (const hash of hashes.reverse()) {
      await page.goBack();
      assert.equal(await page.evaluate(() => location.hash), hash);
    }
    await eventually(() => page.inputValue("#search"), "");
    assert.match(await textOf(page, "#details h3"), /^HOTTEST/);
  }));

test("ignores nonsense in the URL", () =>
  withPage(PAGE, async (page) => {
    await page.goto(`${page.url()}#tab=x&zoom=a.b&range=soon&state=constructor&selected=1&sort=-`);
    await page.reload();
    await loaded(page);
    assert.match(await frameAt(page, 2, 0.3), /^parse/);
  }));

test("searches, counting each stack once", () =>
  withPage(PAGE, async (page) => {
    const cases = [
      ["RENDER", "30.0% matched"],
      ["fast.py", "50.0% matched"],
      ["[gc]", "6.0% matched"],
      ["/^(parse|loads)$/", "60.0% matched"],
      ["/(/", "bad pattern"],
      ["absent", "no match"],
    ];
    for (const [query, result] of cases) {
      await page.fill("#search", query);
      assert.equal(await textOf(page, "#matched"), result);
    }
    await page.fill("#search", "render");
    const [match, other] = [await colourAt(page, 2, 0.7), await colourAt(page, 2, 0.3)];
    assert.ok(match[3] > 2 * other[3], "what does not match fades");
  }));

test("inverts the graph", () =>
  withPage(PAGE, async (page) => {
    await page.click("#tab-inverted");
    assert.equal(await frameAt(page, 1, 0.2), "loads fast.py 5.00 s · 50.0%");
    assert.equal(await frameAt(page, 2, 0.2), "parse app.py 5.00 s · 50.0%");
  }));

test("sorts the table, and lists callers and callees", () =>
  withPage(PAGE, async (page) => {
    const first = () => textOf(page, "#table tbody tr:first-child");
    await selectFunction(page, "render");
    assert.equal(await first(), "5.00 s 50.0% 5.00 s 50.0% loads fast.py");
    await page.click("th button[value=total]");
    assert.equal(await first(), "10.0 s 100.0% main app.py");
    await page.click("th button[value=total]");
    assert.equal(await first(), "400 ms 4.0% 400 ms 4.0% [lock]");
    assert.equal(await textOf(page, ".figure.total"), "30.0% total · 3.00 s");
    assert.deepEqual(await textsOf(page, "[aria-label=Callers] .name"), ["main", "render"]);
    assert.deepEqual(await textsOf(page, "[aria-label=Callees] tr"), [
      "3.00 s 30.0% render app.py",
      "3.00 s 30.0% memcpy",
    ]);
  }));

test("filters by process, thread, label and state", () =>
  withPage(PAGE, async (page) => {
    const cases = [
      ["process", "20", 40],
      ["thread", "12", 300],
      ["label", "service=shop", 960],
      ["state", "gil", 660],
      ["state", "cpu", 960],
      ["state", "waiting", 40],
    ];
    for (const [filter, value, count] of cases) {
      await page.selectOption(`#${filter}`, value);
      assert.match(await selected(page), new RegExp(`^${count} samples`));
      await page.selectOption(`#${filter}`, "");
    }
    await page.selectOption("#process", "20");
    await page.selectOption("#state", "gil");
    assert.equal(await textOf(page, "#message h2"), "No samples match");
    await page.getByText("Clear the filters").click();
    assert.equal(await selected(page), "1,000 samples · 10.0 s");
  }));

test("a thread is offered by its name, though some of its samples have none", () => {
  const window = madeWindow("names", 0, [
    [9, "main:2", { pid: 10, tid: 10, thread_name: "MainThread" }],
    [1, "main:2", { pid: 10, tid: 10 }],
    [9, "main:2", { pid: 10, tid: 11 }],
    [1, "main:2", { pid: 10, tid: 11, thread_name: "pool" }],
    [1, "main:2", { pid: 20, tid: 20 }],
  ]);
  return withPage(report("names", [window]), async (page) =>
    assert.deepEqual(await textsOf(page, "#thread option"), [
      "All threads",
      "MainThread 10",
      "pool 11",
      "main thread 20",
    ]),
  );
});

test("any of thousands of long labels can be found and chosen", () => {
  const name = (i) => `tests/${"deep/".repeat(30)}test_a.py::test_b[a=b &#%+  <i>\n名🐍-${i}]`;
  const samples = Array.from({ length: 2000 }, (_, i) => [
    2 + i,
    "main:2",
    { test: name(i), phase: "call" },
  ]);
  samples.push([1, "main:3", { endpoint: "/a/<int:id>", phase: "setup", rank: "0" }]);
  return withPage(report("labels", [madeWindow("labels", 0, samples)]), async (page) => {
    const groups = () =>
      page.locator("#label optgroup").evaluateAll((all) => all.map(({ label }) => label));
    assert.deepEqual(await groups(), [
      "endpoint",
      "phase",
      "rank",
      "test: the heaviest 200 of 2,000",
    ]);
    const texts = await textsOf(page, "#label option");
    assert.equal(new Set(texts).size, 205);
    await page.locator("#label-search").pressSequentially("-1]");
    await page.selectOption("#label", { index: 1 });
    assert.match(await selected(page), /^3 samples/);
    await page.reload();
    await loaded(page);
    assert.equal(await page.inputValue("#label"), `test=${name(1)}`);
    await page.selectOption("#label", "rank=0");
    assert.match(await selected(page), /^1 sample /);
  });
});

test("frames that have only a name can be searched, picked and exported", () => {
  const names = ["[import a.b]", "[workers: libblas.so.3]", "[child: g++]"];
  const stack = (name) => [
    { name: "main", file: "app.py", line: 2 },
    { name, kind: "native" },
  ];
  const window = madeWindow(
    "named",
    0,
    names.map((name, i) => [3 - i, stack(name)]),
  );
  return withPage(report("named", [window]), async (page) => {
    assert.equal(await frameAt(page, 2, 0.9), "[child: g++] 10 ms · 16.7%");
    for (const name of names) {
      await page.fill("#search", name);
      await selectFunction(page, name);
      assert.deepEqual(await textsOf(page, "#table .name"), [name]);
      assert.deepEqual(await textsOf(page, "#details h3"), ["CALLERS"]);
    }
    const folded = (path) => runPybpf(["report", "-f", "raw", "-o", "-", path]).split("\n").sort();
    assert.deepEqual(folded(await exported(page, "named-export")), folded(window));
  });
});

test("the table of functions is readable on a phone, also in a comparison", async () => {
  const long = [{ name: "OrderSerializer.to_representation", file: "serializers.py" }];
  const sides = [[run(176, 100, 40)], [[...run(329, 900, 44), [50, long]]]];
  const device = await phone();
  for (const path of [diffOfRuns("phone", ...sides), report("phone", [scratch("phone-1")])]) {
    const check = async (page) => {
      await page.click("#tab-table");
      assert.equal((await textsOf(page, "#table .name")).length, 5);
      assert.deepEqual(await unreadable(page, "#table :is(.name, th, td.number)"), []);
    };
    await withPage(path, check, loaded, device);
  }
});

test("merges groups until they are split", () =>
  withPage(report("grouped", ["--group-by", "service", EARLY, LATE]), async (page) => {
    assert.match(await frameAt(page, 1, 0.5), /^main/);
    await page.check("#split");
    assert.equal(await frameAt(page, 1, 0.4), "service=shop 9.60 s · 96.0%");
  }));

test("selects a range by dragging, and compares two", () =>
  withPage(PAGE, async (page) => {
    await dragStrip(page, 0.1, 0.4);
    assert.equal(await frameAt(page, 2, 0.1), "parse app.py 4.00 s · 80.0%");
    await page.click("#compare");
    await dragStrip(page, 0.9, 0.6);
    assert.equal(await frameAt(page, 2, 0.1), "render app.py 2.40 s · 48.0% · was 600 ms, +300.0%");
    await page.click("#swap");
    assert.equal(await frameAt(page, 2, 0.96), "[lock] 400 ms · 8.0% · was 0 ms, new");
  }));

test("diff compares two profiles", () => {
  runPybpf(["diff", "-f", "html", "-o", scratch("diff.html"), EARLY, LATE]);
  return withPage(scratch("diff.html"), async (page) => {
    assert.match(await frameAt(page, 2, 0.6), /^parse .* 40\.0% · was 4\.00 s, −50\.0%$/);
    const [grew, shrank] = [await colourAt(page, 2, 0.2), await colourAt(page, 2, 0.6)];
    assert.ok(grew[0] > grew[2] && shrank[0] < shrank[2], "red grew and blue shrank");
    assert.match(await textOf(page, "#legend"), /late\.pb\.gz than in .*early\.pb\.gz/);
    assert.equal((await textsOf(page, "#details tr"))[0], "600 ms → 2.40 s +300.0% schedule");
  });
});

/** Writes the page that compares runs of these samples, and gives its path. */
function diffOfRuns(name, before, after, ...flags) {
  const sides = [before, after].map((runs, side) => {
    mkdirSync(scratch(`${name}-${side}`));
    runs.forEach((run, i) =>
      madeWindow(`${name}-${side}/${i}`, 10 * side + i, run, ["extent=run"]),
    );
    return scratch(`${name}-${side}`);
  });
  runPybpf(["diff", "-o", scratch(`${name}.html`), ...sides, ...flags]);
  return scratch(`${name}.html`);
}

const run = (parse, render, loads) => [
  [parse, "main:2 parse:6"],
  [render, "main:3 render:9"],
  [loads, "main:2 loads:1"],
];

test("diff goes by time, as its table does", async () => {
  const sides = [[run(176, 100, 40)], [run(329, 900, 44)]];
  await withPage(diffOfRuns("time", ...sides), async (page) => {
    assert.deepEqual(await textsOf(page, "#details tr"), [
      "1.00 s → 9.00 s +800.0% render app.py",
      "1.76 s → 3.29 s +86.9% parse app.py",
    ]);
    assert.match(await frameAt(page, 2, 0.99), /^loads .* was 400 ms, \+10\.0%, within noise$/);
    const [grew, same] = [await colourAt(page, 2, 0.9), await colourAt(page, 2, 0.99)];
    assert.ok(grew[0] - grew[2] > same[0] - same[2] + 30, "what grew is red, and noise is not");
  });
  await withPage(diffOfRuns("share", ...sides, "--by-share"), async (page) => {
    assert.match(await frameAt(page, 2, 0.9), /^parse .* was 55\.7%, −29\.9 points$/);
  });
});

test("diff takes the means of runs, and mutes their spread", () => {
  const before = [run(1000, 200, 9), run(1010, 2000, 9), run(990, 800, 9)];
  return withPage(diffOfRuns("runs", before, [run(2000, 1900, 9)]), async (page) => {
    assert.deepEqual(await textsOf(page, "#details tr"), ["10.0 s → 20.0 s +100.0% parse app.py"]);
    assert.match(await textOf(page, "#legend"), /per run, as the means of 3 and 1/);
  });
});

test("an empty baseline says so", () =>
  withPage(PAGE, async (page) => {
    await dragStrip(page, 0.9, 0.6);
    await page.click("#compare");
    await dragStrip(page, 0.1, 0.4);
    await page.selectOption("#process", "20");
    assert.match(await textOf(page, "#legend"), /the baseline has no samples/);
    assert.doesNotMatch(await frameAt(page, 1, 0.5), /was/);
  }));

test("works from the keyboard", () =>
  withPage(PAGE, async (page) => {
    const press = async (keys) => {
      for (const key of keys.split(" ")) await page.keyboard.press(key);
    };
    await press("f ArrowDown ArrowDown ArrowRight Enter");
    assert.match(await frameAt(page, 2, 0.01), /^render/);
    await press("Backspace");
    assert.match(await frameAt(page, 2, 0.02), /^parse/);
    await press("/ l o a d s Enter 3 ArrowDown f ArrowDown Enter");
    assert.deepEqual(await textsOf(page, "#table .name"), ["loads"]);
    assert.equal(await textOf(page, "#details h2"), "loads");
    await press("Escape Escape 1");
    assert.equal(await page.evaluate(() => location.hash), "");
    await page.focus("#strip-canvas");
    await press("ArrowRight ArrowRight");
    assert.match(await frameAt(page, 2, 0.1), /^render/);
    await press("?");
    assert.ok(await page.isVisible("#help"));
  }));

test("exports the selection as pprof", () =>
  withPage(PAGE, async (page) => {
    await page.selectOption("#state", "gil");
    await dragStrip(page, 0.6, 0.9);
    const path = await exported(page, "export");
    const folded = (...args) =>
      runPybpf([
        "report",
        "-f",
        "raw",
        "-o",
        "-",
        "--group-by",
        "thread_name",
        "--group-by",
        "pid",
        "--group-by",
        "thread_ident",
        ...args,
      ])
        .split("\n")
        .sort();
    const lines = folded(path);
    assert.equal(lines.filter((line) => line.includes("thread_ident=139637976727552;")).length, 2);
    assert.equal(lines.filter(Boolean).length, 2);
    assert.deepEqual(lines, folded("--where", "thread_state=holding_gil", LATE));
    assert.match(runPybpf(["report", path]), /23 lost.* 2 cut/);
  }));

test("an export states the length that report gives the same selection", async () => {
  const window = (index, host, release) =>
    madeWindow(`${host}-${index}`, index, [[100, "main:2", { host, release }]]);
  // Two hosts side by side, a gap, and a window in which all was idle.
  const windows = [
    window(0, "a", "41"),
    window(0, "b", "41"),
    window(1, "a", "42"),
    window(4, "b", "42"),
    window(5, "a", "42"),
    madeWindow("idle", 6, []),
  ];
  const lengthIn = (...args) => / in ([\d.]+)s /.exec(runPybpf(["report", ...args]))?.[1];
  await withPage(report("fleet", windows), async (page) => {
    for (const [label, length] of [
      ["", "60.00"],
      ["release=41", "20.00"],
      ["host=a", "30.00"],
      ["host=b", "20.00"],
    ]) {
      await page.selectOption("#label", label);
      assert.equal(lengthIn(await exported(page, "length")), length, label);
      assert.equal(lengthIn(...(label ? ["--where", label] : []), ...windows), length);
    }
    await dragStrip(page, 0.5, 1);
    assert.equal(lengthIn(await exported(page, "length")), "10.00");
  });
  runPybpf(["report", "-o", scratch("summed.pb.gz"), ...windows]);
  await withPage(report("summed", [scratch("summed.pb.gz")]), async (page) => {
    assert.equal(lengthIn(await exported(page, "length")), "60.00");
    await page.selectOption("#label", "host=b");
    const { stderr } = tryPybpf(["diff", "--per", "second", await exported(page, "length"), EARLY]);
    assert.match(stderr, /BEFORE does not say for how long/);
  });
});

test("shows the time beside each line, and the code only with --source", async () => {
  const listing = async (page) => {
    await selectFunction(page, "parse");
    return textsOf(page, ".listing tr:has(td)");
  };
  await withPage(PAGE, async (page) => assert.deepEqual(await listing(page), ["6.00 s 1.00 s 6"]));
  await withPage(report("source", ["--source", EARLY, LATE], AS_NOBODY), async (page) =>
    assert.deepEqual(await listing(page), [
      "5 def parse():",
      '6.00 s 1.00 s 6 return loads("<b>text</b>")',
    ]),
  );
});

test("a docstring holds no keywords", () => {
  const text = 'def f():\n  """One or\n  two, if any.\n  """\n  return 1\n';
  const stack = [{ name: "f", file: scratch("documented.py", text), line: 5 }];
  return withPage(
    report("documented", ["--source", madeWindow("documented", 0, [[1, stack]])], AS_NOBODY),
    async (page) => {
      await selectFunction(page, "f");
      assert.deepEqual(await textsOf(page, ".keyword"), ["def", "return"]);
    },
  );
});

test("a stored profile gets only Python source embedded", () => {
  const stack = [{ name: "thief", file: scratch("key", "secret"), line: 1 }];
  return withPage(
    report("thief", ["--source", madeWindow("thief", 0, [[1, stack]])], AS_NOBODY),
    async (page) => {
      await selectFunction(page, "thief");
      assert.deepEqual(await textsOf(page, ".code"), [""]);
    },
  );
});

test("root reads no file that a stored profile names", NEEDS_ROOT, () => {
  const { status, stderr } = tryPybpf(["report", "--source", "-o", "refused.html", EARLY]);
  assert.equal(status, 1);
  assert.match(stderr, /not read with root's rights/);
});

test("hostile names stay text", () => {
  const name = `</script><!--<img src=x onerror=alert(1)>"'&amp;\u202e\n名🐍`;
  const shown = `</script><!--<img src=x onerror=alert(1)>"'&amp;\\u202e\\u000a名🐍`;
  const stack = [{ name, file: name, line: 1 }, { name: "__proto__" }, { name: "w".repeat(4000) }];
  const labels = { tid: 1, thread_name: name, [name]: name, ["__proto__"]: "x" };
  const window = madeWindow("hostile", 0, [
    [1, stack, labels],
    [1, stack, { tid: 2 }],
  ]);
  return withPage(report("hostile", [window]), async (page) => {
    assert.ok((await frameAt(page, 1, 0.5)).startsWith(shown));
    await selectFunction(page, shown);
    assert.equal(await textOf(page, "#details h2"), shown);
    assert.ok((await textsOf(page, "#thread option")).includes(`${shown} 1`));
    assert.equal(await page.locator("img").count(), 0);
    await assert.rejects(
      page.evaluate(() => (document.body.innerHTML = "<p>")),
      /TrustedHTML/,
    );
    await eventually(() => page.faults.splice(0).join(), /TrustedHTML/);
  });
});

test("shows and exports memory in bytes", () => {
  const heap = madeWindow("heap", 0, [[3, "main:2 parse:6"]], [], ["inuse_space", "bytes"]);
  return withPage(report("heap", [heap]), async (page) => {
    assert.match(await textOf(page, "#facts"), /^Memory in use .* 3 objects/);
    assert.match(await frameAt(page, 1, 0.5), /28\.61 MiB/);
    assert.match(
      runPybpf(["report", await exported(page, "heap-export")]),
      /28.61MiB +28.61MiB +parse/,
    );
  });
});

test("a saved heap has paths, and no sampling", async (t) => {
  const code = "KEPT = [bytes(9000) for _ in range(2000)]; print('ready', flush=True); input()";
  const target = start(t, PYTHON, ["-c", code]);
  await eventually(() => target.output, /ready/);
  runPybpf(["heap", "-p", String(target.pid), "-o", scratch("census.html")]);
  await withPage(scratch("census.html"), async (page) => {
    assert.match(await textOf(page, "#facts"), /^Memory in use [\d,]+ objects$/);
    assert.equal(await textOf(page, "#tab-table"), "Paths");
    assert.match(await frameAt(page, 3, 0.5), /^__main__\.KEPT\[…\] 17\.23 MiB/);
  });
});

test("scrolls through very deep stacks", () => {
  const names = Array.from({ length: 3000 }, (_, depth) => `f${depth}`);
  return withPage(
    report("deep", [scratch("deep.folded", `${names.join(";")} 7\n`)]),
    async (page) => {
      await page.locator("#flame").evaluate((flame) => flame.scrollTo(0, 2900 * 21));
      assert.equal(await frameAt(page, 1, 0.5), "f2900 7 · 100.0%");
    },
  );
});

test("a file that was cut short says so", () =>
  withPage(scratch("cut.html", readFileSync(PAGE).subarray(0, -50)), async (page) =>
    assert.match(await textOf(page, "#message"), /This file is damaged/),
  ));
