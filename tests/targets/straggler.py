"""straggler.py HOW: a rank of a gloo job, in which rank 1 computes or sleeps while others wait."""
import os
import sys
import time

import torch
import torch.distributed as dist


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def forward():
    compute(0.005)


def augment():
    (compute if sys.argv[1] == "compute" else time.sleep)(0.04)


def main():
    dist.init_process_group("gloo")
    batches = iter(torch.utils.data.DataLoader(range(40), num_workers=1))
    next(batches)
    dist.barrier()
    if dist.get_rank() == 0:
        print("ready", flush=True)
    while not os.path.exists("go"):
        time.sleep(0.01)
    for _ in range(30):
        forward()
        if dist.get_rank() == 1:
            augment()
        dist.all_reduce(torch.ones(4))
    if dist.get_rank() == 0:
        print("finished", flush=True)
    time.sleep(1000)


main()
