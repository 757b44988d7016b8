// Real interpreters through `record -f html` and `serve`, and the server's guards.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, readFileSync, symlinkSync } from "node:fs";
import { get } from "node:http";
import { connect } from "node:net";
import { test } from "node:test";
import {
  allowLostConnections,
  AS_NOBODY,
  dragStrip,
  eventually,
  NEEDS_ROOT,
  PYBPF,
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
  tryPybpf,
  withPage,
} from "./harness.js";
import { APP, EARLY, LATE } from "./made_profile.js";

const TARGET = scratchCopy(`${ROOT}/tests/targets/viewed.py`, "viewed.py");
const SPIN = /s \d+ while not wanted\.is_set\(\):/;

async function startTarget(t, args = [], options = {}, python = PYTHON) {
  const target = start(t, python, [TARGET, ...args], options);
  await eventually(() => target.output, /ready/);
  return target;
}

async function ask(url, headers = {}) {
  const [response] = await once(get(url, { headers, agent: false }), "response");
  const body = Buffer.concat(await response.toArray()).toString();
  return { status: response.statusCode, headers: response.headers, body };
}

const sourceOf = (server, path) => ask(`${server.url}source?file=${encodeURIComponent(path)}`);
const versionOf = async (server) =>
  Number((await ask(`${server.url}profile`)).headers["profile-version"]);
const functionsIn = (page) => textOf(page, "#table:visible .name");

test("record embeds the source of a command that has ended", NEEDS_ROOT, () => {
  runPybpf([
    "record",
    "--sampler",
    "bpf",
    "--states",
    "--source",
    "-o",
    "recorded.html",
    "--",
    PYTHON,
    TARGET,
    "--timed",
  ]);
  return withPage(scratch("recorded.html"), async (page) => {
    assert.match(await textOf(page, "#facts"), /Wall-clock time bpf sampler/);
    assert.match(await textOf(page, "#title"), /viewed\.py/);
    await selectFunction(page, "spin");
    assert.match(await textOf(page, ".listing"), SPIN);
    await dragStrip(page, 0.95, 0);
    assert.match(await functionsIn(page), /early.*\[sleep\]|\[sleep\].*early/);
    await dragStrip(page, 0.95, 1);
    assert.doesNotMatch(await functionsIn(page), /early/);
    await page.selectOption("#recent", "");
    assert.match((await textsOf(page, "#thread option")).join(), /,MainThread \d+/);
    await page.selectOption("#state", "gil");
    assert.doesNotMatch(await functionsIn(page), /\[sleep\]/);
  });
});

test("record embeds no source unasked", NEEDS_ROOT, async (t) => {
  const { pid } = await startTarget(t);
  runPybpf(["record", "--idle", "-d", "0.5", "-o", "bare.html", "-p", pid]);
  await withPage(scratch("bare.html"), async (page) => {
    await selectFunction(page, "early");
    assert.match(
      await textOf(page, "[aria-label=Source]"),
      /^SOURCE Write the page with --source .* total self line [\d. ms]+$/,
    );
  });
});

test("a recording without samples says why", NEEDS_ROOT, async (t) => {
  const { pid } = await startTarget(t);
  runPybpf(["record", "--thread", "absent", "-d", "0.1", "-o", "empty.html", "-p", pid]);
  await withPage(scratch("empty.html"), async (page) =>
    assert.match(await textOf(page, "#message"), /^No samples .*--idle/),
  );
});

test("serve follows a process, and outlasts it", NEEDS_ROOT, async (t) => {
  const target = await startTarget(t);
  const server = await startServer(t, ["--sampler", "bpf", "-p", target.pid]);
  await withPage(server.url, async (page) => {
    await page.click("#tab-table");
    await selectFunction(page, "spin");
    await eventually(() => textOf(page, ".listing"), SPIN);
    assert.match(await textOf(page, "header"), /viewed\.py .*bpf sampler.* Live/);
    assert.doesNotMatch(await functionsIn(page), /late/);

    await page.click("#status");
    const paused = await textOf(page, "#selection");
    target.stdin.write("\n");
    const version = await versionOf(server);
    await eventually(async () => (await versionOf(server)) > version + 1, true);
    assert.equal(await textOf(page, "#selection"), paused);
    await page.click("#status");
    await eventually(() => functionsIn(page), /late/);
    assert.equal(await textOf(page, "#details h2"), "spin");

    target.kill("SIGKILL");
    await eventually(() => textOf(page, "#status"), "Ended");
    await page.reload();
    await eventually(() => textOf(page, ".listing"), SPIN);
  });
  server.kill("SIGINT");
  assert.equal(await server.ended, 0);
});

test("the page keeps its profile when the server goes", NEEDS_ROOT, async (t) => {
  const server = await startServer(t, ["-p", (await startTarget(t)).pid]);
  await withPage(server.url, async (page) => {
    await selectFunction(page, "early");
    allowLostConnections(page);
    server.kill("SIGKILL");
    await eventually(() => textOf(page, "#status"), "Disconnected");
    assert.match(await functionsIn(page), /early/);
  });
});

test("a killed server is noticed after the end, and under --from", NEEDS_ROOT, async (t) => {
  const { pid } = await startTarget(t);
  const servers = [
    [await startServer(t, ["--idle", "-d", "0.2", "-p", pid]), "Ended", "spin"],
    [await startServer(t, ["--from", EARLY], AS_NOBODY), "", "parse"],
  ];
  for (const [server, status, name] of servers) {
    await withPage(server.url, async (page) => {
      await eventually(() => textOf(page, "#status:visible"), status);
      allowLostConnections(page);
      server.kill("SIGKILL");
      await eventually(() => textOf(page, "#status:visible"), "Disconnected");
      await selectFunction(page, name);
      await eventually(
        () => textOf(page, "#details .note:visible"),
        "No text: pybpf does not answer.",
      );
    });
  }
});

test("Ctrl-C leaves a page every sample and text, even a paused one", NEEDS_ROOT, async (t) => {
  const target = await startTarget(t);
  const server = await startServer(t, ["--idle", "-p", target.pid]);
  const samplesIn = async (page) => (await textOf(page, "#selection")).replace(/,| .*/g, "");
  await withPage(server.url, (paused) =>
    withPage(server.url, async (live) => {
      await paused.click("#status");
      const before = await samplesIn(paused);
      await eventually(async () => Number(await samplesIn(live)) > Number(before), true);
      [paused, live].forEach(allowLostConnections);
      server.kill("SIGINT");
      assert.equal(await server.ended, 0);
      const [, kept] = /(\d+) samples kept/.exec(
        await eventually(() => server.output.replaceAll(",", ""), /kept/),
      );

      await eventually(() => textOf(paused, "#status"), "Paused, disconnected");
      assert.equal(await samplesIn(paused), before);
      await paused.click("#status");
      for (const page of [live, paused]) {
        await eventually(() => textOf(page, "#status"), "Disconnected");
        await eventually(() => samplesIn(page), kept);
        await selectFunction(page, "spin");
        assert.match(await textOf(page, ".listing"), SPIN);
      }
    }),
  );
});

test("at most four pages wait for the last reply, and one may leave", async (t) => {
  const server = await startServer(t, ["--from", EARLY]);
  const statuses = [];
  const requests = Array.from({ length: 6 }, () =>
    get(`${server.url}last`, { agent: false }, (response) =>
      statuses.push(response.resume().statusCode),
    ).on("error", () => {}),
  );
  await eventually(() => statuses, [204, 204]);
  requests.find((request) => !request.res).destroy();
  server.kill("SIGINT");
  assert.equal(await server.ended, 0);
  await eventually(() => statuses, [204, 204, 200, 200, 200]);
});

test("updates leave the source's scrolling and selected text alone", NEEDS_ROOT, async (t) => {
  const text = `import time\ndef wide():\n    time.sleep(1000)  # ${"long ".repeat(60)}\nwide()\n`;
  const { pid } = start(t, PYTHON, [scratch("wide.py", text)]);
  const server = await startServer(t, ["--idle", "-p", pid]);
  await withPage(server.url, async (page) => {
    await selectFunction(page, "wide");
    await eventually(() => textOf(page, ".listing"), /long long/);
    await page.locator(".listing").evaluate((listing) => {
      listing.scrollLeft = 200;
      window.getSelection().selectAllChildren(listing.querySelector(".keyword"));
    });
    const before = await textOf(page, ".listing");
    await eventually(async () => (await textOf(page, ".listing")) !== before, true);
    assert.deepEqual(
      await page
        .locator(".listing")
        .evaluate((listing) => [listing.scrollLeft, String(window.getSelection())]),
      [200, "def"],
    );
  });
});

test("a target gets only its own user's Python files shown", NEEDS_ROOT, async (t) => {
  const secret = scratch("secret.py", "root's", 0o600);
  symlinkSync(secret, scratch("link.py"));
  symlinkSync("/proc/self/cmdline", scratch("proc.py"));
  execFileSync("mkfifo", [scratch("fifo.py")]);
  const hidden = [
    secret,
    scratch("link.py"),
    scratch("proc.py"),
    scratch("fifo.py"),
    scratch("notes.txt", "text"),
    scratch("huge.py", "#".repeat(3e6)),
  ];
  const shown = [scratch("a b&c+.py", "# shown"), scratch("tool", "#!/bin/python3")];
  const relative = scratch("relative.py", "# has a lambda, as the code does");
  const target = await startTarget(t, [...hidden, ...shown, "relative.py"], AS_NOBODY);
  const server = await startServer(t, ["-p", target.pid]);
  for (const path of [...shown, relative])
    await eventually(async () => (await sourceOf(server, path)).body, /^#/);
  // APP is readable Python, but no sample names it.
  for (const path of [...hidden, APP])
    assert.equal((await sourceOf(server, path)).status, 204, path);
});

test("a missing text has its own reason", NEEDS_ROOT, async (t) => {
  const reasons = [
    [scratch("closed.py", "root's", 0o600), /permission to read/],
    [scratch("gone.py"), /no file at this path/],
    ["elsewhere.py", /relative name/],
    [scratch("page.jinja", "text"), /only Python files/],
    [scratch("large.py", "#".repeat(3e6)), /larger than 2 MiB/],
    ["<made>", /no file is named/],
  ];
  const { pid } = await startTarget(
    t,
    reasons.map(([path]) => path),
    AS_NOBODY,
  );
  runPybpf(["record", "--idle", "--source", "-d", "0.2", "-o", "reasons.html", "-p", pid]);
  await withPage(scratch("reasons.html"), async (page) => {
    await page.click("#tab-table");
    for (const [path, reason] of reasons) {
      await page.locator("#table .function", { hasText: path.split("/").pop() }).click();
      assert.match(await textOf(page, "[aria-label=Source] .note"), reason);
    }
  });
});

test("a target's files are looked for in its own root", NEEDS_ROOT, async (t) => {
  const inside = scratch("inside.py", "# inside");
  const target = await startTarget(t, ["--chroot", inside, "/inside.py"]);
  const server = await startServer(t, ["-p", target.pid]);
  await eventually(async () => (await sourceOf(server, "/inside.py")).body, "# inside");
  assert.equal((await sourceOf(server, inside)).status, 204);
});

test("a set-user-ID process lends nobody its rights", NEEDS_ROOT, async (t) => {
  const python = scratchCopy(PYTHON, "python3");
  chownSync(python, AS_NOBODY.uid, AS_NOBODY.gid);
  chmodSync(python, 0o4700);
  const target = await startTarget(t, [], {}, python);
  if (!readFileSync(`/proc/${target.pid}/status`, "utf8").includes(`Uid:\t0\t${AS_NOBODY.uid}`)) {
    return t.skip("the temporary folder is mounted nosuid");
  }
  const server = await startServer(t, ["-p", target.pid]);
  await withPage(server.url, async (page) => {
    await selectFunction(page, "early");
    await eventually(() => textOf(page, "[aria-label=Source]"), /No text: .*set-user-ID/);
  });
});

test("idle and stuck clients hold up neither sampling nor a browser", NEEDS_ROOT, async (t) => {
  const server = await startServer(t, ["-p", (await startTarget(t)).pid]);
  const { port, pathname } = new URL(server.url);
  let closed = 0;
  for (let i = 0; i < 100; i++) {
    const socket = connect(port, "127.0.0.1")
      .on("error", () => {})
      .on("close", () => closed++);
    t.after(() => socket.destroy());
    await once(socket, "connect");
    if (i < 95) socket.resume();
    else socket.write(`GET ${pathname} HTTP/1.1\r\nHost: localhost\r\n\r\n`.repeat(1000));
  }
  const version = await versionOf(server);
  await eventually(async () => (await versionOf(server)) > (version || 0) + 1, true);
  await eventually(() => closed >= 100 - 32, true);
  server.kill("SIGINT");
  assert.equal(await server.ended, 0);
});

test("serve --from browses stored profiles", async (t) => {
  const server = await startServer(t, ["--from", EARLY, "--from", LATE], AS_NOBODY);
  await withPage(server.url, async (page) => {
    await dragStrip(page, 0.1, 0.4);
    await selectFunction(page, "parse");
    await eventually(() => textOf(page, ".listing"), /4\.00 s 1\.00 s 6 return loads/);
    assert.ok(await page.isHidden("#status"));
  });
  server.kill("SIGTERM");
  assert.equal(await server.ended, 0);
});

test("serve --from shows no source as root", NEEDS_ROOT, async (t) => {
  const server = await startServer(t, ["--from", EARLY]);
  await withPage(server.url, async (page) => {
    await selectFunction(page, "parse");
    await eventually(() => textOf(page, "[aria-label=Source]"), /as an ordinary user.* 6$/);
  });
  assert.equal((await sourceOf(server, APP)).status, 204);
});

test("the server wants its token and its own host name", async (t) => {
  const { url } = await startServer(t, ["--from", EARLY]);
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  assert.notEqual(
    new URL((await startServer(t, ["--from", EARLY])).url).pathname,
    new URL(url).pathname,
  );
  const { origin } = new URL(url);
  for (const wrong of [origin, `${origin}/profile`, `${url.slice(0, -2)}x/profile`]) {
    assert.equal((await ask(wrong)).status, 403, wrong);
  }
  assert.equal((await ask(url, { Host: "rebound.example" })).status, 403);
  assert.equal((await ask(`${url}other`)).status, 404);
  const { status, headers, body } = await ask(url, { Host: "localhost:1234" });
  assert.equal(status, 200);
  assert.equal(headers["content-security-policy"], "frame-ancestors 'none'");
  assert.match(body, /default-src 'none'; script-src 'nonce-/);
});

test("serve refuses what it cannot do, and says why", async (t) => {
  const taken = new URL((await startServer(t, ["--from", EARLY])).url).host;
  const cases = [
    [["--from", EARLY, "--listen", taken], 1, /already in use/],
    [["--from", EARLY, "--listen", "nowhere"], 2, /not a numeric address/],
    [["--from", EARLY, "--", PYBPF], 2, /not both/],
    [["--since", "1h", "--", PYBPF], 2, /--from/],
    [["--from", "absent.pb.gz"], 1, /absent\.pb\.gz/],
  ];
  for (const [args, status, message] of cases) {
    const result = tryPybpf(["serve", ...args]);
    assert.equal(result.status, status, result.stderr);
    assert.match(result.stderr, message);
  }
});
