"""Answers each POST with the bytes of FOLDER/answer, or of FOLDER/answer.N for the Nth from 1.
It leaves that request's head, after a line with the time, in request.N, and its body in body.N.

Usage: canned_server.py FOLDER
"""

import itertools
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
numbers = itertools.count(1)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        number = next(numbers)
        head = f"at {time.monotonic()}\n{self.requestline}\n{self.headers}"
        (FOLDER / f"request.{number}").write_text(head)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        (FOLDER / f"body.{number}").write_bytes(body)
        special = FOLDER / f"answer.{number}"
        self.wfile.write((special if special.exists() else FOLDER / "answer").read_bytes())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"port {server.server_port}\nready", flush=True)
server.serve_forever()
