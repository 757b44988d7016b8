"""Waits on sockets, pipes and files in FOLDER: peers.py SCENARIO FOLDER.

Before "ready" it says "FUNCTION=CALL NAME" for each wait, as a profile is to spell it."""
import os
import select
import socket
import sys
import tempfile
import threading
import time

import pace

POLL = "poll" if os.uname().machine == "x86_64" else "ppoll"
kept = []


def listen(backlog=8):
    server = socket.socket()
    server.bind(("127.0.0.1", 0))
    server.listen(backlog)
    return server, "127.0.0.1:%d" % server.getsockname()[1]


def connect(server):
    client = socket.socket(server.family)
    client.connect(server.getsockname())
    kept.extend((server, client, server.accept()[0]))
    return kept[-2:]


def start(function, *arguments):
    """Returns when the thread sleeps in a system call other than that for the GIL."""
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    while True:
        with open(f"/proc/self/task/{thread.native_id}/syscall") as call:
            if call.read().split()[0] not in ("running", "-1", "202", "98"):
                return thread
        time.sleep(0.001)


def receives(sock): sock.recv(1)
def times_out(sock): sock.recv(1)
def serves(sock): sock.recv(1)
def sends(sock): sock.sendall(bytes(16 << 20))
def accepts(server): server.accept()
def connects(server): socket.socket().connect(server.getsockname())
def serves_locally(sock): sock.recv(1)
def asks_locally(sock): sock.recv(1)
def reads_pipe(fd): os.read(fd, 1)
def writes_file(fd): os.write(fd, bytes(1 << 20))
def receives_v6(sock): sock.recv(1)
def receives_udp(sock): sock.recv(1)
def polls_two(poll): poll.poll()


def network_waits():
    (server, name), (idle, idle_name), (full, full_name) = listen(), listen(), listen(0)
    impatient = connect(server)[0]
    impatient.settimeout(600)
    kept.append(socket.create_connection(full.getsockname()))
    return [(receives, connect(server)[0], f"recvfrom tcp * -> {name}"),
            (times_out, impatient, f"{POLL} tcp * -> {name}"),
            (serves, connect(server)[1], f"recvfrom tcp {name} -> *"),
            (sends, connect(server)[0], f"sendto tcp * -> {name}"),
            (accepts, idle, f"accept4 tcp {idle_name}"),
            (connects, full, f"connect tcp * -> {full_name}")]


def other_protocols():
    """A host without IPv6 uses IPv4 for both."""
    server, client = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    server.bind(("127.0.0.1", 0))
    client.connect(server.getsockname())
    kept.append(server)
    try:
        six = socket.create_server(("::1", 0), family=socket.AF_INET6)
        name = "[::1]:%d" % six.getsockname()[1]
    except OSError:
        six, name = listen()
    return [(receives_udp, client, "recvfrom udp * -> %s:%d" % server.getsockname()),
            (receives_v6, connect(six)[0], f"recvfrom tcp * -> {name}")]


def local_waits():
    server = socket.socket(socket.AF_UNIX)
    server.bind("app.sock")
    server.listen()
    os.mkfifo("a;b\n\x1b[2J")
    two = select.poll()
    for fd in os.pipe()[0], os.pipe()[0]:
        two.register(fd, select.POLLIN)
    return [(serves_locally, connect(server)[1], "recvfrom unix app.sock"),
            (asks_locally, connect(server)[0], "recvfrom unix app.sock"),
            (reads_pipe, os.pipe()[0], "read pipe"),
            (writes_file, os.open("a;b\n\x1b[2J", os.O_RDWR), "write /"),
            (polls_two, two, POLL)]


def steady(begins_early):
    waits = network_waits() + other_protocols() + local_waits()
    for function, _, frame in waits:
        pace.say(f"{function.__name__}={frame}")
    if not begins_early:
        pace.ready()
    for function, argument, _ in waits:
        start(function, argument)
    if begins_early:
        pace.ready()
    time.sleep(0.1)


def answer(server):
    while True:
        with server.accept()[0]:
            time.sleep(0.002)


def ask(server):
    with socket.create_connection(server.getsockname()) as sock:
        sock.recv(1)


def ask_first(server): ask(server)
def ask_second(server): ask(server)


def brief():
    """Every connection of the client's has the number of one that has just been closed."""
    servers = {ask_first: listen(), ask_second: listen()}
    for function, (server, name) in servers.items():
        start(answer, server)
        pace.say(f"{function.__name__}=recvfrom tcp * -> {name}")
    local = socket.socket(socket.AF_UNIX)
    local.bind("app.sock")
    local.listen()
    start(answer, local)
    pace.ready()
    for _ in range(50):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("app.sock")
            asks_locally(client)
        for function, (server, _) in servers.items():
            function(server)


def read_new_fifo(path):
    os.mkfifo(path)
    fd = os.open(path, os.O_RDWR)
    thread = start(reads_pipe, fd)
    time.sleep(0.003)
    os.write(fd, b"x")
    thread.join()
    os.close(fd)


def many():
    os.mkdir("named")
    pace.ready()
    for i in range(60):
        read_new_fifo(f"named/{i}")
    for i in range(10):
        read_new_fifo(f"{tempfile.mkdtemp(dir='.')}/job-{100000 + i}.fifo")


def receives_two(sock): sock.recv(2, socket.MSG_WAITALL)


def replaced():
    """The thread goes back to sleep on its socket when the descriptor is already another's."""
    (first, name), (second, _) = listen(), listen()
    (client, served), (other, _) = connect(first), connect(second)
    pace.say(f"receives_two=recvfrom tcp * -> {name}")
    pace.ready()
    start(receives_two, client)
    time.sleep(0.05)
    os.dup2(other.fileno(), client.fileno())
    other.close()
    served.send(b"x")
    time.sleep(0.1)


os.chdir(sys.argv[2])
{"early": lambda: steady(True), "late": lambda: steady(False), "brief": brief, "many": many,
 "replaced": replaced}[sys.argv[1]]()
os._exit(0)
