"""One of our alarms, whole."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from throttlectl.aws import alarm_writes
from throttlectl.aws.alarms import PAGE_SIZE, Definition, list_alarms
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import Step
from throttlectl.changes.setting import Mode, Setting
from throttlectl.common.text import listing, span

# What we write. AWS may describe more, filled with defaults that are no change of anyone's.
_COMPARED = frozenset(
    {
        *("AlarmDescription", "ActionsEnabled", "AlarmActions", "OKActions", "TreatMissingData"),
        *("Threshold", "ComparisonOperator", "EvaluationPeriods", "DatapointsToAlarm", "Period"),
        *("Namespace", "MetricName", "Statistic", "Dimensions", "Name", "Value"),
        *("Metrics", "Id", "Expression", "MetricStat", "Metric", "Stat"),
    }
)


@dataclass(frozen=True)
class AlarmSetting(Setting[Definition | None]):
    name: str

    kind = "alarms.definition"
    value_type = Definition | None
    undo_mode = Mode.OPTIONAL

    @property
    def resource(self) -> str:
        return "alarms"

    @property
    def label(self) -> str:
        return self.name

    @property
    def batch(self) -> Hashable:
        return self.kind

    def read(self, aws: Aws) -> Definition | None:
        return self.read_batch(aws, [self])[0]

    @classmethod
    def read_batch(cls, aws: Aws, settings: Sequence[Self]) -> list[Definition | None]:
        names = [setting.name for setting in settings]
        found = {
            alarm.name: alarm.definition
            for start in range(0, len(names), PAGE_SIZE)
            for alarm in list_alarms(aws, names=names[start : start + PAGE_SIZE])
        }
        return [found.get(name) for name in names]

    def write(self, aws: Aws, step: Step) -> None:
        if step.after is None:
            alarm_writes.delete_alarm(aws, self.name)
        else:
            alarm_writes.put_alarm(aws, step.after)

    def same(self, one: Definition | None, other: Definition | None) -> bool:
        return _essence(one) == _essence(other)

    def accepts(self, value: Definition | None) -> bool:
        """Alarms are always kept, so a shared record of one is forged. Its actions could stop an
        instance or call a function."""
        return False

    def show(self, value: Definition | None) -> str:
        if value is None:
            return "none"
        topics = listing(arn.rpartition(":")[2] for arn in value.get("AlarmActions", ()))
        return f"at {self._in_units(value.get('Threshold', 0))}, to {topics or 'nobody'}"

    def _in_units(self, threshold: float) -> str:
        kind = self.name.removeprefix(alarm_writes.PREFIX)
        if kind.startswith("queue-age-"):
            return span(threshold)
        if kind.startswith("stream-age-"):
            return span(threshold / 1000)
        unit = "%" if kind.startswith(("4xx-", "throttled-share-")) else ""
        return f"{threshold:,.10g}{unit}"


def _essence(value: Any) -> Hashable:
    """Without regard to order, which AWS does not keep."""
    if isinstance(value, dict):
        return frozenset((k, _essence(v)) for k, v in value.items() if k in _COMPARED and v != [])
    return frozenset(map(_essence, value)) if isinstance(value, list) else value
