"""A thread for each way of waiting. Takes a folder for its socket and its FIFO."""
import os
import select
import socket
import sys
import threading
import time


def nap(seconds):
    time.sleep(seconds)


def take(lock):
    lock.acquire()


def read(fd):
    os.read(fd, 1)


def accept(listener):
    listener.accept()


def receive(connection):
    connection.recv(1)


def watch(poller):
    poller.poll()


def listen(family, address):
    listener = socket.socket(family)
    listener.bind(address)
    listener.listen(1)
    return listener


def start(name, function, argument):
    thread = threading.Thread(target=function, args=(argument,), name=name)
    thread.daemon = True
    thread.start()


held = threading.Lock()
held.acquire()
fifo = os.path.join(sys.argv[1], "fifo")
os.mkfifo(fifo)
server = listen(socket.AF_INET, ("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())

start("sleeper", nap, 1000)
start("locker", take, held)
start("pipe", read, os.pipe()[0])
start("fifo", read, os.open(fifo, os.O_RDWR))
start("unix", accept, listen(socket.AF_UNIX, os.path.join(sys.argv[1], "socket")))
start("tcp", receive, client)
start("epoll", watch, select.epoll())
ports = (client.getsockname()[1], server.getsockname()[1])
os.write(1, ("tcp 127.0.0.1:%d -> 127.0.0.1:%d\nready\n" % ports).encode())
read(0)
