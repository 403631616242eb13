"""Change sets for a function's reserved and provisioned concurrency, short of a kill."""

from throttlectl.account.fact import Fact
from throttlectl.account.function_names import FunctionName, explaining_absence
from throttlectl.account.model import LOOKUP_SECONDS, Account
from throttlectl.account.series import NOW_MINUTES, peak
from throttlectl.aws.errors import Missing
from throttlectl.aws.functions import Pool
from throttlectl.aws.metrics import Metric, Series, lambda_metric
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.log import ChangeLog
from throttlectl.common.errors import Failure, NotFound, Refused, UsageError
from throttlectl.limits.brakes.guard import guard_steps
from throttlectl.limits.functions.reservations import confirmed_reservation
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.triggers.following import follow_cap

_CLAIMED = lambda_metric("ClaimedAccountConcurrency", "Maximum")


def plan_reservation(
    change_log: ChangeLog, function: FunctionName, cap: int | None, waivers: frozenset[str]
) -> ChangeSet:
    """`cap` is at least 1, or None for no reservation."""
    aws, name = change_log.aws, function.name
    account = Account(aws)
    account.triggers()
    if cap is None:
        change_set = ChangeSet("concurrency unset", name, waivers=waivers)
    else:
        change_set = ChangeSet("concurrency set", f"{name} {cap}", waivers=waivers)
        account.provisioned(name)
        account.pool()
        account.pipes()
        _ask_for_use(account, name)
    with explaining_absence(aws, name):
        reserved = confirmed_reservation(account, name, LOOKUP_SECONDS)
    if function.qualifier:
        change_set.warn(f"A reservation covers all of {name}, not only {function}.")
    if reserved == 0:
        change_set.warn(
            f"{name} is stopped, and this starts it without resuming any paused trigger. "
            "If it was killed, this brings back everything:",
            aws.command("restore", name),
        )
    if cap is not None:
        _check_that_a_cap_applies(account, name, cap, change_set)
    setting = Reservation(name)
    step = change_set.add(setting, reserved, cap)
    if step and cap is None:
        change_set.note(f"{name} will draw on the account's unreserved pool, with no cap.")
    follow_cap(account, change_log, name, reserved, cap, change_set)
    change_set.put_in_order()
    if reserved != 0:
        guard_steps(account, change_set, name)
    pool = account.pool().outcome_within(LOOKUP_SECONDS) if cap else None
    if step and isinstance(pool, Pool) and setting.predict_refusal(aws, step, pool, change_set):
        # Try it before the triggers are touched.
        change_set.steps.remove(step)
        change_set.steps.insert(0, step)
    elif step and cap and isinstance(pool, Pool):
        _warn_of_full_pool(account, step, pool, change_set)
    return change_set


def plan_provisioned(account: Account, function: FunctionName, amount: int) -> ChangeSet:
    aws, name, qualifier = account.aws, function.name, function.qualifier
    if qualifier is None or qualifier == "$LATEST":
        raise UsageError(
            f"Provisioned concurrency needs an alias or a version: write {name}:ALIAS."
        )
    setting = Provisioned(name, qualifier)
    reservation, provisioned = account.reservation(name), account.provisioned(name)
    try:
        before = setting.read(aws)
    except Missing:
        with explaining_absence(aws, name):
            reservation.get()
        raise NotFound(f"{name} has no alias or version {qualifier}.") from None
    change_set = ChangeSet("concurrency provision", f"{function} {amount}")
    if step := change_set.add(setting, before, amount or None):
        setting.explain(step, change_set)
    reserved, existing = reservation.outcome(), provisioned.outcome()
    if isinstance(existing, Failure):
        if amount and not step:
            change_set.problems.append(Failure(f"Whether it was allocated is unknown. {existing}"))
        return change_set
    if amount and (own := existing.get(qualifier)) and own.has_failed:
        change_set.warn(f"The last allocation failed: {own.reason or 'AWS gave no reason'}")
        if not step:
            # The same value is written again, which makes AWS try again.
            change_set.steps.append(Step(setting, amount, amount, reversible=False))
    if amount and isinstance(reserved, int):
        total = amount + sum(each.requested for key, each in existing.items() if key != qualifier)
        if total > reserved:
            raise Failure(
                f"That makes {total} provisioned, above {name}'s reservation of "
                f"{reserved}. Raise the reservation first:",
                Reservation(name).command(aws, total + 1),
            )
        if total == reserved:
            change_set.warn(_latest_is_starved(name))
    return change_set


def _check_that_a_cap_applies(account: Account, name: str, cap: int, change_set: ChangeSet) -> None:
    described = account.function(name).outcome_within(LOOKUP_SECONDS)
    if not isinstance(described, Failure) and described[0].managed_instances:
        raise Refused(
            f"{name} is on Managed Instances, which a reservation does not govern. "
            "Use `aws lambda put-function-scaling-config`."
        )
    provisioned = account.provisioned(name).outcome_within(LOOKUP_SECONDS)
    if isinstance(provisioned, Failure):
        return
    amounts = {qualifier: each.requested for qualifier, each in provisioned.items()}
    if (total := sum(amounts.values())) == cap:
        change_set.warn(_latest_is_starved(name))
    elif total > cap:
        largest = max(amounts, key=amounts.__getitem__)
        lowered = max(0, amounts[largest] - (total - cap) - 1)
        raise Failure(
            f"{name} has {total} provisioned, and AWS allows no reservation below that. "
            "Lower it first:",
            Provisioned(name, largest).command(account.aws, lowered),
        )


def _ask_for_use(account: Account, name: str) -> Fact[dict[Metric, Series]]:
    return account.series((_CLAIMED, _running(name)), 60 * NOW_MINUTES)


def _running(name: str) -> Metric:
    return lambda_metric("ConcurrentExecutions", "Maximum", name)


def _warn_of_full_pool(account: Account, step: Step, pool: Pool, change_set: ChangeSet) -> None:
    """AWS grants a reservation from what is unreserved, even while other functions run there."""
    name = step.lane
    if step.before is not None and step.after <= step.before:
        return
    use = _ask_for_use(account, name).outcome_within(LOOKUP_SECONDS)
    if isinstance(use, Failure) or not use[_CLAIMED]:
        return
    # A function with no reservation takes along the part of the pool that it is running in.
    has = (peak(use[_running(name)]) or 0) if step.before is None else step.before
    idle = max(0, pool.limit - max(use[_CLAIMED].values()))
    if step.after - has > idle:
        change_set.warn(
            f"This takes {step.after - has:,.0f} more from the pool, and only {idle:,.0f} of that "
            "is idle. Functions with no cap will be throttled more. See who is using it:",
            account.aws.command("status"),
        )


def _latest_is_starved(name: str) -> str:
    return (
        f"All of {name}'s reservation will be provisioned, so every call to $LATEST is throttled."
    )
