"""A Celery worker. At a line of input it runs two brief tasks, each in a process that is then
recycled, and one that outlasts its hard time limit."""
import sys
import threading
import time

from celery import Celery, signals

app = Celery("shop", broker="memory://localhost/")
app.conf.update(broker_transport_options={"polling_interval": 0.01}, worker_prefetch_multiplier=0,
                broker_connection_retry_on_startup=False, worker_redirect_stdouts=False)


@app.task
def brief():
    pass


@app.task(name="shop.export", time_limit=2)
def export():
    time.sleep(600)


def send_tasks():
    print("ready", flush=True)
    sys.stdin.readline()
    for task in brief, brief, export:
        task.delay()


@signals.worker_ready.connect
def start(**_):
    threading.Thread(target=send_tasks, daemon=True).start()


app.worker_main(["--quiet", "worker", "--concurrency", "1", "--max-tasks-per-child", "1",
                 "--without-mingle", "--without-gossip", "--without-heartbeat"])
