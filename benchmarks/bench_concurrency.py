"""The function sweep beside its floor."""

from benchmarks.harness import Result, bench, memory, ratio

FUNCTIONS = 1000
GET_FUNCTION_PER_SECOND = 100


def run() -> list[Result]:
    with bench() as b:
        b.sandbox.build.functions(FUNCTIONS)
        sweep = b.throttlectl("concurrency", "list", "-o", "json")
    job, floor = "concurrency list, 1,000 functions", FUNCTIONS / GET_FUNCTION_PER_SECOND
    return [ratio(job, sweep.seconds, "floor", floor, 1.2), memory(job, sweep.megabytes, 150)]
