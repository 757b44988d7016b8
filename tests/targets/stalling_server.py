"""stalling_server.py LOOP: FastAPI under uvicorn. After a line of input it asks itself for each of
its routes, from another process, and prints "ROUTE SECONDS CPU_SECONDS" for those that stall."""
import gc
import json
import socket
import subprocess
import sys
import time

import uvicorn
from fastapi import FastAPI
from stalls import timed

CLIENT = """
import os, signal, sys, urllib.request
sys.stdin.readline()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for route in ["quick"] * 50 + ["query", "threaded", "export", "sweep", "quick"]:
    opener.open("http://127.0.0.1:%s/%s" % (sys.argv[1], route)).read()
os.kill(os.getppid(), signal.SIGINT)
"""

app = FastAPI()
gc.disable()
rows = [[number / 7] for number in range(1500000)]


@app.get("/quick")
async def quick():
    return "ok"


@app.get("/query")
async def query():
    def wait_for_database():
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            listener.listen()
            listener.settimeout(0.3)
            try:
                listener.accept()
            except TimeoutError:
                pass
    timed(wait_for_database)


@app.get("/threaded")
def threaded():
    time.sleep(0.3)


@app.get("/export")
async def export():
    def dump():
        json.dumps(rows[:400000])
    timed(dump)


@app.get("/sweep")
async def sweep():
    def collect():
        gc.collect()
    timed(collect)


listener = socket.create_server(("127.0.0.1", 0))
subprocess.Popen([sys.executable, "-c", CLIENT, str(listener.getsockname()[1])])
print("ready", flush=True)
try:
    uvicorn.Server(uvicorn.Config(app, log_level="error", loop=sys.argv[1])).run([listener])
except KeyboardInterrupt:
    pass
