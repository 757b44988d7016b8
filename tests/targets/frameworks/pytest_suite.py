"""Five cases of one test, each in a function of its own, and a test with a fixture."""
import pytest

from cases import burn


def work():
    for _ in range(30):
        burn()


def in_a():
    work()


def in_b():
    work()


def in_c():
    work()


def in_d():
    work()


def in_e():
    work()


@pytest.mark.parametrize("name", "abcde")
def test_case(name):
    globals()["in_" + name]()


def in_setup():
    work()


def in_call():
    work()


def in_teardown():
    work()


@pytest.fixture
def database():
    in_setup()
    yield
    in_teardown()


class TestShop:
    def test_order(self, database):
        in_call()
