"""Writes a seed for the harness `heap`: the memory around a few objects of each kind, under a copy
of this interpreter's state in which their module is the only one."""

import array
import collections
import ctypes
import functools
import io
import os
import struct
import sys
import sysconfig
import types

HEAD_POINTER = 0x10000
HEADER_SIZE = 120
MEMORY = os.open("/proc/self/mem", os.O_RDONLY)
words = {}


class Slotted:
    __slots__ = ("slot",)


class Plain:
    pass


def produce(given):
    yield lambda: given


def caught():
    try:
        raise ValueError(next(produce([2.5])))
    except ValueError as error:
        return error


def make_module():
    module = types.ModuleType("__main__")
    module.plain, module.slotted, module.generator = Plain(), Slotted(), produce((1.5, b"ab"))
    module.plain.next, module.slotted.slot = module.plain, {2**70, "é€"}
    module.closure, module.error = next(module.generator), caught()
    module.containers = [collections.deque([0.5]), collections.OrderedDict(a=[]), {3.5: 4.5},
                         array.array("i", [1]), bytearray(9), io.StringIO("a"), [None] * 1030,
                         functools.lru_cache()(len)]
    return module


def copy(address, size):
    """Gives the words that were new."""
    try:
        data = os.pread(MEMORY, size, address)
    except (OSError, OverflowError):
        return []
    fresh = [(address + 8 * i, word) for i, word in enumerate(memoryview(data).cast("Q"))
             if address + 8 * i not in words]
    words.update(fresh)
    return [word for _, word in fresh]


def copy_around(addresses, size, depth):
    for _ in range(depth):
        found = []
        for address in addresses:
            if 1 << 16 < address < 1 << 47:
                found += copy((address & ~7) - 32, size)
                copy(address & ~0xfff, 48)  # the header of its pool
                copy(address & ~0x3fff, 48)
        addresses = found


def ask(name):
    function = getattr(ctypes.pythonapi, name)
    function.restype = ctypes.c_void_p
    return function()


def main():
    module = make_module()
    modules = {"__main__": module}
    held = [modules, module, vars(module), *vars(module), *vars(module).values(),
            *module.containers, module.error.__traceback__, module.error.__traceback__.tb_frame,
            module.slotted.slot, module.closure.__closure__[0]]
    codes = [main.__code__, produce.__code__, caught.__code__, module.closure.__code__]
    for kind in {*map(type, held + codes), type, object, tuple, float, int, bytes, Exception,
                 BaseException}:
        copy_around(copy(id(kind), 1000 if kind.__flags__ & 512 else 448)[3:6], 64, 1)
    copy_around([id(item) for item in held + codes], 400, 1)
    copy_around([words[id(item) + offset] for item in held + codes
                 for offset in range(-32, 160, 8)], 320, 1)
    copy_around(copy(ask("PyThreadState_Get"), 384), 160, 2)
    items = id(module.containers[6]) + object.__basicsize__ + 8
    copy(ctypes.c_uint64.from_address(items).value, 8 * 1030)
    interpreter = ask("PyInterpreterState_Main")
    copy(interpreter, 8000)
    words[HEAD_POINTER] = interpreter
    write({at: id(modules) if word == id(sys.modules) else word for at, word in words.items()})


def write(memory):
    is_free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    out = struct.pack("<3B4xBQ104x", *sys.version_info[:2], is_free_threaded, HEADER_SIZE,
                      HEAD_POINTER)
    for start in sorted(at for at in memory if at - 8 not in memory):
        run = array.array("Q")
        while start + 8 * len(run) in memory:
            run.append(memory[start + 8 * len(run)])
        out += struct.pack("<QI4x", start, 8 * len(run)) + run.tobytes()
    sys.stdout.buffer.write(out)


main()
