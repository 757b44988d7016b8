"""Quiet asyncio tasks of every kind, on four loops.

After "ready" and a line of input it prints what asyncio itself says of them. That comes late
because asking for a default name changes how it is stored. After another line it damages some.
With the argument `libraries`, the loops are uvloop's and anyio has tasks too.
"""

import asyncio
import collections.abc
import concurrent.futures
import ctypes
import functools
import gc
import socket
import sys
import threading
import types

LONG = 3600
WITH_LIBRARIES = sys.argv[1:] == ["libraries"]
if WITH_LIBRARIES:
    import anyio
    import uvloop

expected = {}
loops = []
threads = {}
kept = []


def this_loop():
    return asyncio._get_running_loop() or loops[-1]


def spawn(name, awaitable, kind, *, tasks=(), factory=None, **more):
    loop = this_loop()
    task = (factory or asyncio.Task)(awaitable, loop=loop, name=name)
    expected[task] = dict(kind=kind, tasks=tasks, **more)
    return task


async def on(awaitable):
    await awaitable


def never():
    return this_loop().create_future()


def leaf(name=None):
    return spawn(name, on(never()), "future")


async def nested(depth):
    await (nested(depth - 1) if depth else asyncio.sleep(LONG + 0.5))


async def ticker():
    try:
        yield 1
        await asyncio.sleep(LONG)
    finally:
        await never()


async def iterate():
    async for _ in ticker():
        pass


async def close_early():
    ticks = ticker()
    await ticks.__anext__()
    await ticks.aclose()


async def with_default():
    ticks = ticker()
    while True:
        await anext(ticks, None)  # noqa: F821


@types.coroutine
def old_style():
    yield from nested(0)


class Delegating:
    def __await__(self):
        yield from nested(0).__await__()


class Yielding:
    """At a plain yield, with a generator on top of its value stack that it does not await."""

    def __await__(self):
        for _ in (n for n in range(9)):
            future = never()
            future._asyncio_future_blocking = True
            yield future


class Opaque(collections.abc.Coroutine):
    def __init__(self, inner):
        self.inner = inner

    def send(self, value):
        return self.inner.send(value)

    def throw(self, *error):
        return self.inner.throw(*error)

    def __next__(self):
        return self.send(None)

    def __await__(self):
        return self


class Subclass(asyncio.Task):
    pass


def add_chains():
    spawn("deep", nested(40), "timer", delay=LONG + 0.5)
    spawn(None, nested(3), "timer", delay=LONG + 0.5)
    spawn("for", iterate(), "timer", delay=LONG)
    spawn("aclose", close_early(), "future")
    spawn("old style", on(old_style()), "timer", delay=LONG + 0.5)
    spawn("__await__", on(Delegating()), "timer", delay=LONG + 0.5)
    spawn("yield", on(Yielding()), "future")
    spawn("opaque", on(Opaque(nested(0))), "future", cut=True)
    spawn("opaque root", Opaque(nested(0)), "future", cut=True)
    spawn("zażółć 任务", on(never()), "future", factory=Subclass)
    spawn(None, on(never()), "future", factory=Subclass)
    variables = "".join(f"    v{n} = {n}\n" for n in range(300))
    scope = {"nested": nested}
    exec(f"async def wide():\n{variables}    await nested(0)", scope)
    spawn("wide", scope["wide"](), "timer", delay=LONG + 0.5)
    if sys.version_info >= (3, 10):
        spawn("anext", with_default(), "timer", delay=LONG)
    if sys.version_info >= (3, 12):
        eager = functools.partial(asyncio.Task, eager_start=True)
        spawn("eager", nested(1), "timer", delay=LONG + 0.5, factory=eager)


class Lock:
    """Has asyncio's names, and nothing else of it."""

    async def acquire(self):
        await never()


async def sleep(delay):
    await never()


async def wait_for_notice(condition):
    async with condition:
        await condition.wait()


async def add_primitives():
    lock, semaphore, condition = asyncio.Lock(), asyncio.BoundedSemaphore(), asyncio.Condition()
    event, empty, full = asyncio.Event(), asyncio.LifoQueue(), asyncio.Queue(1)
    await lock.acquire()
    await semaphore.acquire()
    full.put_nowait(0)
    spawn("lock", lock.acquire(), "Lock", object=id(lock))
    spawn("semaphore", on(semaphore.acquire()), "Semaphore", object=id(semaphore))
    spawn("condition", wait_for_notice(condition), "Condition", object=id(condition))
    spawn("event", event.wait(), "Event", object=id(event))
    spawn("get", empty.get(), "Queue", object=id(empty))
    spawn("put", full.put(1), "Queue", object=id(full))
    spawn("join", full.join(), "Queue", object=id(full))
    spawn("own acquire", Lock().acquire(), "future")
    spawn("own sleep", sleep(1), "future")


async def add_streams():
    near, far = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=near)
    kept.extend([far, writer])
    writer.write(bytes(4 << 20))
    spawn("read", reader.readline(), "stream", object=id(reader))
    spawn("drain", writer.drain(), "stream", object=id(writer._protocol))


async def first_of(tasks):
    for future in asyncio.as_completed(tasks):
        await future


async def in_group(children):
    async with asyncio.TaskGroup() as group:
        for _ in range(2):
            children.append(group.create_task(on(never())))
            expected[children[-1]] = {"kind": "future", "tasks": ()}


async def add_parents():
    a, b, c, done = leaf("a"), leaf(), leaf("c"), asyncio.ensure_future(asyncio.sleep(0))
    kept.append(done)
    await done
    spawn("task", on(a), "task", tasks=[a])
    inner = asyncio.gather(b, asyncio.shield(c))
    spawn("gather", on(asyncio.gather(a, a, done, never(), inner)), "gather", tasks=[a, b, c])
    spawn("wait", asyncio.wait([a, b, done]), "wait", tasks=[a, b])
    spawn("wait_for", asyncio.wait_for(c, LONG), "task", tasks=[c])
    spawn("wait_for future", asyncio.wait_for(never(), LONG), "future")
    spawn("shield", on(asyncio.shield(b)), "task", tasks=[b])
    known = [a, c] if sys.version_info >= (3, 13) else []
    spawn("as_completed", first_of([a, c]), "wait", tasks=known)
    if sys.version_info >= (3, 11):
        children = []
        spawn("group", in_group(children), "TaskGroup", tasks=children)


def add_pure_python():
    task, future = asyncio.tasks._PyTask, asyncio.futures._PyFuture
    child = spawn("pure child", nested(1), "timer", delay=LONG + 0.5, factory=task)
    spawn(None, on(child), "task", tasks=[child], factory=task)
    spawn("awaits pure", on(child), "task", tasks=[child])
    spawn("pure future", on(future()), "future", factory=task)
    kept.append(task(asyncio.sleep(0)))


def add_threads(other_loop):
    loop, forever = this_loop(), threading.Event()
    pool = concurrent.futures.ThreadPoolExecutor(1)
    loop.set_default_executor(pool)
    spawn("executor", on(loop.run_in_executor(None, forever.wait)), "executor")
    if sys.version_info >= (3, 9):
        spawn("to_thread", asyncio.to_thread(forever.wait), "executor")

    async def remote():
        expected[asyncio.current_task()] = {"kind": "future", "tasks": ()}
        started.set()
        await never()

    started = threading.Event()
    elsewhere = asyncio.run_coroutine_threadsafe(remote(), other_loop)
    started.wait()
    spawn("other loop", on(asyncio.wrap_future(elsewhere)), "future")


async def in_anyio_group(children):
    async def child():
        children.append(asyncio.current_task())
        expected[children[-1]] = {"kind": "future", "tasks": ()}
        await never()

    async with anyio.create_task_group() as group:
        group.start_soon(child)


def add_libraries():
    children, pair = [], socket.socketpair()
    for end in pair:
        end.setblocking(False)
    kept.append(pair)
    lock, semaphore = anyio.Lock(), anyio.Semaphore(0)
    lock.acquire_nowait()
    spawn("anyio lock", lock.acquire(), "Lock", object=id(lock))
    spawn("anyio semaphore", semaphore.acquire(), "Semaphore", object=id(semaphore))
    spawn("anyio group", in_anyio_group(children), "TaskGroup", tasks=children)
    spawn("anyio thread", anyio.to_thread.run_sync(threading.Event().wait), "executor")
    spawn("compiled", on(this_loop().sock_recv(pair[0], 1)), "future", cut=True)
    spawn("compiled root", this_loop().sock_recv(pair[1], 1), "future", cut=True)


def new_loop():
    loops.append((uvloop if WITH_LIBRARIES else asyncio).new_event_loop())
    return loops[-1]


def run_in_thread(loop):
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    threads[loop] = thread.ident
    return loop


async def spin():
    while True:
        await asyncio.sleep(0)


def add_stopped_loop():
    loop = new_loop()
    future = never()
    spawn("woken", on(future), "turn")
    spawn("spinning", spin(), "turn")
    leaf("parked")
    loop.run_until_complete(asyncio.sleep(0))
    future.set_result(None)
    spawn("not started", nested(0), "turn")


def add_blocked_loop():
    async def block():
        expected[asyncio.current_task()] = {"kind": "", "tasks": ()}
        started.set()
        held.acquire()

    started, held = threading.Event(), threading.Lock()
    held.acquire()
    asyncio.run_coroutine_threadsafe(block(), run_in_thread(new_loop()))
    started.wait()


def frames_of(link):
    """Innermost first. Cython's coroutines only pretend to have frames."""
    frames = []
    while type(link).__module__ == "builtins" and link is not None:
        for prefix, awaited in ("cr", "cr_await"), ("ag", "ag_await"), ("gi", "gi_yieldfrom"):
            frame = getattr(link, prefix + "_frame", None)
            if frame:
                frames.insert(0, f"{frame.f_code.co_name}:{frame.f_lineno}")
                link = getattr(link, awaited)
                break
        else:
            # CPython's wrappers show what they wrap only to the collector.
            link = gc.get_referents(link)[0]
    return frames


def describe(task):
    facts = expected[task]
    return "|".join([
        task.get_name(),
        facts["kind"],
        "cut" if facts.get("cut") else "",
        f"{facts.get('object', 0)} {facts.get('delay', 0):g} {threads.get(task.get_loop(), 0)}",
        "".join(sorted(child.get_name() + ";" for child in facts["tasks"])),
        "".join(frame + ";" for frame in frames_of(task.get_coro())),
    ])


def redirect(coroutine, address):
    """Changes what it awaits, on the value stack of its frame."""
    owner = coroutine if sys.version_info >= (3, 11) else coroutine.cr_frame
    words = (ctypes.c_uint64 * 64).from_address(id(owner))
    awaited = id(coroutine.cr_await)
    words[next(i for i in range(64) if words[i] & ~3 == awaited)] = address


def damage():
    chains = {task.get_name(): task.get_coro() for task in expected}
    redirect(chains["deep"].cr_await.cr_await, id(chains["deep"].cr_await))
    redirect(chains["for"], 0xDEAD0000)
    kept.append(ctypes.create_string_buffer(b"\x55" * 512))
    redirect(chains["aclose"], ctypes.addressof(kept[-1]))


def all_tasks(loop):
    """From 3.14 those in pure Python are listed apart."""
    in_python = getattr(asyncio.tasks, "_py_all_tasks", asyncio.all_tasks)
    return asyncio.all_tasks(loop) | in_python(loop)


def report():
    print("ready", flush=True)
    sys.stdin.readline()
    tasks = [task for loop in loops for task in all_tasks(loop)]
    lines = "".join(describe(task) + "\n" for task in tasks)
    sys.stdout.buffer.write(f"{lines}described\n".encode())
    sys.stdout.flush()
    sys.stdin.readline()
    damage()
    print("damaged", flush=True)


async def populate():
    add_chains()
    await add_primitives()
    await add_streams()
    await add_parents()
    add_pure_python()
    if WITH_LIBRARIES:
        add_libraries()
    add_threads(run_in_thread(new_loop()))
    for _ in range(10):
        await asyncio.sleep(0)


gc.disable()
add_stopped_loop()
add_blocked_loop()
main_loop = new_loop()
main_loop.run_until_complete(populate())
threads[main_loop] = threading.get_ident()
main_loop.call_soon(threading.Thread(target=report, daemon=True).start)
main_loop.run_forever()
