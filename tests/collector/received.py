"""Checks the receiver's output as strictly as any server would, and prints what it holds.

The receiver itself checks no index. Each sample becomes a line of folded text whose root frames are
the attributes KEY..., as under `report --group-by`, but with the names in LABEL. With --describe,
the lines are instead the distinct descriptions of profiles, resources, samples and locations.

Usage: received.py FILE [--describe | LABEL=KEY...]
"""

import json
import sys
from collections import Counter

TABLES = ("mapping", "location", "function", "link", "string", "attribute", "stack")
# Pyroscope's defaults; it adds some labels itself.
MAX_SAMPLES, MAX_DEPTH, MAX_LABELS, MAX_VALUE = 16000, 1000, 24, 2048


class Dictionary:
    def __init__(self, tables):
        self.tables = {name: tables[f"{name}Table"] for name in TABLES}
        self.used = set()
        for name, table in self.tables.items():
            assert table[0] in ("", {}, {"value": {}}), f"{name} 0 is {table[0]}"
            assert len({json.dumps(entry) for entry in table}) == len(table), f"a {name} repeats"

    def get(self, table, owner, field=None):
        index = owner.get(field, 0) if field else owner
        assert 0 <= index < len(self.tables[table]), f"no {table} {index}"
        self.used.add((table, index))
        return self.tables[table][index]

    def check_all_used(self):
        for name, table in self.tables.items():
            for index in range(1, len(table)):
                assert (name, index) in self.used, f"nothing refers to {name} {index}"

    def pairs(self, entries):
        pairs = {}
        for entry in entries:
            key = entry.get("key") or self.get("string", entry, "keyStrindex")
            assert key and key not in pairs, f"the key {key!r} is empty or repeats"
            ((kind, value),) = entry["value"].items()
            if kind == "stringValueStrindex":
                value = self.get("string", value)
            pairs[key] = int(value) if kind == "intValue" else value
        return pairs

    def attributes(self, owner):
        entries = [self.get("attribute", index) for index in owner.get("attributeIndices", [])]
        # Pyroscope reads no value from the table of strings.
        assert not any("stringValueStrindex" in entry["value"] for entry in entries)
        return self.pairs(entries)

    def value_type(self, entry):
        return "/".join(self.get("string", entry, f"{part}Strindex") for part in ("type", "unit"))


def spell(pairs):
    return " ".join(f"{key}={value!r}" for key, value in sorted(pairs.items()))


class Received:
    def __init__(self, groups):
        self.groups = groups
        self.stacks = Counter()
        self.descriptions = set()
        self.ids = set()
        self.series = set()

    def frame(self, dictionary, location):
        (line,) = location["lines"]
        function = dictionary.get("function", line, "functionIndex")
        name = dictionary.get("string", function, "nameStrindex")
        file = dictionary.get("string", function, "filenameStrindex")
        mapping = dictionary.get("mapping", location, "mappingIndex")
        binary = dictionary.get("string", mapping, "filenameStrindex")
        assert name
        attributes = dictionary.attributes(location) | dictionary.attributes(mapping)
        self.descriptions.add(f"location {name} {file}:{function.get('startLine', 0)} "
                              f"{binary} {spell(attributes)}")
        return f"{name[:-1]}:{line['line']})" if file and "line" in line else name

    def add_sample(self, dictionary, resource, sample):
        attributes = dictionary.attributes(sample)
        assert resource.items() <= attributes.items(), "the resource would be lost on the way"
        assert len(attributes) <= MAX_LABELS and not dictionary.get("link", sample, "linkIndex")
        assert all(len(str(value).encode()) <= MAX_VALUE for value in attributes.values())
        self.descriptions.add(f"sample {spell(dict(attributes.items() - resource.items()))}")
        indices = dictionary.get("stack", sample, "stackIndex")["locationIndices"]
        assert len(indices) <= MAX_DEPTH
        roots = [f"{label}={attributes.get(key, '(none)')}" for label, key in self.groups]
        frames = [self.frame(dictionary, dictionary.get("location", i)) for i in indices[::-1]]
        (value,) = sample["values"]
        self.stacks[";".join(roots + frames)] += int(value)

    def add_profile(self, dictionary, resource, profile):
        series = (spell(resource), profile["timeUnixNano"])
        assert series not in self.series, "Pyroscope would take this for a copy"
        assert len(profile["profileId"]) == 32 and profile["profileId"] not in self.ids
        assert resource["service.name"] and len(profile["samples"]) <= MAX_SAMPLES
        self.series.add(series)
        self.ids.add(profile["profileId"])
        self.descriptions.add(f"resource {spell(resource)}")
        self.descriptions.add(
            f"profile {dictionary.value_type(profile['sampleType'])} each {profile['period']} "
            f"{dictionary.value_type(profile['periodType'])} at {profile['timeUnixNano']} "
            f"for {profile['durationNano']} {spell(dictionary.attributes(profile))}")
        for sample in profile["samples"]:
            self.add_sample(dictionary, resource, sample)

    def add_request(self, request):
        dictionary = Dictionary(request["dictionary"])
        for entry in request["resourceProfiles"]:
            (scoped,) = entry["scopeProfiles"]
            (profile,) = scoped["profiles"]
            assert scoped["scope"]["name"] == "pybpf"
            self.add_profile(dictionary, dictionary.pairs(entry["resource"]["attributes"]), profile)
        dictionary.check_all_used()


def main(path, *options):
    describes = options == ("--describe",)
    received = Received([] if describes else [option.split("=") for option in options])
    with open(path, encoding="utf-8") as lines:
        assert next(lines) == "ready\n"
        for line in lines:
            received.add_request(json.loads(line))
    folded = (f"{stack} {total}" for stack, total in received.stacks.items() if total)
    for line in sorted(received.descriptions if describes else folded):
        print(line.rstrip())


main(*sys.argv[1:])
