"""FastAPI, with Starlette's own routes too, under uvicorn. `mixed` adds a BaseHTTPMiddleware."""
import anyio
from fastapi import APIRouter, BackgroundTasks, Depends, FastAPI, Request, WebSocket, routing
from starlette.applications import Starlette
from starlette.endpoints import HTTPEndpoint
from starlette.responses import PlainTextResponse, StreamingResponse
from starlette.routing import Mount, Route

from cases import burn, case, has_option, hold, serve_asgi

# Earlier, nothing in a task group's child leads to its parent.
KNOWS_PARENT = hasattr(anyio, "TaskHandle")
app, mounted, guarded = FastAPI(), FastAPI(), FastAPI()
shop, carts, admin = APIRouter(prefix="/shop/{region}"), APIRouter(), APIRouter()


async def pass_on(request, call_next):
    return await call_next(request)


@app.get("/users/{number:int}")
@case("/users/{number:int}", "/users/7")
async def view_async(number: int):
    return burn()


@app.get("/sync/{name}")
@case("/sync/{name}", "/sync/secret")
def view_sync(name: str):
    return burn()


@carts.get("/{cart}")
@case("/shop/{region}/carts/{cart}", "/shop/eu/carts/secret")
async def view_included(cart: str):
    return burn()


@case("/shop/{region}/carts/{cart}/total")
def sync_dependency():
    return burn()


@carts.get("/{cart}/total", dependencies=[Depends(sync_dependency)])
@case("/shop/{region}/carts/{cart}/total", "/shop/eu/carts/secret/total")
def view_included_sync(cart: str):
    return burn()


@carts.websocket("/{cart}/live")
@case("/shop/{region}/carts/{cart}/live", "ws:/shop/eu/carts/secret/live")
async def view_socket(socket: WebSocket):
    burn()
    await socket.accept()


@mounted.get("/items/{item}")
@case("/v1/{tenant}/items/{item}", "/v1/secret/items/secret")
async def view_mounted(item: str):
    return burn()


@admin.get("/{page}")
@case("/v1/{tenant}/admin/{page}", "/v1/secret/admin/secret")
def view_mounted_sync(page: str):
    return burn()


# The middleware runs these in a task of their own, whose stack does not have the mount.
@guarded.get("/async")
@case("/guarded/async", "/guarded/async", certain=KNOWS_PARENT)
async def view_guarded():
    return burn()


@guarded.get("/sync")
@case("/guarded/sync", "/guarded/sync", certain=KNOWS_PARENT)
def view_guarded_sync():
    return burn()


class Opaque:
    """As a middleware in Cython would, it awaits through something that is no coroutine."""

    def __init__(self, inner):
        self.inner = inner

    def __call__(self, *arguments):
        return Opaque(self.inner(*arguments))

    def __await__(self):
        return self.inner.__await__()


@guarded.get("/hidden")
@case("/opaque/guarded/hidden", "/opaque/guarded/hidden", certain=False)
async def view_behind_opaque():
    return burn()


@case("/later/{name}", "/later/secret")
def background_job():
    burn()


@app.get("/later/{name}")
async def view_later(jobs: BackgroundTasks):
    jobs.add_task(background_job)


@case("/stream/{name}", "/stream/secret", certain=KNOWS_PARENT)
async def stream_body():
    yield burn()


@app.get("/stream/{name}")
async def view_stream():
    return StreamingResponse(stream_body())


@case("/v1/{tenant}/stream", "/v1/secret/stream", certain=KNOWS_PARENT)
def stream_body_sync():
    yield burn()


@mounted.get("/stream")
async def view_stream_sync():
    return StreamingResponse(stream_body_sync())


@case("/plain/inner/{name}/sync", "/plain/inner/secret/sync")
def view_starlette(request):
    return PlainTextResponse(burn())


@case("/plain/class/{name}", "/plain/class/secret")
def view_class():
    return PlainTextResponse(burn())


class Endpoint(HTTPEndpoint):
    async def get(self, request):
        return view_class()


@case("127.0.0.{last}/hosted", "/hosted")
async def view_hosted(request):
    return PlainTextResponse(burn())


@case("-", "404:/secret")
async def view_missing(request, error):
    return PlainTextResponse(burn(), 404)


@mounted.exception_handler(404)
@case("-", "404:/v1/secret/secret")
def view_missing_in_mount(request, error):
    return PlainTextResponse(burn(), 404)


@case("/inner/{name}", "/v1/secret/outer")
async def view_inner(request):
    return PlainTextResponse(burn())


inner = Starlette(routes=[Route("/inner/{name}", view_inner)])


@case("/v1/{tenant}/outer")
def before_inner():
    burn()


@mounted.get("/outer")
async def view_outer(request: Request):
    """Makes a request of its own to another application, as httpx's ASGITransport does."""
    before_inner()
    scope = {"type": "http", "method": "GET", "path": "/inner/secret", "headers": []}
    await inner(scope, request.receive, lambda message: anyio.sleep(0))


# Earlier, an included router's mounts were dropped.
if hasattr(routing, "iter_route_contexts"):
    extra = FastAPI()
    api = APIRouter()
    api.mount("/extra", extra)
    app.include_router(api, prefix="/api")

    @extra.get("/{name}")
    @case("/api/extra/{name}", "/api/extra/secret")
    async def view_mounted_in_router():
        return burn()


@app.get("/hold/{key}")
def view_hold():
    hold()


shop.include_router(carts, prefix="/carts")
app.include_router(shop)
mounted.include_router(admin, prefix="/admin")
app.mount("/v1/{tenant}", mounted)
guarded.middleware("http")(pass_on)
app.mount("/guarded", guarded)
app.mount("/opaque", Opaque(Starlette(routes=[Mount("/guarded", guarded)])))
app.mount("/plain", Starlette(routes=[
    Mount("/inner/{name}", routes=[Route("/sync", view_starlette)]),
    Route("/class/{name}", Endpoint)]))
app.host("127.0.0.{last}", Starlette(routes=[Route("/hosted", view_hosted)],
                                     exception_handlers={404: view_missing}))
if has_option("mixed"):
    app.middleware("http")(pass_on)
serve_asgi(app)
