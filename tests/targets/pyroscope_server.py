"""A stand-in for Pyroscope's /ingest that refuses whatever breaks its rules or default limits.

Usage: pyroscope_server.py FOLDER [CERTIFICATE KEY]

The Nth body that it accepts is saved as FOLDER/N.pb.gz. Each request takes the first word off the
file FOLDER/plan, if there is one: a status to answer with, or "hang". The file FOLDER/headers lists
headers that a request must have.
"""

import gzip
import re
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

FOLDER = Path(sys.argv[1])
series_times = set()
accepted = []


class Refusal(Exception):
    pass


def require(condition, status, message):
    if not condition:
        raise Refusal(status, message)


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def decode(data):
    """A protobuf message, as lists of values by field number."""
    message, at = {}, 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        message.setdefault(tag >> 3, []).append(value)
    return message


def check_labels(sample, strings):
    labels = [decode(label) for label in decode(sample).get(3, [])]
    require(all(2 in label for label in labels), 422, "numeric or empty label")
    pairs = frozenset((strings[label[1][0]], strings[label[2][0]]) for label in labels)
    require(len(pairs) <= 24, 422, "too many labels")
    for key, value in pairs:
        require(re.fullmatch(r"[A-Za-z]\w*", key, re.ASCII), 422, "bad label name")
        require(len(value.encode()) <= 2048, 422, "label value too long")
    return pairs


def check_profile(name, body):
    data = gzip.decompress(body)
    require(len(data) <= 2_000_000, 413, "over the burst size")
    profile = decode(data)
    strings = [string.decode() for string in profile[6]]
    require(all(field in profile for field in (9, 10, 11, 12)), 422, "no time or period")
    require(len(profile[2]) <= 16000, 422, "too many samples")
    require(all("-" not in strings[decode(kind)[1][0]] for kind in profile[1]), 422, "bad type")
    require(-600 < time.time() - profile[9][0] / 1e9 < 3600, 422, "outside the ingestion window")
    keys = {(name, check_labels(sample, strings), profile[9][0] // 10**6) for sample in profile[2]}
    require(not keys & series_times, 409, "DUPLICATE")
    series_times.update(keys)


def next_step():
    plan = FOLDER / "plan"
    steps = plan.read_text().split() if plan.exists() else []
    if steps:
        plan.write_text(" ".join(steps[1:]))
    return steps[0] if steps else "200"


class Handler(BaseHTTPRequestHandler):
    def ingest(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        step = next_step()
        if step == "hang":
            print("hanging", flush=True)
            threading.Event().wait()
        require(step == "200", int(step), "as planned")
        headers = FOLDER / "headers"
        for line in headers.read_text().splitlines() if headers.exists() else []:
            name, value = line.split(": ")
            require(self.headers[name] == value, 401, f"wrong {name}: {self.headers[name]}")

        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, strict_parsing=True))
        require(url.path in ("/ingest", "/pyroscope/ingest"), 404, "no such path")
        require(re.fullmatch(r"[\w./-]+(\{\})?", query["name"], re.ASCII), 400, "bad name")
        require(query["format"] == "pprof", 422, "not pprof")
        require(int(query["from"]) < int(query["until"]), 400, "bad period")
        check_profile(query["name"], body)
        (FOLDER / f"{len(accepted)}.pb.gz").write_bytes(body)
        accepted.append(query["name"])
        return f"accepted {query['name']}"

    def do_POST(self):
        try:
            status, message = 200, self.ingest()
        except Refusal as refusal:
            status, message = refusal.args
        print(status, message, flush=True)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        if status != 200:
            self.wfile.write(message.encode())

    def log_message(self, *arguments):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(f"port {server.server_port}\nready", flush=True)
server.serve_forever()
