"""The alarm that a pager's message is about. No other part of the message is used, or shown."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from throttlectl.common.errors import UsageError
from throttlectl.common.text import listing

MOST_BYTES = 1 << 20
_DEEPEST = 12
# SNS, SQS, EventBridge, an alarm's Lambda action and DescribeAlarms each wrap an alarm differently.
_WRAPPERS = (
    *("Records", "Messages", "Sns", "Message", "body", "Body", "detail", "alarmData"),
    *("MetricAlarms", "CompositeAlarms"),
)
_ARN = re.compile(r"arn:[a-z-]+:cloudwatch:([a-z0-9-]+):(\d{12}):alarm:(.+)")
_SUBJECT_LINE = re.compile(r'(?:ALARM|OK|INSUFFICIENT_DATA): "(.+)" in (.+)')


@dataclass(frozen=True)
class PagedAlarm:
    name: str
    region: str | None = None
    """As the page has it: "eu-west-1" or "EU (Ireland)". None if it does not say."""
    account: str | None = None


def parse_alarm(text: str) -> PagedAlarm:
    """From its ARN, the subject line of its email, or the name itself."""
    if arn := _ARN.fullmatch(text):
        return PagedAlarm(arn[3], region=arn[1], account=arn[2])
    if subject := _SUBJECT_LINE.fullmatch(text):
        return PagedAlarm(subject[1], region=subject[2])
    return PagedAlarm(text)


def alarm_in_message(message: str | bytes) -> PagedAlarm:
    if len(message) > MOST_BYTES:
        raise UsageError("The message is over 1 MB. Give the alarm's name instead.")
    if not message.strip():
        raise UsageError("Standard input is empty. Pipe in an alarm's JSON, or give its name.")
    try:
        document = json.loads(message, strict=False)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"The message is not JSON: {error}. Paste all of it, or give the alarm's name."
        ) from None
    alarms = list(dict.fromkeys(_alarms_in(document, _DEEPEST, {})))
    if not alarms:
        raise UsageError("That JSON names no CloudWatch alarm. Give the alarm's name instead.")
    if len(alarms) > 1:
        names = listing((alarm.name for alarm in alarms), most=10)
        raise UsageError(f"That JSON holds several alarms: {names}. Give one's name.")
    return alarms[0]


def _alarms_in(value: object, depth: int, around: Mapping[str, object]) -> Iterator[PagedAlarm]:
    """`around` is the object that holds `value`. EventBridge gives the alarm's place there."""
    if depth == 0:
        return
    if isinstance(value, str):
        try:
            inner = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            return
        yield from _alarms_in(inner, depth - 1, around)
    elif isinstance(value, list):
        for item in value:
            yield from _alarms_in(item, depth - 1, around)
    elif isinstance(value, dict):
        resources = value.get("resources")
        arns = [value.get("AlarmArn"), value.get("alarmArn")]
        arns += resources if isinstance(resources, list) else []
        name = value.get("AlarmName") or value.get("alarmName")
        if found := [arn for arn in arns if isinstance(arn, str) and _ARN.fullmatch(arn)]:
            yield from map(parse_alarm, found)
        elif isinstance(name, str):
            region = value.get("Region") or around.get("region")
            account = value.get("AWSAccountId") or around.get("account") or around.get("accountId")
            yield PagedAlarm(name, _text(region), _text(account))
        else:
            wrapped = [value[key] for key in _WRAPPERS if key in value]
            yield from _alarms_in(wrapped, depth - 1, value)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
