"""namesakes.py SECONDS SECONDS: uses that much CPU time in each of two methods of one name."""
import sys
import time


class Encoder:

    def forward(self, end):
        while time.thread_time() < end:
            sum(range(1000))


class Decoder:

    def forward(self, end):
        while time.thread_time() < end:
            sum(range(1000))


Encoder().forward(time.thread_time() + float(sys.argv[1]))
Decoder().forward(time.thread_time() + float(sys.argv[2]))
