"""Answers each POST with the bytes of FOLDER/answer, or of FOLDER/answer.N for the Nth from 1.

Usage: canned_server.py FOLDER
"""

import itertools
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

FOLDER = Path(sys.argv[1])
numbers = itertools.count(1)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        special = FOLDER / f"answer.{next(numbers)}"
        self.wfile.write((special if special.exists() else FOLDER / "answer").read_bytes())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"port {server.server_port}\nready", flush=True)
server.serve_forever()
