"""A few seconds of varied work, for a first flame graph."""

import collections
import difflib
import json
import random
import re
import time
from typing import Iterator

WORDS = "stack frame sample thread kernel timer ring buffer code line".split()


def sentences(count: int) -> Iterator[str]:
    for _ in range(count):
        yield " ".join(random.choices(WORDS, k=12))


def count_words(texts: list[str]) -> dict[str, int]:
    return collections.Counter(word for text in texts for word in re.findall(r"\w+", text))


def find_similar(texts: list[str]) -> list[str]:
    return difflib.get_close_matches(texts[0], texts[1:10])


def handle_request() -> str:
    texts = list(sentences(500))
    reply = {"words": count_words(texts), "similar": find_similar(texts), "texts": texts}
    return json.dumps(reply, indent=2)


def main() -> None:
    deadline = time.monotonic() + 3
    while time.monotonic() < deadline:
        handle_request()


if __name__ == "__main__":
    main()
