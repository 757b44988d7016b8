"""celery_app.py POOL: a worker with a broker in its memory. A line of input gives the rounds."""
import os
import sys
import threading

from celery import Celery, Task, signals

from cases import burn, case

app = Celery("shop", broker="memory://localhost/")
app.conf.update(broker_transport_options={"polling_interval": 0.01}, worker_prefetch_multiplier=0,
                broker_connection_retry_on_startup=False)
ends, end = os.pipe()


@app.task
@case("shop.task_plain")
def task_plain():
    burn()


@app.task(bind=True, name="mail.send")
@case("mail.send")
def task_bound(self):
    burn()


class Custom(Task):
    def __call__(self):
        return super().__call__()


@app.task(base=Custom)
@case("shop.task_custom")
def task_custom():
    burn()


@app.task
@case("shop.task_eager")
def task_eager():
    burn()


@case("shop.task_outer")
def after_eager():
    burn()


@app.task
def task_outer():
    task_eager.apply()
    after_eager()


@signals.task_success.connect
def count(sender, **_):
    if not sender.request.is_eager:
        os.write(end, b".")


def send_tasks():
    print("ready", flush=True)
    tasks = [task_plain, task_bound, task_custom, task_outer] * int(sys.stdin.readline())
    for task in tasks:
        task.delay()
    for _ in tasks:
        os.read(ends, 1)
    print("finished", flush=True)


@signals.worker_ready.connect
def start(**_):
    threading.Thread(target=send_tasks, daemon=True).start()


sys.stdout.flush()
app.conf.worker_redirect_stdouts = False
app.worker_main(["--quiet", "worker", "--pool", sys.argv[1], "--concurrency", "2",
                 "--without-mingle", "--without-gossip", "--without-heartbeat"])
