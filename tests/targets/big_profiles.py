"""big_profiles.py NAME: writes a small pprof file that goes past one of pybpf's limits."""
import sys

SAMPLE_TYPE, SAMPLE, LOCATION, FUNCTION, STRING = 1, 2, 4, 5, 6
NAME = 3  # the index of the string after "", "samples" and "count"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def header(name=b"f"):
    """With one function."""
    strings = b"".join(field(STRING, text) for text in (b"", b"samples", b"count", name))
    return (strings + field(SAMPLE_TYPE, field(1, 1) + field(2, 2)) +
            field(FUNCTION, field(1, 1) + field(2, NAME)))


def location(number, inlined=1):
    """Its number is also its line."""
    return field(LOCATION, field(1, number) + field(4, field(1, 1) + field(2, number)) * inlined)


def sample(*locations, labels=0):
    return field(SAMPLE, b"".join(field(1, number) for number in locations) + field(2, 1) +
                 field(3, field(1, NAME) + field(2, NAME)) * labels)


def long_name():
    return header(b"a" * 1000000 + b"z") + location(1) + sample(1)


def shared_name():
    """Spelled out, its frames take 1.5 GB."""
    return header(b"a" * 30000) + b"".join(location(i) + sample(i) for i in range(1, 50000))


def deep_stack():
    return header() + location(1, inlined=65537) + sample(1)


def many_frames():
    return header() + location(1, inlined=65536) + sample(1) * 1000000


def many_labels():
    return header() + location(1) + sample(1, labels=257)


def many_samples():
    """Decoded all at once, they would take 300 MB."""
    return header() + location(1) + sample(1, labels=20) * 200000


def many_messages():
    """Each of two bytes."""
    return header() + field(LOCATION, b"") * 20000000


sys.stdout.buffer.write(globals()[sys.argv[1]]())
