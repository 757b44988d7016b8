"""Prints a viewer page's header as JSON, with "length", "pids", and "seconds" by frame name."""

import base64
import collections
import gzip
import io
import json
import re
import sys

FRAME_COLUMNS = 7
SAMPLE_COLUMNS = 5

with open(sys.argv[1], encoding="utf-8") as page:
    encoded = re.search('<script id="profile"[^>]*>([^<]*)</script>', page.read())[1]
data = io.BytesIO(gzip.decompress(base64.b64decode(encoded)))


def number():
    value = shift = 0
    while True:
        byte = data.read(1)[0]
        value |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return value


def rows(columns, count):
    return list(zip(*[[number() for _ in range(count)] for _ in range(columns)]))


header = json.loads(data.read(number()))
names = [header["strings"][frame[1]] for frame in rows(FRAME_COLUMNS, number())]
stacks = []
for _ in range((number(), number())[0]):
    shared, more = number(), number()
    stacks.append((stacks[-1][:shared] if stacks else []) + [number() for _ in range(more)])
windows = [(number(), number(), number()) for _ in range(number())]
samples = iter(rows(SAMPLE_COLUMNS, sum(count for _, _, count in windows)))

seconds, pids = collections.Counter(), set()
for _, _, count in windows:
    stack = 0
    for _ in range(count):
        step, origin, _, _, value = next(samples)
        stack += step
        pids |= {label[1] for label in header["origins"][origin] if label[0] == "pid"}
        seconds.update({names[frame]: value / 1e6 for frame in stacks[stack]})
del header["strings"]
json.dump(dict(header, seconds=seconds, pids=sorted(pids), length=windows[-1][1] / 1e6), sys.stdout)
