"""The export's format. Every key is required, so that a file cut short is noticed."""

import json
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, Field

from throttlectl.aws.apis import Throttle
from throttlectl.aws.usage_plans import MOST_REQUESTS, Quota
from throttlectl.common.yaml_file import Section, YamlFile
from throttlectl.drift.differences import Unknown

VERSION_KEY, VERSION = "throttlectl_export", 1
_HEADER = (
    "# The limits in force. Compare with: throttlectl diff FILE\n"
    "# null is not set, and unknown could not be read.\n"
)

Count = Annotated[int, Field(ge=0, le=MOST_REQUESTS)]


class ThrottleRecord(Section):
    rate: Annotated[float, Field(ge=-1, le=MOST_REQUESTS)]
    burst: Annotated[int, Field(ge=-1, le=MOST_REQUESTS)]

    @property
    def value(self) -> Throttle:
        return Throttle(self.rate, self.burst)


class QuotaRecord(Section):
    limit: Count
    period: Literal["day", "week", "month", "DAY", "WEEK", "MONTH"]
    offset: Count = 0

    @property
    def value(self) -> Quota:
        return Quota(self.limit, self.period.upper(), self.offset)


class FunctionRecord(Section):
    reserved: Count | Unknown | None


class TriggerRecord(Section):
    enabled: bool | Unknown
    max_concurrency: Annotated[int, Field(ge=2, le=1000)] | None


class StageRecord(Section):
    throttle: ThrottleRecord | None
    methods: dict[str, ThrottleRecord | None]


class PlanRecord(Section):
    throttle: ThrottleRecord | None
    quota: QuotaRecord | None
    stages: dict[str, dict[str, ThrottleRecord | None]] | Unknown
    """By API:STAGE, and then by method."""


def _twelve_digits(account: str) -> str:
    if not (len(account) == 12 and account.isdecimal()):
        raise ValueError("an account id has 12 digits")
    return account


class Export(Section):
    throttlectl_export: int
    account: Annotated[str, AfterValidator(_twelve_digits)]
    region: str
    pool: Count | Unknown
    account_throttle: ThrottleRecord | Unknown
    functions: dict[str, FunctionRecord] | Unknown
    triggers: dict[str, dict[str, TriggerRecord]] | Unknown
    """By function, with any alias, and then by source."""
    apis: dict[str, dict[str, StageRecord] | Unknown] | Unknown
    plans: dict[str, PlanRecord] | Unknown


def read_export(file: YamlFile) -> Export:
    if str(file.data[VERSION_KEY]) != str(VERSION):
        raise file.mistake(
            [VERSION_KEY], f"this release reads format {VERSION} only. Upgrade, or export again."
        )
    return file.validate(Export)


def export_document(export: Export) -> dict[str, Any]:
    """With whole rates as whole numbers."""

    def tidy(text: str) -> float:
        return int(float(text)) if float(text).is_integer() else float(text)

    document: dict[str, Any] = json.loads(export.model_dump_json(), parse_float=tidy)
    return document


def export_yaml(document: dict[str, Any]) -> str:
    # One invisible character in a name, and all names are escaped.
    is_plain_text = json.dumps(document, ensure_ascii=False).isprintable()
    body = yaml.safe_dump(
        document, sort_keys=False, default_flow_style=None, width=1000, allow_unicode=is_plain_text
    )
    return _HEADER + body.removesuffix("\n")
