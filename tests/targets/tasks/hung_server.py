"""A web server with requests that never end: `fastapi LOOP`, `thread LOOP` or `aiohttp`.

It is its own client. /order leaves a task behind, which waits for a lock that is never released,
and /hang never answers. With `thread` the server's loop is on a second thread.
"""
import asyncio
import socket
import sys
import threading
import time

LEAKED, HUNG = 176, 3
leaked, hung, locks = [], [], []


async def audit(order):
    async with locks[0]:
        pass


async def place_order():
    if not locks:
        locks.append(asyncio.Lock())
        await locks[0].acquire()
    leaked.append(asyncio.create_task(audit(len(leaked))))
    await asyncio.sleep(0)


async def call_upstream(key):
    hung.append(key)
    await asyncio.Event().wait()


def serve_fastapi(listener):
    import fastapi
    import uvicorn

    app = fastapi.FastAPI()
    app.get("/order")(place_order)

    @app.get("/hang/{key}")
    async def hang(key: str):
        await call_upstream(key)

    uvicorn.Server(uvicorn.Config(app, loop=sys.argv[2], log_level="error")).run([listener])


def serve_aiohttp(listener):
    from aiohttp import web

    async def order(request):
        await place_order()
        return web.Response()

    async def hang(request):
        await call_upstream(request.match_info["key"])

    app = web.Application()
    app.add_routes([web.get("/order", order), web.get("/hang/{key}", hang)])
    web.run_app(app, sock=listener, print=None)


def ask(address, path):
    connection = socket.create_connection(address)
    connection.sendall(b"GET %s HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n" % path)
    return connection


def be_client(address):
    waiting = [ask(address, b"/hang/%d" % key) for key in range(HUNG)]
    while len(hung) < len(waiting):
        time.sleep(0.01)
    for _ in range(LEAKED):
        with ask(address, b"/order") as connection:
            while connection.recv(4096):
                pass
    print("ready", flush=True)
    time.sleep(3600)


server = socket.create_server(("127.0.0.1", 0))
if sys.argv[1] == "thread":
    threading.Thread(target=serve_fastapi, args=[server], name="server", daemon=True).start()
    be_client(server.getsockname())
else:
    threading.Thread(target=be_client, args=[server.getsockname()], daemon=True).start()
    (serve_aiohttp if sys.argv[1] == "aiohttp" else serve_fastapi)(server)
