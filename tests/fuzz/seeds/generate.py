"""generate.py FOLDER PYBPF CAPTURE: fills FOLDER/HARNESS with the inputs that fuzzing starts from.

They come from pybpf's own output, real interpreters, the compiler and the kernel, or are written
out here. The binaries are for x86-64."""
import gzip
import json
import lzma
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Union

PYTHONS = Path(os.environ.get("PYBPF_PYTHONS", "/var/cache/pybpf/pythons"))
HERE = Path(__file__).resolve().parent
Seeds = Iterator[tuple[str, bytes]]
Word = Union[str, Path]

# From capture.h, loaded.h and binaries.c.
ENDLESS, OPTIONS, HEADER_SIZE, RUNTIME_FROM_END = 5, 6, 7, 40
LOADED_AT, STACK_AT, STACK_WORDS = 0x7f0000000000, 0x7ffe00000000, 64


def run(*command: Word) -> bytes:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def with_byte(data: bytes, index: int, value: int) -> bytes:
    return data[:index] + bytes([value]) + data[index + 1:]


def sized(data: bytes, remainder: int, modulus: int) -> bytes:
    """Pads an input whose size chooses what the harness does."""
    return data + bytes((remainder - len(data)) % modulus)


def interpreters() -> list[Path]:
    return [Path("/usr/bin/python3"), *sorted(PYTHONS.glob("[23].*/bin/python"))]


def captures(python: Path, capture: str) -> Seeds:
    for values, harnesses in (("scalars", ["values"]),
                              ("containers", ["values", "frames", "snapshots"])):
        command = [str(python), "-S", "-B", "sleeper.py", values]
        with subprocess.Popen(command, cwd=HERE, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as target:
            assert target.stdout and target.stdout.readline() == b"ready\n"
            for harness in harnesses:
                yield harness, run(capture, harness, str(target.pid))


def compile_library(*arguments: Word) -> bytes:
    """As small as the linker will make it."""
    run("gcc", "-Os", "-w", "-shared", "-fPIC", "-nostdlib", "-fno-toplevel-reorder",
        "-Wl,-z,noseparate-code,-z,norelro", "-o", "library", *arguments)
    return Path("library").read_bytes()


def segments(binary: bytes) -> Iterator[tuple[int, ...]]:
    count, = struct.unpack_from("<H", binary, 56)
    return (struct.unpack_from("<IIQQQQQQ", binary, 64 + 56 * i) for i in range(count))


def note(kind: int, value: bytes) -> bytes:
    return struct.pack("<III8s", 5, len(value), kind, b"CORE") + sized(value, 0, 4)


def core_of(capture: bytes, thread: int) -> bytes:
    """The captured memory, under a small stand-in for the interpreter's binary."""
    runtime, = struct.unpack_from("<Q", capture, capture[HEADER_SIZE] - RUNTIME_FROM_END)
    version = 3 << 24 | capture[1] << 16
    program = compile_library("-s", HERE / "interpreter.c", f"-DVERSION={version}",
                              f"-Wl,--defsym,_PyRuntime={runtime},-Ttext-segment=0x400000")
    loads, files = [], []
    for kind, flags, offset, address, _, size, extent, _ in segments(program):
        if kind == 1:
            extent = extent if offset else 4096
            loads.append((flags, address, program[offset:offset + size].ljust(extent, b"\0")))
            files += [address, address + extent, offset]
    at = capture[HEADER_SIZE]
    while at < len(capture):
        address, size = struct.unpack_from("<QI", capture, at)
        loads.append((6, address, capture[at + 16:at + 16 + size]))
        at += 16 + size
    registers = [0] * 27
    registers[16], registers[19], registers[21] = 0x400500, loads[-1][1], thread  # ip, sp, fs
    notes = (note(1, struct.pack("<12xH18xI76x", 11, 1) + words(*registers, 0))
             + note(3, struct.pack("<24xI28x80s", 1, b"python sleeper.py "))
             + note(6, words(9, 0x400000, 33, loads[-2][1], 0, 0))
             + note(0x46494c45, words(3, 1, *files, 0x500000, 0x501000, 0)
                    + b"/python\0/python\0/input\0"))
    body = sized(notes, 0, 8)
    start = 64 + 56 * (len(loads) + 1)
    table = struct.pack("<IIQQQQQQ", 4, 0, start, 0, 0, len(notes), 0, 4)
    for flags, address, data in loads:
        table += struct.pack("<IIQQQQQQ", 1, flags, start + len(body), address, 0, len(data),
                             len(data), 1)
        body += data
    return struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                       len(loads) + 1) + table + body


def thread_in(core: bytes, pybpf: str) -> int:
    """A seed that is refused would leave most of `dump` unfuzzed."""
    Path("core").write_bytes(core)
    dump = subprocess.run([pybpf, "dump", "--json", "--core", "core"], capture_output=True)
    assert b"leaf" in dump.stdout, dump.stderr
    return int(json.loads(dump.stdout)[-1]["thread_id"])


def greenlet_seeds(capture: str) -> Seeds:
    for python in sorted(PYTHONS.glob("greenlets*/bin/python")):
        with subprocess.Popen([str(python), "-B", "switcher.py"], cwd=HERE, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as target:
            assert target.stdout and target.stdout.readline() == b"ready\n"
            seed = run(capture, "greenlets", str(target.pid))
        yield from (("greenlets", seed), ("greenlets", with_byte(seed, ENDLESS, 1)))


def interpreter_seeds(capture: str, pybpf: str) -> Seeds:
    yield from greenlet_seeds(capture)
    for python in interpreters():
        for harness, seed in captures(python, capture):
            yield harness, seed
            if harness == "snapshots":
                yield harness, with_byte(seed, OPTIONS, 3)
            else:
                yield harness, with_byte(seed, ENDLESS, 1)
            if harness == "frames" and seed[1] >= 13 and not seed[2]:
                published = seed.index(b"xdebugpy")
                offsets = struct.unpack_from("<128Q", seed, published)
                yield "elf", compile_library("-s", HERE / "interpreter.c",
                                             "-DRUNTIME=" + ",".join(map(hex, offsets)))
            if harness == "frames" and seed[1] >= 11 and not seed[2]:
                core = core_of(seed, thread_in(core_of(seed, 0), pybpf))
                yield from (("core", sized(core, options, 8)) for options in (0, 7))


def task_seeds(capture: str) -> Seeds:
    for python in interpreters():
        if subprocess.run([python, "-c", "from asyncio import Task; Task.get_name"],
                          stderr=subprocess.DEVNULL).returncode:
            continue
        with subprocess.Popen([python, "-S", "-B", HERE / "../../targets/task_zoo.py"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
            try:
                assert target.stdout and target.stdout.readline() == b"ready\n"
                seed = run(capture, "tasks", str(target.pid))
            finally:
                target.kill()
        for variant in seed, with_byte(seed, OPTIONS, 1), with_byte(seed, ENDLESS, 1):
            yield "tasks", variant


def heap_seeds() -> Seeds:
    for python in interpreters():
        if not subprocess.run([python, "-c", "import ctypes, math; math.prod"],
                              stderr=subprocess.DEVNULL).returncode:
            yield "heap", run(python, "-S", "-B", HERE / "small_heap.py")


def code_seeds() -> Seeds:
    yield "code", getattr(core_of.__code__, "co_linetable", b"\2\1\6\xff")
    compile_library(HERE / "interpreter.c")
    run("objcopy", "-Obinary", "-j.text", "library", "text")
    yield "code", Path("text").read_bytes()
    # AArch64: adrp, add, mov, ldr, str, bl, blr.
    yield "code", struct.pack("<7I", 0x90000001, 0x91002021, 0xaa0103f3, 0xf9400660, 0xb9000260,
                              0x94000002, 0xd63f0000)


def elf_seeds() -> Seeds:
    for options in (["-g", "-DLITERAL=\"2.7.18\""], ["-gdwarf-4", "-gz", "-DLITERAL=\"3.6.1\""],
                    ["-s", "-DLITERAL=\"3.8.0\"", "-DRUNTIME=0", "-Wl,--hash-style=sysv"],
                    ["-s", "-DVERSION=0x30c00f0", "-DRUNTIME=0", "-fcf-protection"],
                    ["-g", "-fno-asynchronous-unwind-tables"]):
        library = compile_library(HERE / "interpreter.c", *options)
        yield from (("elf", sized(library, odd, 2)) for odd in (0, 1))
    Path("link").write_bytes(b"/shared\0" + bytes(range(20)))
    run("objcopy", "--add-section", ".gnu_debugaltlink=link", "library", "linked")
    yield "elf", sized(Path("linked").read_bytes(), 0, 2)
    compile_library(HERE / "interpreter.c", "-Wl,--build-id=none")
    Path("mini").write_bytes(lzma.compress(Path("library").read_bytes(), check=lzma.CHECK_NONE,
                                           preset=0))
    for addition in ("--add-gnu-debuglink=library", "--add-section=.gnu_debugdata=mini"):
        run("objcopy", "--strip-all", addition, "library", "stripped")
        yield "elf", sized(Path("stripped").read_bytes(), 0, 2)


def unwind_seeds() -> Seeds:
    compile_library(HERE / "frames.s", "-Wl,--build-id=none")
    sites = {name[3:]: LOADED_AT + int(address, 16) for address, _, name in
             map(str.split, run("nm", "library").decode().splitlines()) if name.startswith("in_")}
    outermost = sites.pop("outermost")
    run("strip", "library")
    callers = list(sites.values())
    for turn in range(len(callers)):
        chain = callers[turn:] + callers[:turn]
        stack = [*chain[:4], 0x1c0e0c0d, 0]
        for caller in (*chain, *chain, outermost):
            stack += [STACK_AT + 8 * (len(stack) + 2), caller]
        yield "unwind", (sized(Path("library").read_bytes(), 0, 8)
                         + words(*stack).ljust(8 * STACK_WORDS, b"\0"))


def profile_seeds(pybpf: str) -> Seeds:
    work = "import time\nwhile time.process_time() < 0.1: sorted(range(99), key=abs)"
    for options in (["--function"], ["--threads", "--idle"], ["--native", "--subprocesses"]):
        run(pybpf, "record", "-q", *options, "-o", "a.pb.gz", "--", sys.executable, "-Sc", work)
        packed = Path("a.pb.gz").read_bytes()
        yield from (("pprof", packed), ("pprof", gzip.decompress(packed)))
        yield "folded", run(pybpf, "report", "-f", "raw", "a.pb.gz")[-2000:]
    death = f"{work}\nimport os\nos.fork() or os.kill(os.getpid(), 9)\nos.wait()"
    run(pybpf, "record", "-qs", "-o", "a.pb.gz", "--", sys.executable, "-Sc", death)
    yield "pprof", gzip.decompress(Path("a.pb.gz").read_bytes())
    yield "folded", (b"# interval: 100\n# mode: cpu\n# duration: 900\n"
                     b"P12;T0:1f;app.py:main:3;:GC: 250,0,12\nP12;T0:20;:INVALID: 100\n")
    yield "folded", (b'py-spy> x\nprocess 7:"python -c a;\nb";thread (7): Main;f (a.py:1);'
                     b"g (libc.so.6);[lock] 3.0\r\ntid:4;<frozen x>:f;[truncated] 2\n")
    yield "folded", "a;b 1\n\U0001f9f5 2\n".encode("utf-16")


def kernel_types() -> bytes:
    names = b"\0task_struct\0mm_struct\0signal_struct\0pid\0upid\0pid_namespace\0file\0inode\0" \
            b"super_block\0pt_regs\0"
    # An int, a pointer, an array and a typedef; then each struct, with a member of one of those.
    types = [1, 1 << 24, 4, 32, 0, 2 << 24, 1, 0, 3 << 24, 0, 1, 1, 2, 1, 8 << 24, 3]
    for number, start in enumerate(i + 1 for i, byte in enumerate(names[:-1]) if not byte):
        types += [start, 4 << 24 | 1, 8, 1, 1 + number % 5, 0]
    size = 4 * len(types)
    return struct.pack(f"<HBB5I{len(types)}I", 0xeb9f, 1, 0, 24, 0, size, size, len(names),
                       *types) + names


def procfs_seeds() -> Seeds:
    def own(name: str) -> bytes:
        return Path("/proc/self", name).read_bytes()[:1500]

    for reader, texts in enumerate([
        [own("status")],
        [own("maps"), b"1000-2000 r-xp 0 08:01 5 /a (deleted)\n", b"9 1 0:1 / /m rw - fuse.x y\n"],
        [own("schedstat"), own("stat"), own("syscall"), b"-1 0x10 0x20\n", b"running\n",
         b"voluntary_ctxt_switches:\t3\n"],
        [b"0: 0100007F:1F90 0100007F:9C40 01 0:0 0:0 0 0 0 7 1\n", b"0: 2 0 0 1 1 7 /run/a b\n",
         b"0: " + b"0" * 31 + b"1:0050 " + b"0" * 32 + b":0000 0A 0:0 0:0 0 0 0 7 1\n"],
        [b"0::/app/a.service\n2:cpu,io:/user@1.service\n", b"0::/pod-" + b"ab" * 32 + b".scope\n",
         b"-b unix:a --prel a.b:c(1) -Ad --app=e", b"0::/kubepods/pod" + b"a_" * 18 + b"/\n",
         b"/bin/python3.13t\0-X\0dev\0--\0-um\0app\0", b"python3-dbg\0-W\0x\0a/b.py\0",
         b"RANK=1\0WORLD_SIZE=2\0SLURM_PROCID=0\0SLURM_STEP_ID=0\0SLURM_NTASKS=2\0PMI_RANK=1\0"],
        [b"ffffffff81000000 T __sched_text_start\nffffffff81000100 t a.cold\t[mod]\n",
         b"[<0>] pipe_read+0x2a/0x440 [fuse]\n", struct.pack("<III", 4, 4, 3) + b"GNU\0abcd"],
        [b"6.1.0-13-amd64 #1 SMP Debian 6.1.55-1", b"5.19.3"],
        [kernel_types()],
    ]):
        yield from (("procfs", b"%d%s" % (reader, text)) for text in texts)


def fleet_seeds() -> Seeds:
    def text(value: str) -> bytes:
        return bytes([len(value)]) + value.encode()

    def texts(*values: str) -> bytes:
        return bytes([len(values)]) + b"".join(map(text, values))

    stacks = (words(5) + texts("python", "native") + texts("main", "read") + 3 * texts("a.py", "")
              + 2 * struct.pack("<BII", 2, 7, 0))
    slices = b"".join(words(key) + text("wall") + struct.pack("<I", 100 * key) + text("bpf")
                      + text("run/7/2")
                      + words(10 ** 18, 10 ** 18 + 10 ** 9, 1, 2, 3, 4, 1, 10 ** 9)
                      for key in (1, 2))
    labels = texts("pid", "thread_state", "thread_name", "zone") + texts("7", "waiting", "M", "a")
    strays = words(10 ** 18, 10 ** 18) + struct.pack("<BII", 2, 7, 8)
    for choice, columns in enumerate([b"", text("7"), labels, labels]):
        sums = b"".join(words(key, 4 + key, 3) + struct.pack("<d", 3e7)
                        + words(10 ** 18, 10 ** 18) + columns for key in (1, 2))
        yield "fleet", bytes([choice]) + b"<end>".join([words(9, 8), strays, sums, slices, stacks])
    sums = b"".join(bytes([is_named]) + text("web") + words(1001) + text("wall") + text("io")
                    + struct.pack("<d", 3e7) for is_named in (1, 0))
    recorded = words(1001) + text("host") + text("wall") + words(2, 90, 1001, 1100, 3)
    yield "fleet", b"S" + b"<end>".join([words(9, 8), strays, sums, recorded])
    yield "fleet", b"0Code: 60. There is no such table"
    yield "fleet", b"L0000000000000007 00000002\n0000000000000008 ffffffff\n00000"
    yield "fleet", b"L0000000000000007 00000000 00000009\n0000000000000008 fffffffe\n0"


def otlp_seeds() -> Seeds:
    kind = b"HTTP/1.1\r\nContent-Type: application/x-protobuf\r\n\r\n"
    for answer in (b"", b"\n\x00", b"\n\x07\x08\x02\x12\x03old", b"\n\x09\x12\x07hunter2"):
        yield "otlp", b"0" + kind + answer
    for status in b"123456":
        yield "otlp", bytes([status]) + kind + b"\x08\x03\x12\x07hunter2"
    for after in (b"120", b"Fri, 31 Dec 2100 23:59:59 GMT"):
        yield "otlp", b"4HTTP/1.1\r\nRetry-After: " + after + b"\r\n\r\n"
    for variables in (
        "HEADERS=a=b%20c, Authorization=Bearer x,X-Scope-OrgID=t,e=\n_TIMEOUT=500",
        "ENDPOINT=https://[::1]:1/a/\n_PROTOCOL=http/json\n_COMPRESSION=none",
        "PROFILES_ENDPOINT=http://h/a/\n_CLIENT_KEY=k\n_CLIENT_CERTIFICATE=c\n_CERTIFICATE=a",
    ):
        yield "otlp", f"V_{variables}".encode()


def text_seeds(pybpf: str) -> Seeds:
    for command in ("record", "top", "dump", "gil", "report", "diff", "push", "serve", "pyflame"):
        for line in run(pybpf, command, "--help").decode().splitlines():
            for option in (word for word in line.split()[:2] if word.startswith("--")):
                yield "text", f"0{command}\n{option.split('=')[0]}\n1\n--\nx".encode()
    for parser, texts in enumerate([
        ["record\n-p=0x1f\n-d\nunlimited\n--label\na.b=c\n--keep\n7d\n--max-size\n1G\n-fraw",
         "report\n--where\na!=b\n--since\n2h", "pyflame\n-s\n1.5\n-r0.01\n-t\npython"],
        ["2026-03-14T15:30:00.5+02:00", "Sat, 14th March 2026 3:30 pm UTC", "1h30m ago", "@12.5",
         "1773500000123", "yesterday 15:30", "14/03/2026", "20260314T1530Z", "now-2 weeks"],
        ["0x1f", "250ms", "1.5GiB", "3.13.0rc1t"],
        ["[::1]:8000", "localhost:0", "clickhouse+https://[::1]:1/db/", "pyroscope+http://h/a/b"],
        ["\ufeff# note\nexport PYBPF_USER='a'\nPYBPF_PASSWORD = \"b\"\r\n", "PYBPF_TOKEN=t"],
        ["pybpf-20260314T153000.000Z-0123456789abcdef.pb.gz", "/srv/app-1.2.3/3fa9c01d/\u202e.py"],
        ["_ZN4demo3BoxIiE4spinERKSt6vectorIT_SaIS3_EE.cold", "_ZN4demo4spin17h0123456789abcdefE",
         "_RINvNtCs1_4demo3box4spinTjRShEEB4_", "__pyx_fuse_0__pyx_pf_4demo_3Box_4spin_up"],
        ["a=f:x.y[0]['k'][-1][bare]\nb.c=C.<locals>.g:z[\"k\"]"],
    ]):
        yield from (("text", f"{parser}{text}".encode()) for text in texts)


def main() -> None:
    folder, pybpf, capture = (os.path.abspath(path) for path in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for seeds in (interpreter_seeds(capture, pybpf), task_seeds(capture), heap_seeds(),
                      code_seeds(),
                      elf_seeds(), unwind_seeds(), profile_seeds(pybpf), procfs_seeds(),
                      fleet_seeds(), otlp_seeds(), text_seeds(pybpf)):
            for harness, seed in seeds:
                place = Path(folder, harness)
                place.mkdir(parents=True, exist_ok=True)
                (place / str(len(os.listdir(place)))).write_bytes(seed)


if __name__ == "__main__":
    main()
