"""The `audit` section of throttlectl.yaml."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from throttlectl.common.config import Section, read_section
from throttlectl.common.errors import UsageError
from throttlectl.common.text import did_you_mean, listing, parse_span
from throttlectl.common.yaml_file import shown
from throttlectl.findings.registry import AUDITED
from throttlectl.limits.alarms.needs import Tuning
from throttlectl.limits.alarms.topics import check_topic_name

_DAY = 86400
METRIC_SECONDS = 14 * _DAY
"""How far back CloudWatch both lists metrics and keeps their minutes."""


def _percent(value: object) -> float:
    """A bare 0.7 could be 70% or 0.7%, so it is refused."""
    found = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]+)?) ?(%?)", str(value).strip())
    if not found or float(found[1]) > 100 or (0 < float(found[1]) <= 1 and not found[2]):
        raise ValueError(f"write a percentage up to 100, such as 70%, not {shown(value)}")
    return float(found[1])


def _seconds(value: object) -> int:
    try:
        return parse_span(str(value))
    except UsageError:
        raise ValueError(f"write a length of time such as 12h or 2d, not {shown(value)}") from None


def _within_reach(seconds: int) -> int:
    if not 300 <= seconds <= METRIC_SECONDS:
        raise ValueError("it must be from 5m to 14d")
    return seconds // 60 * 60


def _day(value: object) -> date:
    try:
        return date.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"write a date as YYYY-MM-DD, not {shown(value)}") from None


def _rule(name: str) -> str:
    if name not in AUDITED:
        hint = did_you_mean(name, AUDITED) or f" The rules are {listing(AUDITED, 30)}"
        raise ValueError(f"there is no rule {shown(name)}.{hint}")
    return name


def check_region(name: str) -> str:
    if not re.fullmatch(r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", name):
        raise ValueError(f"{shown(name)} is not a region, such as us-east-1")
    return name


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text.strip()


_Percent = Annotated[float, BeforeValidator(_percent)]
_Seconds = Annotated[int, BeforeValidator(_seconds)]
_Text = Annotated[str, Field(max_length=500), AfterValidator(_filled)]
_Count = Annotated[int, Field(ge=1, le=10**9)]


class Thresholds(Section):
    look_back: Annotated[_Seconds, AfterValidator(_within_reach)] = _DAY
    pool_warning: Annotated[_Percent, Field(gt=0)] = 70
    pool_critical: _Percent = 90
    pool_left: _Percent = 10
    near_cap: Annotated[_Percent, Field(gt=0)] = 80
    throttles: _Count = 1
    dropped_events: _Count = 1
    stream_paused: _Percent = 50
    change_age: _Seconds = _DAY
    quota_used: _Percent = 50
    idle_peak: _Percent = 25

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.pool_warning > self.pool_critical:
            raise ValueError(
                f"pool_warning ({self.pool_warning:g}%) is above pool_critical "
                f"({self.pool_critical:g}%). Change one"
            )
        return self


class Waiver(Section):
    rule: Annotated[_Text, AfterValidator(_rule)]
    resource: _Text
    reason: _Text
    until: Annotated[date, BeforeValidator(_day)]
    region: Annotated[_Text, AfterValidator(check_region)] | None = None


class _Alarms(Section):
    topic: Annotated[str, AfterValidator(check_topic_name)] | None = None
    client_errors: Annotated[_Percent, Field(gt=0)] = 10
    refusals: _Count = 100


class AuditSection(Section):
    thresholds: Annotated[Thresholds, BeforeValidator(lambda keys: keys or {})] = Thresholds()
    waivers: Annotated[tuple[Waiver, ...], BeforeValidator(lambda items: items or ())] = ()
    alarms: Annotated[_Alarms, BeforeValidator(lambda keys: keys or {})] = _Alarms()
    playbooks: _Text | None = None
    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """What --config named, for a suggested command that needs the same settings."""
        return self._file

    @property
    def tuning(self) -> Tuning:
        alarms = self.alarms
        return Tuning(
            self.thresholds.pool_warning, alarms.client_errors, alarms.refusals, self.playbooks
        )


def read_audit_section(config: Path | None) -> AuditSection:
    if config and (str(config) == "-" or config.is_fifo()):
        # The tenants section is read separately, and would find the pipe empty.
        raise UsageError("--config cannot be a pipe here. Save the settings in a file.")
    section = read_section(config, "audit", AuditSection)
    section._file = config and config.absolute()
    return section
