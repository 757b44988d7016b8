"""Two functions that leave their work to a library, beside a thread that has nothing to do."""
import fractions
import threading
import time


def timed(function):
    began = time.thread_time()
    function()
    print(function.__name__, "took", time.thread_time() - began)


def dear():
    sum(map(fractions.Fraction, ["1/3"] * 90000))


def cheap():
    sum(map(fractions.Fraction, ["1/3"] * 30000))


def pause():
    threading.Event().wait(0.3)


def helper():
    threading.Event().wait()


def main():
    threading.Thread(target=helper, daemon=True).start()
    timed(dear)
    timed(cheap)
    pause()


if __name__ == "__main__":
    main()
