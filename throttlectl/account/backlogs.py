"""Whether functions keep up with their queues, streams and asynchronous events.

    found = account_backlogs(account).get()           # or function_backlogs(account, name).get()
    lag = found.of("order-worker")                    # None if nothing is known to wait
    lag.waiting, lag.oldest_seconds, lag.loses_data_at, lag.is_behind
    found.behind                                      # the names of all that are BEHIND

Neither fact ever fails: what could not be read is in `unread`, or in `refused` if another
account owns it. No policy of ours can grant those, so they must not change an exit code.

`account_backlogs` reads one metric for each queue, one for each function with a stream, and one
for all asynchronous events. Only where something is old does it read more. So 200 calm triggers
cost $0.002, and a long command that asks every `SWEEP_SECONDS` pays $0.12 an hour.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from throttlectl.account import series
from throttlectl.account.backlog import RECENT_SECONDS, lifetime_of, read_backlog
from throttlectl.account.fact import Fact
from throttlectl.account.lag import FunctionLag, Lag, growth_of
from throttlectl.account.model import Account
from throttlectl.account.own_triggers import own_triggers
from throttlectl.account.scan import listed_functions
from throttlectl.account.unread import Unread
from throttlectl.aws import pipes
from throttlectl.aws.errors import Denied
from throttlectl.aws.invokers import LONGEST_EVENT_AGE
from throttlectl.aws.metrics import Metric, Series, lambda_metric, queue_metric
from throttlectl.aws.session import Aws
from throttlectl.aws.triggers import Trigger
from throttlectl.common.errors import Failure, NotFound
from throttlectl.common.parallel import attempt, each, spawn

SWEEP_SECONDS = 60
"""The metrics change once a minute, so asking sooner costs more and tells nothing new."""

# Half of the shortest life that AWS lets an item have.
_WORTH_A_LOOK_SECONDS = 30
# Lambda's own two retries of a failed event take about three minutes.
_EVENTS_WORTH_A_LOOK_SECONDS = 240
_EVENT_AGE = "AsyncEventAge"
_SHORTEST_STREAM_RETENTION = 86400
_WORKERS = 8


@dataclass
class Backlogs:
    lags: list[Lag] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    refused: list[Unread] = field(default_factory=list)
    metrics_read: int = 0
    """At most this many were billed, at `DOLLARS_PER_METRIC` each."""

    def of(self, function: str) -> FunctionLag | None:
        own = [lag for lag in self.lags if lag.function == function]
        return FunctionLag(own) if own else None

    def of_trigger(self, trigger: Trigger) -> Lag | None:
        for lag in self.lags:
            if lag.trigger and (lag.trigger.uuid, lag.function) == (trigger.uuid, trigger.function):
                return lag
        return None

    @property
    def behind(self) -> list[str]:
        """The functions that are behind, the one with the oldest item first."""
        late = [lag for lag in self.lags if lag.is_behind]
        late.sort(key=lambda lag: -(lag.oldest_seconds or 0))
        return list(dict.fromkeys(lag.function for lag in late))

    def note(self, what: str, why: Failure) -> None:
        if not isinstance(why, NotFound):  # Nothing waits in what has been deleted.
            self.unread.append((what, why))


def account_backlogs(account: Account, stopped: Collection[str] = ()) -> Fact[Backlogs]:
    """Every source in the region in which something has waited a while. Calm ones are left out.

    Name the functions that are known to be `stopped`: their streams report no age, and so look
    calm. Asking again with other names reads no metric twice.
    """
    return account.derive("the backlogs", _sweep, frozenset(stopped))


def function_backlogs(account: Account, name: str) -> Fact[Backlogs]:
    """Every source of one function, calm or not."""
    return account.derive(f"the backlogs of {name}", _of_function, name)


def trigger_backlogs(
    account: Account, triggers: Sequence[Trigger], stopped: Collection[str] = ()
) -> Backlogs:
    """Those of these triggers, calm or not. Kafka and brokers are left out: AWS gives no age."""
    found = Backlogs()
    measurable = [trigger for trigger in triggers if trigger.is_queue or trigger.is_stream]
    wanted = {metric for trigger in measurable for metric in _metrics_of(account, trigger)}
    found.metrics_read = len(wanted)
    account.series(wanted, RECENT_SECONDS)  # One call for all, which each trigger then shares.

    def read(trigger: Trigger) -> Lag | None:
        return _trigger_lag(account, trigger, _is_reading(trigger, stopped))

    for trigger, lag in zip(measurable, each(read, measurable, _WORKERS), strict=True):
        if isinstance(lag, Denied | NotFound) and trigger.source_account != account.aws.account:
            found.refused.append((f"the backlog of {trigger.source}", lag))
            if isinstance(lag, Denied) and trigger.is_stream and _is_reading(trigger, stopped):
                found.lags += _hidden_stream_lag(account, trigger)
        elif isinstance(lag, Failure):
            found.note(f"the backlog of {trigger.source}", lag)
        elif lag:
            found.lags.append(lag)
    return found


def _sweep(account: Account, stopped: frozenset[str]) -> Backlogs:
    finding_events = spawn(attempt, _functions_with_events, account)
    listed = own_triggers(account, None)
    ages = {t: metrics[0] for t in listed.triggers if (metrics := _metrics_of(account, t))}
    read = account.series(ages.values(), RECENT_SECONDS).outcome()
    if isinstance(read, Failure):
        found = Backlogs()
        found.note("the backlogs", read)
    else:
        suspects = []
        for trigger, metric in ages.items():
            is_old = _oldest_lately(read[metric], metric) >= _WORTH_A_LOOK_SECONDS
            if is_old or (trigger.is_stream and not _is_reading(trigger, stopped)):
                suspects.append(trigger)
        found = trigger_backlogs(account, suspects, stopped)
    found.metrics_read += len(set(ages.values())) + 1
    if listed.failure:
        found.note("the triggers", listed.failure)
    if listed.pipes_failure and not pipes.is_off_limits(listed.pipes_failure):
        found.note("the pipes", listed.pipes_failure)
    names = finding_events.result()
    if isinstance(names, Failure):
        found.note("the age of asynchronous events", names)
    else:
        _add_events(account, names, found, least_age=_EVENTS_WORTH_A_LOOK_SECONDS)
    return found


def _of_function(account: Account, name: str) -> Backlogs:
    reservation = account.reservation(name)
    account.series([_event_age(name)], RECENT_SECONDS)
    listed = own_triggers(account, name)
    stopped = [name] if reservation.outcome() == 0 else []
    found = trigger_backlogs(account, listed.triggers, stopped)
    if listed.failure:
        found.note("the triggers", listed.failure)
    _add_events(account, [name], found, least_age=0)
    return found


def _is_reading(trigger: Trigger, stopped: Collection[str]) -> bool:
    return trigger.enabled is not False and trigger.function not in stopped


def _metrics_of(account: Account, trigger: Trigger) -> list[Metric]:
    """The age and then, for a queue, the depth. Another account's queue has none here."""
    if trigger.is_queue and trigger.source_account == account.aws.account:
        return [
            queue_metric("ApproximateAgeOfOldestMessage", "Maximum", trigger.source),
            queue_metric("ApproximateNumberOfMessagesVisible", "Maximum", trigger.source),
        ]
    if trigger.is_stream and not trigger.is_pipe:
        return [lambda_metric("IteratorAge", "Maximum", trigger.function)]
    return []


def _trigger_lag(account: Account, trigger: Trigger, is_reading: bool) -> Lag | None:
    backlog = read_backlog(account, trigger, is_reading)
    if backlog is None:
        return None
    oldest, growth = backlog.oldest_seconds, None
    if metrics := _metrics_of(account, trigger):
        read = account.series(metrics, RECENT_SECONDS).get()
        if trigger.is_queue:
            ages, growth = read[metrics[0]], growth_of(read[metrics[1]])
            if is_reading and oldest and ages:
                # The metric is minutes late, and what it describes may have been read since.
                oldest = ages[max(ages)]
        elif is_reading:
            # A stream that has gone quiet reports nothing, and its last age does not grow.
            oldest = _newest_age(read[metrics[0]], account.now)
            growth = growth_of(_in_seconds(read[metrics[0]]))
    if trigger.is_stream and trigger.enabled is False and trigger.modified_at:
        # The function's other streams may be reporting an age that is not this one's.
        oldest = max(oldest or 0, account.now - trigger.modified_at)
    return Lag(
        function=trigger.function,
        trigger=backlog.trigger,
        now=account.now,
        lifetime=backlog.lifetime,
        waiting=backlog.waiting,
        oldest_seconds=oldest,
        growth=growth,
        is_reading=is_reading,
        retention=backlog.retention,
    )


def _hidden_stream_lag(account: Account, trigger: Trigger) -> list[Lag]:
    """Lambda reports the age in this account, even where the stream's owner hides its retention."""
    metric = lambda_metric("IteratorAge", "Maximum", trigger.function)
    ages = account.series([metric], RECENT_SECONDS).or_else({}).get(metric, {})
    oldest = _newest_age(ages, account.now)
    if oldest is None or trigger.is_pipe:
        return []
    # A record that is being read has lasted this long, whatever the retention is.
    retention = max(_SHORTEST_STREAM_RETENTION, round(oldest))
    lag = Lag(
        function=trigger.function,
        trigger=trigger,
        now=account.now,
        lifetime=lifetime_of(trigger, retention),
        waiting=None,
        oldest_seconds=oldest,
        growth=growth_of(_in_seconds(ages)),
        is_lifetime_known=False,
    )
    return [lag]


def _functions_with_events(account: Account) -> list[str]:
    """Nobody's, if the account's own series shows that no event is old."""
    of_account = _event_age(None)
    ages = account.series([of_account], RECENT_SECONDS).get()[of_account]
    oldest = _newest_age(ages, account.now)
    if oldest is not None and oldest < _EVENTS_WORTH_A_LOOK_SECONDS:
        return []
    return account.ask("the list of metrics", _list_event_receivers).get()


def _list_event_receivers(aws: Aws) -> list[str]:
    return sorted(set(listed_functions(aws, _EVENT_AGE)))


def _add_events(account: Account, names: Sequence[str], found: Backlogs, least_age: float) -> None:
    found.metrics_read += len(names)
    read = account.series(map(_event_age, names), RECENT_SECONDS).outcome()
    if isinstance(read, Failure):
        found.note("the age of asynchronous events", read)
        return
    late = {}
    for name in names:
        age = _newest_age(read[_event_age(name)], account.now)
        if age is not None and age >= least_age:
            late[name] = age
    lifetimes = each(lambda name: _event_lifetime(account, name, late[name]), late, _WORKERS)
    for (name, age), lifetime in zip(late.items(), lifetimes, strict=True):
        if isinstance(lifetime, Failure):
            found.note(f"how long the events of {name} last", lifetime)
            if isinstance(lifetime, NotFound):
                continue
            lifetime = LONGEST_EVENT_AGE
        growth = growth_of(_in_seconds(read[_event_age(name)]))
        found.lags.append(Lag(name, None, account.now, lifetime, None, age, growth))


def _event_lifetime(account: Account, name: str, age: float) -> int:
    """The age covers every qualifier, so take the shortest life that an event so old can have."""
    lives = [each.max_age_seconds for each in account.async_settings(name).get().values()]
    return min((life for life in lives if life >= age), default=LONGEST_EVENT_AGE)


def _event_age(name: str | None) -> Metric:
    return lambda_metric(_EVENT_AGE, "Maximum", name)


def _oldest_lately(points: Series, metric: Metric) -> float:
    ages = _in_seconds(points) if metric.namespace == "AWS/Lambda" else points
    return series.peak(ages) or 0


def _newest_age(milliseconds: Series, now: float) -> float | None:
    """In seconds. None if Lambda has reported none in the last few minutes."""
    if not milliseconds or max(milliseconds) < series.now_start(now):
        return None
    return milliseconds[max(milliseconds)] / 1000


def _in_seconds(milliseconds: Series) -> Series:
    return {at: value / 1000 for at, value in milliseconds.items()}
