"""An app for each kind of server. Each worker says when it is ready."""

import os
import sys


def say_ready(**_):
    os.write(sys.__stderr__.fileno(), b"worker is ready\n")


def wsgi(environ, start_response):
    start_response("204 No Content", [])
    return []


def create(password=None):
    if os.environ.get("ARGUMENTS"):
        sys.argv[1:] = os.environ["ARGUMENTS"].split()
    if os.environ.get("AS_BEFORE_3_10"):
        del sys.orig_argv
    say_ready()
    return wsgi


async def asgi(scope, receive, send):
    pass


def create_asgi():
    if os.environ.get("TITLE"):
        import setproctitle
        setproctitle.setproctitle(os.environ["TITLE"])
    say_ready()
    return asgi


if "celery" in sys.modules:
    import celery.signals
    app = celery.Celery()
    celery.signals.worker_process_init.connect(say_ready)
