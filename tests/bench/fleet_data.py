"""An hour of a made-up fleet, as SQL that makes its rows inside ClickHouse."""

from typing import Iterator

HOSTS, MINUTES, ROWS = 1000, 60, 667  # the last is of one window
SERVICES, SERVICES_A_HOST, WORKERS = 40, 3, 4
ENDPOINTS, STACKS_AN_ENDPOINT = 25, 200
STACKS = SERVICES * ENDPOINTS * STACKS_AN_ENDPOINT
START = 1773500400 * 10**9  # 2026-03-14T15:00Z
DAY = "toDate('2026-03-14')"
HOST = "concat('node-', toString(node))"
SERVICE = "concat('service-', toString(number_of_service))"
APP = "concat('project', toString(number_of_service), if(is_wsgi, '.wsgi', '.asgi'))"
ENDPOINT = "concat('GET /api/v1/resource', toString(endpoint), '/<id>')"


def skewed(count: int, *seeds: str) -> str:
    """A number below `count`. The lowest are the most likely: of 40, 0 comes 16 times in 100."""
    return f"toUInt32({count} * pow(cityHash64({', '.join(seeds)}) % 10000 / 10000, 2))"


def stacks() -> str:
    """20 to 49 frames: the server's, the endpoint's, then its own. Every tenth ends in a wait."""
    def frames(expression: str) -> str:
        return f"arrayMap(f -> {expression}, functions)"

    module = "concat('package', toString(f % 37), '/module_', toString(f % 311), '.py')"
    return f"""INSERT INTO pybpf_stacks SELECT {DAY}, cityHash64(n),
        {frames("if(f = 0, 'wait', 'python')")},
        {frames("if(f = 0, '[io]', concat('Class', toString(f % 97), '.method_', toString(f)))")},
        {frames(f"if(f = 0, '', concat('/srv/venv/lib/python3.12/site-packages/', {module}))")},
        {frames(f"if(f = 0, '', {module})")}, {frames("substring(toString(f), 1, 0)")},
        {frames("toUInt32(if(f = 0, 0, f % 900 + 7))")}, {frames("toUInt32(f % 900)")}
    FROM (SELECT toUInt32(number) AS n, 20 + cityHash64(n, 1) % 30 AS depth,
        arrayMap(i -> multiIf(i + 1 = depth AND n % 10 = 9, 0, i < 12, i + 1,
            i < 16, 100 + cityHash64(intDiv(n, {STACKS_AN_ENDPOINT}), i) % 5000,
            100 + cityHash64(if(i + 4 < depth, intDiv(n, 10), n), i) % 5000), range(depth))
            AS functions
        FROM numbers({STACKS}))"""


def draws(minute: int) -> str:
    """A service's rows lie all over a window, as they do when recorded. Every tenth host records
    with --idle."""
    return f"""SELECT *, ticks * 10000000 + noise % 100000 AS ns, variant % 10 = 9 AS waits,
        endpoint < 20 AS is_wsgi,
        cityHash64(toUInt32((number_of_service * {ENDPOINTS} + endpoint) * {STACKS_AN_ENDPOINT}
            + variant)) AS stack
    FROM (SELECT intDiv(number, {ROWS}) AS node, number % {ROWS} AS row,
        cityHash64(number, {minute}) AS noise, intDiv(noise, 1000003) % {SERVICES_A_HOST} AS slot,
        {skewed(SERVICES, "node", "slot")} AS number_of_service,
        {skewed(ENDPOINTS, "noise", "1")} AS endpoint,
        {skewed(STACKS_AN_ENDPOINT, "noise", "2")} AS drawn,
        toUInt32(drawn - (drawn % 10 = 9 AND node % 10 != 9)) AS variant,
        1 + {skewed(24, "noise", "3")} AS ticks
        FROM numbers({HOSTS * ROWS}))"""


def window(minute: int) -> str:
    """The columns up to `cut`. Hosts start within a second of each other."""
    return f"""{DAY}, {START + minute * 60 * 10**9} + cityHash64(node, {minute}, 1) % 1000000000,
        cityHash64(node, {minute}), 60000000000, if(node % 10 = 9, 'wall', 'cpu'), 100, 'bpf',
        0, toUInt64(cityHash64(node, {minute}, 2) % 50 = 0), 0, 0"""


def labels(endpoint: str, pid: str) -> str:
    return f"""['endpoint', 'host', 'comm', 'service', 'app', 'python', 'pid', 'thread_state',
        'pybpf.extent'], [{endpoint}, {HOST}, 'gunicorn', {SERVICE}, {APP}, '3.12.7',
        {pid}, if(waits, 'waiting', 'holding_gil'), 'slice']"""


def samples(minute: int) -> str:
    pid = f"toString(1000 + node + slot * {WORKERS} + noise % {WORKERS})"
    return f"""INSERT INTO pybpf_samples SELECT {window(minute)}, row, {labels(ENDPOINT, pid)},
        stack, ticks, ns FROM ({draws(minute)})"""


def sums(minute: int) -> str:
    """What a push adds to those samples."""
    row = "node, number_of_service, is_wsgi, waits"
    is_first = (f"number_of_service = {skewed(SERVICES, 'node', 'toUInt8(0)')} "
                "AND is_wsgi AND NOT waits")
    return f"""INSERT INTO pybpf_sums SELECT {window(minute)},
        if({is_first}, 0, 1 + number_of_service * 4 + is_wsgi * 2 + waits), {labels("''", "''")},
        {HOST}, {ROWS}, {SERVICE}, {APP}, if(waits, 'io', 'cpu'), sum(total), groupArray(name),
        groupArray(total), groupArrayArray(names), groupArrayArray(ids), groupArrayArray(counts),
        groupArrayArray(times)
    FROM (SELECT {row}, any({ENDPOINT}) AS name, sum(time) AS total,
            groupArray({ENDPOINT}) AS names, groupArray(stack) AS ids, groupArray(count) AS counts,
            groupArray(time) AS times
        FROM (SELECT {row}, endpoint, stack, sum(ticks) AS count, sum(ns) AS time
            FROM ({draws(minute)}) GROUP BY {row}, endpoint, stack)
        GROUP BY {row}, endpoint)
    GROUP BY {row}"""


def statements() -> Iterator[str]:
    yield stacks()
    yield from map(samples, range(MINUTES))
    yield from map(sums, range(MINUTES))
