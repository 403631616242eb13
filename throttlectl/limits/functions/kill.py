"""Plan a kill: pause the triggers, then reserve 0.

A few functions are all planned first, so that the preview shows every step. Many are only named
in the preview, and then each is planned and stopped in turn, the busiest first.
"""

from collections.abc import Sequence
from functools import partial

from throttlectl.account.function_names import FunctionName, no_such_function
from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.aws.errors import Missing
from throttlectl.aws.metrics import lambda_metric
from throttlectl.changes.change_set import ChangeSet, FollowUp
from throttlectl.common.errors import Failure
from throttlectl.common.parallel import each
from throttlectl.common.text import count, listing
from throttlectl.limits.functions.stopping import FEW_FUNCTIONS, StopPlanner

_BUSY_LATELY_SECONDS = 600


def plan_kill(
    account: Account,
    named: Sequence[FunctionName],
    names: Sequence[str],
    waivers: frozenset[str],
    in_a_hurry: bool,
) -> ChangeSet:
    """`names` includes `named`. Raises, before anything is written, unless those all exist."""
    change_set = ChangeSet(
        "kill", listing(names), waivers=waivers, stop=True, urgent=True, held_state="running"
    )
    planner = StopPlanner(account, names, waivers, in_a_hurry)
    is_streamed = in_a_hurry and len(names) > FEW_FUNCTIONS
    in_order = _busiest_first(account, names) if is_streamed else names

    reservations = each(planner.reservation, [function.name for function in named])
    found = zip(named, reservations, strict=True)
    if missing := [function.name for function, read in found if isinstance(read, Missing)]:
        raise no_such_function(account.aws, missing)
    for function in named:
        if function.qualifier:
            change_set.warn(
                f"A reservation covers every version and alias, so this stops all of "
                f"{function.name}, not only {function}."
            )

    if is_streamed:
        unreached = "left running, because the kill was interrupted. Run it again."
        change_set.unplanned = [
            FollowUp(name, partial(planner.plan, name), if_unfinished=unreached)
            for name in in_order
        ]
        change_set.question = f"Stop {count(len(names), 'function')}?"
        change_set.note(
            f"Each of these {len(names):,} functions is checked, has its triggers paused and is "
            f"reserved at 0, the busiest first: {listing(in_order, most=20)}."
        )
        change_set.note("Any that would lose data is left for a separate question at the end.")
    else:
        for part in each(planner.plan, names):
            if isinstance(part, Failure):
                change_set.problems.append(part)
            else:
                change_set.extend(part)
    change_set.afterwards(
        "The next Terraform apply may revive what you stopped. A CloudFormation, SAM, CDK or "
        "Serverless deploy usually does not."
    )
    return change_set


def _busiest_first(account: Account, names: Sequence[str]) -> list[str]:
    """By recent concurrency. If CloudWatch is slow to say, the order stays as it is."""
    metrics = {name: lambda_metric("ConcurrentExecutions", "Maximum", name) for name in names}
    reading = account.series(tuple(metrics.values()), _BUSY_LATELY_SECONDS, _BUSY_LATELY_SECONDS)
    series = reading.outcome_within(LOOKUP_SECONDS)
    if isinstance(series, Failure):
        return list(names)
    return sorted(names, key=lambda name: -max(series[metrics[name]].values(), default=0))
