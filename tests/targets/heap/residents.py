"""For each line of input, makes 8 MiB of that kind resident and prints the allocators' books."""

import ctypes
import mmap
import os
import re
import sys
import tempfile
import threading

SIZE = 8 << 20
PR_SET_THP_DISABLE = 41
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]
libc.prctl(PR_SET_THP_DISABLE, *map(ctypes.c_long, (1, 0, 0, 0)))
kept = []
child = 0


class Mallinfo(ctypes.Structure):
    names = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = [(name, ctypes.c_size_t) for name in names.split()]


libc.mallinfo2.restype = Mallinfo
addresses = (ctypes.c_void_p * (SIZE // 128))()
ctypes.memset(addresses, 1, ctypes.sizeof(addresses))


def allocate(chunk):
    for i in range(SIZE // chunk):
        addresses[i] = libc.malloc(chunk - 8)
        ctypes.memset(addresses[i], 1, chunk - 8)


def allocate_and_free(chunk):
    """Every 64th stays, so that none goes back to the kernel."""
    allocate(chunk)
    for i in range(SIZE // chunk):
        if i % 64 != 63:
            libc.free(addresses[i])


def in_thread(work):
    def run():
        work()
        done.set()
        threading.Event().wait()

    done = threading.Event()
    threading.Thread(target=run, daemon=True).start()
    done.wait()


def small_objects():
    size = 256 - sys.getsizeof(b"")
    return [b"x" * size for _ in range(SIZE // 256)]


def touched(memory, writes=True):
    for at in range(0, len(memory), mmap.PAGESIZE):
        if memory[at] == 0 and writes:
            memory[at] = 1
    kept.append(memory)


def mapped_file():
    with tempfile.TemporaryFile() as file:
        for _ in range(SIZE // 4096):
            file.write(b"x" * 4096)
        file.flush()
        touched(mmap.mmap(file.fileno(), SIZE))


def deep_stack():
    """Writes to the far end of this thread's stack."""
    attributes = ctypes.create_string_buffer(128)
    low, size = ctypes.c_void_p(), ctypes.c_size_t()
    libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
    libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
    ctypes.memset(low, 1, SIZE)


def fork_sleeper():
    global child
    child = os.fork()
    if not child:
        threading.Event().wait()


KINDS = {
    "objects": lambda: kept.append(small_objects()),
    "freed_objects": lambda: kept.append(small_objects()[::64]),
    "large_objects": lambda: kept.extend(b"x" * (4000 + n % 2) for n in range(SIZE // 4096)),
    "malloc": lambda: allocate(4096),
    "malloc_in_thread": lambda: in_thread(lambda: allocate(4096)),
    "malloc_mapped": lambda: allocate(SIZE),
    "malloc_untouched": lambda: libc.malloc(SIZE * 8),
    "freed": lambda: allocate_and_free(4096),
    "freed_small_in_thread": lambda: in_thread(lambda: allocate_and_free(128)),
    "freed_small": lambda: allocate_and_free(128),
    "file": mapped_file,
    "shared": lambda: touched(mmap.mmap(-1, SIZE)),
    "shared_untouched": lambda: kept.append(mmap.mmap(-1, SIZE)),
    "anonymous": lambda: touched(mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE)),
    "only_read": lambda: touched(mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE), writes=False),
    "stack": lambda: in_thread(deep_stack),
    "worker": fork_sleeper,
    "nothing": lambda: None,
}


def pools_in_use():
    """0 with mimalloc, of which CPython prints no figures."""
    with tempfile.TemporaryFile("w+") as file:
        errors = os.dup(2)
        os.dup2(file.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(errors, 2)
        os.close(errors)
        file.seek(0)
        found = re.search(r"allocated blocks += +([\d,]+)", file.read())
    return int(found.group(1).replace(",", "")) if found else 0


threading.stack_size(2 * SIZE)
pools_in_use()
print("ready", flush=True)
for line in sys.stdin:
    KINDS[line.strip()]()
    pools, books = pools_in_use(), libc.mallinfo2()
    used, blocks = books.uordblks + books.hblkhd, sys.getallocatedblocks()
    figures = f"pools={pools} blocks={blocks} used={used} free={books.fordblks} child={child}"
    os.write(1, f"made {line.strip()}: {figures}\n".encode())
