"""Requests that mostly await, and time themselves. The options are `aiohttp`, else FastAPI under
uvicorn, and for that `mixed`, which adds a BaseHTTPMiddleware."""
import asyncio
import functools
import os
import time

from cases import burn, has_option, listen, serve_asgi


def timed(function):
    @functools.wraps(function)
    async def wrapper():
        began = time.monotonic()
        await function()
        os.write(1, b"took %s %f\n" % (function.__name__.encode(), time.monotonic() - began))
    return wrapper


@timed
async def cache():
    await asyncio.sleep(0.01)


@timed
async def database():
    await asyncio.sleep(0.04)


@timed
async def order():
    await cache()
    burn()
    await database()


@timed
async def shard():
    await asyncio.sleep(0.03)


@timed
async def member():
    await asyncio.sleep(0.03)


@timed
async def limited():
    await asyncio.sleep(0.03)


async def grouped():
    async with asyncio.TaskGroup() as group:
        group.create_task(member())
        group.create_task(member())


async def search():
    await asyncio.gather(shard(), shard(), grouped())


async def bounded():
    await asyncio.wait_for(limited(), 60)


async def refresh():
    """No request's, though one has started it."""
    await asyncio.sleep(600)


async def spawn():
    background.append(asyncio.ensure_future(refresh()))


background = []
VIEWS = {"/orders/{number}": order, "/search": search, "/bounded": bounded, "/spawn": spawn}


def serve_fastapi():
    from fastapi import FastAPI

    async def pass_on(request, call_next):
        return await call_next(request)

    def add(path, work):
        @app.get(path)
        async def view():
            await work()

    app = FastAPI()
    for path, work in VIEWS.items():
        add(path, work)
    if has_option("mixed"):
        app.middleware("http")(pass_on)
    serve_asgi(app)


def serve_aiohttp():
    from aiohttp import web

    async def view(work, request):
        await work()
        return web.Response()

    app = web.Application()
    app.add_routes([web.get(path, functools.partial(view, work)) for path, work in VIEWS.items()])
    web.run_app(app, sock=listen(), print=None)


(serve_aiohttp if has_option("aiohttp") else serve_fastapi)()
