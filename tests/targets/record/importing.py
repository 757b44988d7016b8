"""importing.py work|stuck FOLDER: writes modules that are slow in their own ways; imports them."""
import importlib
import os
import sys
import threading

from pace import ready

MODULES = {
    "to_compile.py": "".join("def f%d(a): return [a * %d for _ in a]\n" % (i, i)
                             for i in range(2500)),
    "parcel/__init__.py": "import pace\npace.burn(0.04)\n",
    "parcel/outer.py": "import pace\nfrom . import inner\npace.burn(0.03)\n",
    "parcel/inner.py": "import time\ntime.sleep(0.06)\n",
    "stuck.py": "import __main__, time\n__main__.arrived.set()\ntime.sleep(1000)\n",
}

folder = sys.argv[2]
os.makedirs(os.path.join(folder, "parcel"))
for name, text in MODULES.items():
    with open(os.path.join(folder, name), "w") as file:
        file.write(text)
sys.path.insert(0, folder)
arrived = threading.Event()


def import_stuck():
    importlib.import_module("stuck")


def work():
    import parcel.outer
    import to_compile
    return parcel, to_compile


if sys.argv[1] == "stuck":
    for name in "first", "second":
        threading.Thread(target=import_stuck, name=name, daemon=True).start()
        arrived.wait()
ready()
if sys.argv[1] == "work":
    work()
