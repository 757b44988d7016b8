"""The build back end for pip (PEP 517). It needs make and the standard library, and no download.

The wheel holds no Python: only the static binary, its notices, its man page and its completions.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import platform
import re
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"^VERSION := (\S+)", (PROJECT / "Makefile").read_text("utf-8"), re.M)[0]
NAME = f"pybpf-{VERSION}"
# A static binary asks nothing of the host's Python or libc.
PYTHONS = ["py2", "py3"]
PLATFORMS = [f"{libc}_{platform.machine()}" for libc in ("manylinux2014", "musllinux_1_1")]
SOURCES = ("CHANGELOG.md LICENSE Makefile README.md pyproject.toml "
           "bpf docs include scripts tests user vmlinux")
BY_PRODUCTS = {"__pycache__", "node_modules"}


def metadata() -> bytes:
    head = (
        "Metadata-Version: 2.1\n"
        "Name: pybpf\n"
        f"Version: {VERSION}\n"
        "Summary: A sampling profiler for CPython that does not stop its target\n"
        "License: MIT; the libraries in the binary are listed in NOTICES\n"
        "Classifier: Operating System :: POSIX :: Linux\n"
        "Description-Content-Type: text/markdown\n\n"
    )
    return head.encode() + (PROJECT / "README.md").read_bytes()


def install_into(root: Path) -> None:
    command = ["make", "--silent", f"--jobs={os.cpu_count() or 1}", "install", "STATIC=1"]
    environment = {**os.environ, "MAKEFLAGS": ""}
    if subprocess.call([*command, "PREFIX=", f"DESTDIR={root}"], cwd=PROJECT, env=environment):
        sys.exit("pybpf did not build. `scripts/install-packages build` installs what it needs.")


def wheel_files(root: Path) -> dict[str, bytes]:
    """Maps each name in the wheel to its content, but for RECORD."""
    doc = root / "share/doc/pybpf"
    files = {f"{NAME}.data/scripts/pybpf": (root / "bin/pybpf").read_bytes()}
    for path in sorted((root / "share").rglob("*")):
        if path.is_file() and doc not in path.parents:
            files[f"{NAME}.data/data/{path.relative_to(root)}"] = path.read_bytes()
    for name in ("LICENSE", "NOTICES"):
        files[f"{NAME}.dist-info/{name}"] = (doc / name).read_bytes()
    tags = "".join(f"Tag: {python}-none-{each}\n" for python in PYTHONS for each in PLATFORMS)
    description = f"Wheel-Version: 1.0\nGenerator: pybpf\nRoot-Is-Purelib: false\n{tags}"
    files[f"{NAME}.dist-info/WHEEL"] = description.encode()
    files[f"{NAME}.dist-info/METADATA"] = metadata()
    return files


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as root:
        install_into(Path(root))
        files = wheel_files(Path(root))
    record = f"{NAME}.dist-info/RECORD"
    files[record] = ("".join(map(record_line, files, files.values())) + f"{record},,\n").encode()

    wheel_name = f"{NAME}-{'.'.join(PYTHONS)}-none-{'.'.join(PLATFORMS)}.whl"
    with zipfile.ZipFile(Path(wheel_directory, wheel_name), "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | (0o755 if "/scripts/" in name else 0o644)) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def source_entry(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if Path(entry.name).name in BY_PRODUCTS else entry


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    sdist_name = f"{NAME}.tar.gz"
    with tarfile.open(Path(sdist_directory, sdist_name), "w:gz") as sdist:
        for name in SOURCES.split():
            sdist.add(PROJECT / name, f"{NAME}/{name}", filter=source_entry)
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(metadata())
        sdist.addfile(entry, io.BytesIO(metadata()))
    return sdist_name


if __name__ == "__main__":
    os.makedirs(sys.argv[1], exist_ok=True)
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
