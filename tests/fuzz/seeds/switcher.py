"""Sleeps beside greenlets that wait in each way, with gevent if there is one."""
import importlib.util
import os

from greenlet import getcurrent, greenlet

KEPT = {"main": getcurrent()}


class Worker(greenlet):
    pass


def produce():
    yield getcurrent().parent.switch()


def rest():
    os.write(1, b"ready\n")
    os.read(0, 1)
    os._exit(0)


if importlib.util.find_spec("gevent"):
    import gevent.event
    import gevent.queue

    KEPT.update(event=gevent.event.Event(), queue=gevent.queue.Queue(), hub=gevent.get_hub())
    KEPT.update(a=gevent.spawn(lambda: KEPT["event"].wait()),
                b=gevent.spawn(lambda: KEPT["queue"].get()), c=gevent.spawn(gevent.sleep, 99.5))
    gevent.sleep(0.01)
KEPT.update(worker=Worker(lambda: list(produce())), resting=greenlet(rest))
KEPT["worker"].name = "named"
KEPT["worker"].switch()
KEPT["resting"].switch()
