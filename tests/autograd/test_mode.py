"""Threads, generators and interrupts lose no gradient and leave no mode behind."""

import asyncio
import contextvars
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd as ag

W = ag.Tensor(1.0, requires_grad=True)


def records():
    return (W * 2).requires_grad


def test_threads_add_to_one_gradient():
    w = ag.Tensor(np.zeros(50_000), requires_grad=True)  # large, so that NumPy lets others run
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: w.sum().backward(), range(1000)))
    assert set(w.grad) == {1000}


def test_a_decorated_generator_is_in_the_mode_only_while_it_runs():
    @ag.no_grad()
    def answers():
        while True:
            yield records()

    items = answers()
    assert [(next(items), records()) for _ in range(2)] == [(False, True)] * 2


def test_so_is_an_asynchronous_one():
    @ag.no_grad()
    async def answers():
        for _ in range(2):
            await asyncio.sleep(0)
            yield records()

    async def both():
        return [(inside, records()) async for inside in answers()]

    assert asyncio.run(both()) == [(False, True)] * 2


def test_blocks_may_close_out_of_turn():
    def paused():
        with ag.no_grad():
            yield

    first, second = paused(), paused()
    next(first), next(second)
    first.close()
    assert not records()
    second.close()
    assert records()


def test_a_worker_that_inherits_the_mode_loses_it_with_the_block():
    with ThreadPoolExecutor(1) as pool:
        with ag.no_grad():
            inherited = contextvars.copy_context()  # as a thread does on free-threaded Python
        assert pool.submit(inherited.run, records).result()


@pytest.mark.parametrize("wrap", [ag.no_grad(), ag.grad, ag.compile])
def test_ctrl_c_at_any_line_leaves_no_mode_behind(wrap):
    def interrupted_at(line):
        lines = iter(range(line, -1, -1))

        def trace(frame, event, arg):
            if event == "line" and next(lines) == 0:
                raise KeyboardInterrupt
            return trace

        f = wrap(lambda x: x * W.detach())
        sys.settrace(trace)
        try:
            f(2.0)
        except KeyboardInterrupt:
            return True
        finally:
            sys.settrace(None)

    line = 0
    while interrupted_at(line) and line < 600:
        assert records()
        assert type(W.data) is np.ndarray
        line += 1
    assert line > 10


def test_a_thread_that_starts_inside_no_grad_records():
    w, seen = ag.Tensor(1.0, requires_grad=True), []
    thread = threading.Thread(target=lambda: seen.append((w * 2).requires_grad))
    with ag.no_grad():  # which the thread inherits on a free-threaded Python
        thread.start()
        thread.join()
    assert seen == [True]
