"""A WSGI application. Run as a program, it is the load on one.

    shop.py PORT WORKERS    asks until that many processes have each answered often, and names them
"""

import collections
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

from worker import burn

ANSWERS_EACH = 20


def checkout():
    burn(0.01)


def application(environ, start_response):
    checkout()
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [b"%d" % os.getpid()]


def ask(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return int(connection.makefile("rb").read().split()[-1])


def load(port, workers):
    answers = collections.Counter()
    with ThreadPoolExecutor(2 * workers) as pool:
        while len(answers) < workers or min(answers.values()) < ANSWERS_EACH:
            answers.update(pool.map(ask, [port] * 4 * workers))
    print(*answers)


if __name__ == "__main__":
    load(*map(int, sys.argv[1:]))
