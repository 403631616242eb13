"""No command asks AWS the same thing twice."""

from collections import Counter

import pytest

from throttlectl.watch.watcher import Watch, Watcher


def repeated(sandbox):
    asked = Counter((call.operation, call.path, repr(call.params)) for call in sandbox.calls)
    assert asked
    return [call for call, times in asked.items() if times > 1]


@pytest.mark.parametrize("change", [None, "kill order-worker --yes"])
@pytest.mark.parametrize(
    "line",
    [
        "status --table rate-limits",
        "tail --once --stage shop:prod",
        "tail checkout --once --since 6h",
        "why --function checkout",
        "why shop prod --logs",
        "why shop prod --key acme",
    ],
)
def test_each_fact_is_read_once(cli, incident, line, change):
    if change:
        cli(change)
    incident.calls.clear()
    cli(line)
    assert repeated(incident) == []


def test_a_new_frame_reads_only_what_goes_stale_at_once(incident, aws):
    watcher = Watcher(aws, Watch(interval=10), incident.now)
    watcher.refresh()
    incident.advance(10)
    incident.calls.clear()
    frame = watcher.refresh()
    assert repeated(incident) == []
    assert (incident.count("ListFunctions"), incident.count("ListMetrics")) == (0, 0)
    assert incident.count("GetMetricData") == 1
    assert incident.count("GetFunction") == len(frame.rows)
