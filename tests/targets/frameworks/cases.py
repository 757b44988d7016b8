"""What the applications here share. Each is started as `python APP.py`, and prints its cases.

A case is a function and the label that its samples must have, written out beside it. The line is
`KIND FUNCTION LABEL`, and the label `-` is none. The kind is `case`; `maybe` where the label may be
absent; or `job` for work that a view hands to a thread, which has it once the view awaits that.
"""
import os
import socket
import sys
import time

URLS = []
WAIT = 0.02


def case(label, url=None, certain=True, kind="case"):
    def register(function):
        print(kind if certain else "maybe", function.__name__, label)
        if url:
            URLS.append(url)
        return function
    return register


def burn():
    end = time.thread_time() + 0.001
    while time.thread_time() < end:
        sum(range(500))
    return "ok"


def query():
    """Computes for a moment, and waits as if for a database."""
    burn()
    began = time.monotonic()
    time.sleep(WAIT)
    os.write(1, b"waited %f\n" % (time.monotonic() - began))
    return "ok"


def hold():
    os.write(1, b"held\n")
    time.sleep(600)


def listen():
    """Also prints what client.py needs."""
    listener = socket.socket(proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print("urls", *URLS)
    print("port", listener.getsockname()[1])
    print("ready", flush=True)
    return listener


def serve_wsgi(app):
    from gunicorn.app.base import BaseApplication

    class Server(BaseApplication):
        def load_config(self):
            settings = {"bind": "fd://%d" % listen().detach(), "threads": 3, "loglevel": "error",
                        "control_socket_disable": True}
            for name in settings.keys() & self.cfg.settings.keys():
                self.cfg.set(name, settings[name])

        def load(self):
            return app

    Server().run()


def serve_asgi(app):
    import uvicorn

    config = uvicorn.Config(app, log_level="error", lifespan="off")
    config.load()
    uvicorn.Server(config).run(sockets=[listen()])


def has_option(name):
    return name in sys.argv[1:]
