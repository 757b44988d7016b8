"""lookalikes.py SCENARIO: functions that follow each other at one address."""
import sys

from pace import burn, ready

KINDS = 7
# Each kind has a name of the same length, and so is laid out in memory like the others.
SOURCE = "def made_%d(): burn(0.04)\nmade_%d()"


def with_callers(rest_of_definition):
    """Gives a scope that has a caller_N for each kind."""
    scope = {"burn": burn}
    for kind in range(KINDS):
        exec("def caller_%d%s" % (kind, rest_of_definition), scope)
    return scope


def in_one_process():
    """caller_N calls only functions named made_N, each freed before the next is made."""
    scope = with_callers("(made): made()")
    ready()
    for turn in range(210):
        kind = turn % KINDS
        exec("def made_%d(): burn(%f)" % (kind, 0.004 if turn % 3 else 0.0002), scope)
        scope["caller_%d" % kind](scope.pop("made_%d" % kind))


def in_files():
    """caller_N calls only code from a path that holds N, in any script, or far from its end."""
    scope = with_callers("(code): eval(code)")
    ready()
    for turn in range(210):
        kind = turn % KINDS
        path = "/%d/%s" % (kind, ("x" * 100, "\xe9", "\u4e16")[turn // 70])
        scope["caller_%d" % kind](compile("burn(0.003)", path, "eval"))
        del path


def in_interpreters():
    import _interpreters

    start = "import sys; sys.path.append(%r); from pace import burn\n" % sys.path[0]
    ready()
    for kind in range(KINDS):
        interpreter = _interpreters.create()
        _interpreters.run_string(interpreter, start + SOURCE % (kind, kind))
        _interpreters.destroy(interpreter)


globals()[sys.argv[1]]()
