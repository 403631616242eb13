"""The guard in coroutines."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from benchmarks.memory_table import MemoryTable
from throttlectl.guard import Limiter, Shedder, rows


@pytest.fixture
def memory(clock):
    return MemoryTable(clock)


@pytest.fixture
def shedder(memory, clock):
    warm = Shedder("guard", client=memory, clock=clock)
    warm.record(0)
    clock.elapsed += 2
    return warm


def reported(memory):
    return list(rows.parse_state(memory.items[rows.state_key()]).calls[1:])


def test_no_call_to_the_table_is_made_on_the_loop(table, wiring, clock):
    calls = []
    wiring["client"].meta.events.register(
        "before-call", lambda model, **_: calls.append((model.name, threading.current_thread()))
    )
    limiter, shedder = Limiter(table.name, **wiring), Shedder(table.name, **wiring)

    async def handle():
        assert (await shedder.admit_async("ann")).allowed
        assert (await limiter.consume_async("acme", "x", limit=5)).remaining == 4
        async with shedder.measure():
            pass
        clock.elapsed += 2
        await shedder.record_async(0.1)

    asyncio.run(handle())
    assert len(calls) == 6
    assert threading.current_thread() not in {thread for _, thread in calls}


def test_a_decorated_function_is_timed_to_its_end(shedder, memory, clock):
    @shedder.measure()
    async def fetch(seconds):
        await asyncio.sleep(0)
        clock.elapsed += seconds
        return "async"

    @shedder.measure()
    def read(seconds):
        clock.elapsed += seconds
        return "plain"

    assert (asyncio.run(fetch(0.75)), read(1.5)) == ("async", "plain")
    assert reported(memory) == [(750, False), (1500, False)]


@pytest.mark.parametrize("form", ["with", "async with", "decorator"])
@pytest.mark.parametrize(("seconds", "expected"), [(3, (3000, True)), (0.25, (250, False))])
def test_a_deadline_around_the_call_is_seen(shedder, memory, clock, form, seconds, expected):
    async def hang(deadline):
        clock.elapsed += seconds
        deadline.reschedule(0)
        await asyncio.Event().wait()

    async def handle():
        async with asyncio.timeout(None) as deadline:
            if form == "with":
                with shedder.measure():
                    await hang(deadline)
            elif form == "async with":
                async with shedder.measure():
                    await hang(deadline)
            else:
                await shedder.measure()(hang)(deadline)

    with pytest.raises(TimeoutError):
        asyncio.run(handle())
    assert reported(memory) == [expected]


def test_a_deadline_inside_the_call_is_a_timeout_however_short(shedder, memory):
    async def handle():
        with suppress(TimeoutError):
            async with shedder.measure(), asyncio.timeout(0):
                await asyncio.Event().wait()

    asyncio.run(handle())
    assert reported(memory) == [(2000, True)]


def test_only_the_request_that_reads_waits_for_a_busy_worker(shedder):
    async def handle():
        loop, release = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, release.wait)
        requests = [asyncio.create_task(shedder.admit_async("ann")) for _ in range(10)]
        await asyncio.sleep(0)
        waiting = sum(not request.done() for request in requests)
        release.set()
        await asyncio.gather(*requests)
        return waiting

    assert asyncio.run(handle()) == 1


def test_a_generator_is_refused_since_calling_it_takes_no_time(shedder):
    def pages():
        yield

    async def pages_async():
        yield

    for generator in (pages, pages_async):
        with pytest.raises(ValueError, match="is a generator"):
            shedder.measure()(generator)
