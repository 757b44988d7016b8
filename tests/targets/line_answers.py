"""Compiles part of the standard library and writes down the line of every instruction.

Each row of the file is: address, name, bytes per step, and then the interpreter's own answers.
"""
import ctypes
import glob
import os
import sys

# Steps too large for one entry, forwards and backwards, in lines and in bytes.
AWKWARD = (
    "def awkward(a):\n    while a(\n" + "\n" * 5000 + "a):\n        a = " + "a + " * 400 + "a\n"
    + "\n" * 300 + "    try:\n        yield a\n    finally:\n        del a\n"
)
addr2line = ctypes.pythonapi.PyCode_Addr2Line
addr2line.argtypes = [ctypes.py_object, ctypes.c_int]
step = 2 if sys.version_info[0] > 2 else 1

codes = [compile(AWKWARD, "awkward", "exec")]
for path in sorted(glob.glob(os.path.join(os.path.dirname(os.__file__), "*.py")))[::5]:
    with open(path, "rb") as source:
        codes.append(compile(source.read(), path, "exec"))

with open(sys.argv[1], "w") as answers:
    for code in codes:
        codes.extend(item for item in code.co_consts if isinstance(item, type(code)))
        lines = [addr2line(code, at) for at in range(0, len(code.co_code), step)]
        answers.write("%d %s %d %s\n" % (id(code), code.co_name.replace(" ", "_"), step,
                                         " ".join(map(str, lines))))

print("ready")
sys.stdout.flush()
sys.stdin.read()
