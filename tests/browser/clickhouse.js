// A real ClickHouse server on loopback, as scripts/install-clickhouse provides it.

import assert from "node:assert/strict";
import { eventually, scratch, start } from "./harness.js";

const FOLDER = process.env.PYBPF_CLICKHOUSE ?? "/var/cache/pybpf/clickhouse";
const PORT = 18123;
const READY = /Ready for connections/;
const USERS = `<yandex><profiles><default/></profiles><quotas><default/></quotas><users><default>
  <password/><networks><ip>127.0.0.0/8</ip></networks>
  <profile>default</profile><quota>default</quota></default></users></yandex>`;

/** Gives its URL, without a database. */
export async function startClickHouse(t) {
  // It cannot pick a port, so each process takes a loopback address of its own.
  const host = [127, 129 + (process.pid >> 16), (process.pid >> 8) & 255, process.pid & 255].join(
    ".",
  );
  const config = `<yandex><logger><level>information</level><console>1</console></logger>
    <listen_host>${host}</listen_host><http_port>${PORT}</http_port>
    <path>${scratch("clickhouse")}/</path><mark_cache_size>5368709120</mark_cache_size>
    <users_config>${scratch("users.xml", USERS)}</users_config></yandex>`;
  process.env.no_proxy = "*";
  const program = `${FOLDER}/debian/usr/sbin/clickhouse-server`;
  const server = start(t, program, [`--config-file=${scratch("config.xml", config)}`]);
  await eventually(() => READY.test(server.output) || server.exitCode !== null, true);
  assert.match(server.output, READY);
  return `clickhouse+http://${host}:${PORT}`;
}
