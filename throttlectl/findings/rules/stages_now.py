"""Stages that are refusing requests now, for `status`."""

from collections.abc import Iterator

from throttlectl.account.stage_traffic import stage_loads
from throttlectl.aws.pacing import sweeping
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each
from throttlectl.common.text import listing
from throttlectl.findings.finding import Finding
from throttlectl.findings.present import Present
from throttlectl.findings.rules.now import about_now

# Each stage costs two calls to API Gateway, which allows a sweep 8 a second.
_MOST_STAGES_READ = 4


@about_now
def stage_refusing(present: Present) -> Iterator[Finding]:
    loads = stage_loads(present.account, present.overview.window.now).outcome()
    if isinstance(loads, Failure):
        raise Failure(f"Could not read the APIs' traffic. {loads.message}")
    suspects = [stage for stage in loads if stage.load.is_suspect]
    if not suspects:
        return
    # A calm account never needs this, and every import delays `status`.
    from throttlectl.findings import refusals

    read, unread = suspects[:_MOST_STAGES_READ], suspects[_MOST_STAGES_READ:]
    passed_in_region = sum(stage.load.passed for stage in loads)
    with sweeping():
        judged = each(lambda it: refusals.judge(present, it, passed_in_region), read, len(read))
    for stage, outcome in zip(read, judged, strict=True):
        if isinstance(outcome, Failure):
            what = f"the limits of {stage.api}:{stage.stage}"
            present.unread.append(Failure(f"Could not read {what}. {outcome.message}"))
            yield refusals.unjudged(present, stage, "Its limits could not be read.")
        else:
            yield from outcome
    if unread:
        names = listing(f"{stage.api}:{stage.stage}" for stage in unread)
        why = f"Only the {len(read)} stages with most 4XX were checked, and not {names}."
        yield refusals.unjudged(present, unread[0], why, is_minor=True)
