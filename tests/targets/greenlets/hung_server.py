"""A gevent or eventlet server on loopback, with three requests that hang, and a greenlet for each
other way to wait. Usage: hung_server.py gevent|eventlet.
"""

import sys

if sys.argv[1] == "gevent":
    from gevent import monkey

    monkey.patch_all()
    from gevent import sleep, spawn
    from gevent.event import Event
    from gevent.lock import Semaphore
    from gevent.pywsgi import WSGIServer
    from gevent.queue import Queue
else:
    import eventlet

    eventlet.monkey_patch()
    from eventlet import sleep, spawn, wsgi
    from eventlet.event import Event
    from eventlet.queue import Queue
    from eventlet.semaphore import Semaphore

import socket
import threading

silent, _peer = socket.socketpair()
taken = threading.Lock()
closed, never, empty, full, passed = Semaphore(0), Event(), Queue(), Queue(1), Event()
arrived = []


def slow_query():
    silent.recv(1)


def locked_cache():
    with taken:
        pass


def long_retry():
    sleep(1800)


def application(environ, _start_response):
    arrived.append(environ["PATH_INFO"])
    globals()[arrived[-1][1:]]()


def at_semaphore():
    with closed:
        pass


def at_event():
    never.wait()


def at_empty_queue():
    empty.get()


def at_full_queue():
    full.put(1)
    full.put(2)


def past_event():
    passed.wait()
    __import__("greenlet").getcurrent().parent.switch()


def serve():
    listener = socket.create_server(("127.0.0.1", 0))
    if sys.argv[1] == "gevent":
        WSGIServer(listener, application, log=None).start()
    else:
        spawn(wsgi.server, listener, application, log_output=False)
    return listener.getsockname()


def request(address, path):
    client = socket.create_connection(address)
    client.sendall(f"GET /{path} HTTP/1.0\r\n\r\n".encode())
    return client


def main():
    taken.acquire()
    address = serve()
    clients = [request(address, path) for path in ("slow_query", "locked_cache", "long_retry")]
    waiters = [at_semaphore, at_event, at_event, at_full_queue, past_event] + 70 * [at_empty_queue]
    waiters = [spawn(waiter) for waiter in waiters]
    while len(arrived) < len(clients):
        sleep(0.01)
    (passed.set if sys.argv[1] == "gevent" else passed.send)()
    sleep(0.01)
    print("ready", flush=True)
    sleep(3600)


main()
