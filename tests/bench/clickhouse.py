"""The ClickHouse servers that scripts/install-clickhouse provides, with their data in a folder."""

import contextlib
import os
import re
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import ROOT, Command

INSTALLED = Path(os.environ.get("PYBPF_CLICKHOUSE", "/var/cache/pybpf/clickhouse"))
PORT = 18123
CONFIG = f"""<yandex><logger><level>information</level><console>1</console></logger><path>./</path>
<listen_host>127.0.0.1</listen_host><http_port>{PORT}</http_port>
<mark_cache_size>5368709120</mark_cache_size><profiles><default/></profiles>
<quotas><default/></quotas><users><default><password/><networks><ip>127.0.0.1</ip></networks>
<profile>default</profile><quota>default</quota></default></users></yandex>"""


@dataclass
class Server:
    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"clickhouse+http://127.0.0.1:{self.port}/bench"

    def query(self, sql: str) -> str:
        address = f"http://127.0.0.1:{self.port}/?database=bench"
        with urllib.request.urlopen(address, sql.encode()) as answer:
            return str(answer.read().decode())


@contextlib.contextmanager
def running(command: Command, folder: Path, ready: str) -> Iterator[Server]:
    """`ready` is a pattern for its output, with a group for the port if the server picks it."""
    os.environ["no_proxy"] = "*"
    log = folder / "log"
    with log.open("w") as output, subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output) as server:
        try:
            while not (found := re.search(ready, log.read_text())):
                if server.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.05)
            yield Server(server.pid, int(found[1]) if found.groups() else PORT)
        finally:
            server.kill()


def debian_release(folder: Path) -> contextlib.AbstractContextManager[Server]:
    (folder / "config.xml").write_text(CONFIG)
    return running([INSTALLED / "debian/usr/sbin/clickhouse-server", "--config-file=config.xml"],
                   folder, "Ready for connections")


def current_release(folder: Path) -> contextlib.AbstractContextManager[Server]:
    return running(["node", ROOT / "tests/targets/chdb_server.js", INSTALLED / "node_modules/chdb",
                    folder], folder, r"listening on (\d+) ")
