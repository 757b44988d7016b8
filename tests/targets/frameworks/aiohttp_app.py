"""aiohttp on its own server."""
import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from cases import burn, case, listen


@case("/", "/")
async def view_root(request):
    return web.Response(text=burn())


@case("/users/{number}", "/users/7")
async def view_user(request):
    return web.Response(text=burn())


@case("/shop/carts/{cart}", "/shop/carts/secret")
async def view_cart(request):
    return web.Response(text=burn())


@case("/shop/about", "/shop/about")
def view_about():
    return web.Response(text=burn())


class About(web.View):
    async def get(self):
        return view_about()


@case("/live/{name}", "ws:/live/secret")
async def view_socket(request):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    burn()
    return socket


@case("/offload/{name}", "/offload/secret", kind="job")
def in_executor():
    return burn()


async def view_offload(request):
    return web.Response(text=await asyncio.get_running_loop().run_in_executor(pool, in_executor))


@case("/static", "/static/cases.py")
def before_static():
    burn()


@case("-", "404:/secret")
def before_missing():
    burn()


@web.middleware
async def middleware(request, handler):
    if request.path.startswith("/static"):
        before_static()
    elif request.match_info.http_exception:
        before_missing()
    return await handler(request)


# One thread, which starts before the recording. A thread's first job runs before it is awaited.
pool = ThreadPoolExecutor(1)
app, shop = web.Application(middlewares=[middleware]), web.Application()
shop.add_routes([web.get("/carts/{cart}", view_cart), web.view("/about", About)])
app.add_routes([web.get("/", view_root), web.get(r"/users/{number:\d+}", view_user),
                web.get("/live/{name}", view_socket), web.get("/offload/{name}", view_offload),
                web.static("/static", os.path.dirname(__file__))])
app.add_subapp("/shop", shop)
web.run_app(app, sock=listen(), print=None)
