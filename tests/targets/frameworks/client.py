"""client.py PORT ROUNDS URLS: asks for each URL in each round, three at a time, in random order.

A URL is a path, `ws:PATH` for a WebSocket, or `STATUS:PATH` if the answer is not to be 200.
"""
import http.client
import random
import sys
from concurrent.futures import ThreadPoolExecutor

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "cHlicGYgcHlicGYgcHlicA=="}


def ask(url):
    kind, _, path = url.rpartition(":")
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    connection.request("GET", path, headers=UPGRADE if kind == "ws" else {})
    answer = connection.getresponse()
    body = answer.read()
    connection.close()
    assert answer.status == (101 if kind == "ws" else int(kind or 200)), (url, answer.status, body)


urls = sys.argv[3].split() * int(sys.argv[2])
random.shuffle(urls)
with ThreadPoolExecutor(3) as pool:
    list(pool.map(ask, urls))
