"""A stand-in for Pyroscope's push.v1 that refuses whatever breaks its rules or default limits.

It also refuses what the real server would silently cut or merge.

Usage: pyroscope_server.py FOLDER [CERTIFICATE KEY]

The Nth profile that it accepts is saved as FOLDER/N.pb.gz. These files in FOLDER steer it:

    plan      each request takes off the first word: a status to answer with, or "hang"
    refused   lines "SERVICE STATUS"
    headers   those that a request must have
    any_age   if it exists, old profiles are accepted
"""

import gzip
import json
import re
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

PATH = "/push.v1.PusherService/Push"
MEASURES = {"process_cpu": ["cpu"], "wall": ["wall", "task_wall"]}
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


def lines_of(name):
    return (FOLDER / name).read_text().splitlines() if (FOLDER / name).exists() else []


def check_labels(pairs):
    require(len(pairs) <= 30, 400, "too many labels")
    names = {name.replace(".", "_") for name, _ in pairs}
    require(len(names) == len(pairs), 400, "duplicate label name")
    for name, value in pairs:
        require(re.fullmatch(r"[A-Za-z][\w.]{0,1023}|__name__", name, re.ASCII), 400, "bad name")
        require(0 < len(value.encode()) <= 2048, 400, "label value empty or too long")
    return frozenset(pairs)


def check_sample(sample, strings, series_labels):
    locations = b"".join(sample.get(1, []))
    require(sum(byte < 0x80 for byte in locations) <= 1000, 400, "innermost frames would be cut")
    labels = [decode(label) for label in sample.get(3, [])]
    require(all(2 in label for label in labels), 400, "numeric or empty label")
    pairs = [(strings[label[1][0]], strings[label[2][0]]) for label in labels]
    return check_labels(series_labels + pairs)


def check_profile(labels, body):
    data = gzip.decompress(body)
    require(len(data) <= 2_000_000, 429, "over the burst size")
    profile = decode(data)
    strings = [string.decode() for string in profile[6]]
    require(all(field in profile for field in (9, 10, 11, 12)), 400, "no time or period")
    require(len(profile[2]) <= 16000, 400, "too many samples")
    types = [strings[decode(kind)[1][0]] for kind in profile[1] + profile[11]]
    measures = MEASURES.get(dict(labels)["__name__"], [])
    require(types in [["samples", each, each] for each in measures], 400, "another profile type")
    is_recent = -600 < time.time() - profile[9][0] / 1e9 < 3600
    require(is_recent or (FOLDER / "any_age").exists(), 400, "outside the ingestion window")
    keys = {(check_sample(decode(sample), strings, labels), profile[9][0] // 10**6)
            for sample in profile[2]}
    require(not keys & series_times, 409, "DUPLICATE")
    series_times.update(keys)


def take_series(series):
    labels = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(decode, series[1])]
    kind, service = dict(labels).get("__name__"), dict(labels).get("service_name")
    require(kind and service, 400, "no __name__ or service_name")
    for name, status in map(str.split, lines_of("refused")):
        require(name != service, int(status), f"refused {name}")
    for sample in map(decode, series[2]):
        check_profile(labels, sample[1][0])
        (FOLDER / f"{len(accepted)}.pb.gz").write_bytes(sample[1][0])
        accepted.append(service)
    return f"accepted {kind} {service}"


def next_step():
    plan = FOLDER / "plan"
    steps = plan.read_text().split() if plan.exists() else []
    if steps:
        plan.write_text(" ".join(steps[1:]))
    return steps[0] if steps else "200"


class Handler(BaseHTTPRequestHandler):
    def push(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        step = next_step()
        if step == "hang":
            print("hanging", flush=True)
            threading.Event().wait()
        require(step == "200", int(step), "as planned")
        for line in lines_of("headers"):
            name, value = line.split(": ")
            require(self.headers[name] == value, 401, f"wrong {name}: {self.headers[name]}")

        require(urlsplit(self.path).path in (PATH, f"/pyroscope{PATH}"), 404, "no such path")
        require(self.headers["Content-Type"] == "application/proto", 415, "unsupported type")
        return ", ".join(take_series(decode(series)) for series in decode(body)[1])

    def do_POST(self):
        try:
            status, message = 200, self.push()
        except Refusal as refusal:
            status, message = refusal.args
        print(status, message, flush=True)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Type", f"application/{'proto' if status == 200 else 'json'}")
        self.end_headers()
        if status != 200:
            self.wfile.write(json.dumps({"code": "unknown", "message": message}).encode())

    def log_message(self, *arguments):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if len(sys.argv) > 2:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
sys.stdout.reconfigure(encoding="utf-8")
print(f"port {server.server_port}\nready", flush=True)
server.serve_forever()
