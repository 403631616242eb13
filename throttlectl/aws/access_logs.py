"""A stage's access log, read by the stage's own format.

A line may hold a key's value, a token or a person's name. Only the fields of `Request` leave.
"""

import ipaddress
import re
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, cast

from throttlectl.aws.apis import Kind, Stage
from throttlectl.aws.operations import declare
from throttlectl.aws.pacing import Rate
from throttlectl.aws.session import Aws

if TYPE_CHECKING:
    from mypy_boto3_logs import CloudWatchLogsClient

declare(
    "logs",
    "FilterLogEvents",
    on=("arn:{partition}:logs:{region}:{account}:log-group:*",),
    rates=(Rate("FilterLogEvents", 5, 5),),
)

MOST_LINES = 5000
_MOST_PAGES = 8
_MOST_SECONDS = 8.0
# A gateway response may have been given another status, but it keeps its type.
_MAY_BE_REFUSED = "%429|THROTTLED|QUOTA_EXCEEDED|WAF_FILTERED|WAF_BLOCK|Rate.Exceeded%"

_VARIABLE = re.compile(r"\$\{context\.([\w.]+)\}|\$context\.(\w+(?:\.\w+)*)")
_STATUS, _NUMBER, _WORD = r"\d{3}|-|", r"\d+|-|", r"[\w$-]*?"
# For each $context variable: the field that it fills, if any, and a pattern for its values.
_KNOWN: dict[str, tuple[str | None, str]] = {
    "status": ("status", _STATUS),
    "httpMethod": ("verb", r"[A-Z]+|-|"),
    "resourcePath": ("path", r"\S*?"),
    "routeKey": ("route", r"[A-Z]+ /\S*?|\S*?"),
    "error.responseType": ("type", r"[A-Z0-9_]+|-|"),
    "error.message": ("message", r".*?"),
    "error.messageString": ("message", r".*?"),
    "identity.apiKeyId": ("key", _WORD),
    "identity.sourceIp": ("address", r"[\w:.-]*?"),
    "wafResponseCode": ("waf", _WORD),
    "integration.error": ("lambda_error", r".*?"),
    "integrationErrorMessage": ("lambda_error", r".*?"),
    "integration.integrationStatus": ("lambda_status", _STATUS),
    "integrationStatus": ("lambda_status", _STATUS),
    "integration.status": ("backend", _STATUS),
    "integration.latency": ("backend", _NUMBER),
    "integrationLatency": ("backend", _NUMBER),
    "apiId": ("api", _WORD),
    "stage": ("stage", _WORD),
    "requestTime": (None, r"\S*?(?: [+-]\d{4})?"),
}


class Refusal(StrEnum):
    THROTTLED = "throttled"
    QUOTA = "quota"
    LAMBDA = "lambda"
    """Lambda throttled the function. The client got a 5xx."""
    HANDLER = "handler"
    """The backend itself answered 429."""
    WAF = "waf"
    """A web ACL blocked it, with a 403 or whatever status its rule chose."""
    UNTYPED = "untyped"
    """A 429, logged in a format that does not say who refused the request."""


@dataclass(frozen=True)
class Request:
    method: str | None
    """The method as logged. It is untrusted: match it to the stage's methods, never show it."""
    key_id: str | None
    refusal: Refusal | None
    address: str | None = None


@dataclass(frozen=True)
class Lines:
    requests: list[Request]
    unreadable: int
    """Lines that do not fit the format."""
    seconds: float
    """How many of the seconds asked for these lines cover."""
    is_whole: bool


class LogFormat:
    """A stage's log format, compiled into a pattern that reads the lines it produced."""

    def __init__(self, stage: Stage, text: str) -> None:
        self._stage = stage
        self.fields: set[str] = set()
        self._pattern = self._compile(text.strip())

    @property
    def names_methods(self) -> bool:
        needed = {"verb", "path"} if self._stage.api.kind is Kind.REST else {"route"}
        return needed <= self.fields

    @property
    def names_keys(self) -> bool:
        return "key" in self.fields

    @property
    def names_addresses(self) -> bool:
        return "address" in self.fields

    @property
    def names_types(self) -> bool:
        """Whether WAF's blocks can be told from other refusals."""
        return bool({"type", "waf"} & self.fields)

    @property
    def lacks(self) -> list[str]:
        """The variables that would have to be added to the format for a full diagnosis."""
        is_rest = self._stage.api.kind is Kind.REST
        method = "httpMethod with $context.resourcePath" if is_rest else "routeKey"
        has = {
            "error.responseType": "type" in self.fields,
            method: self.names_methods,
            "identity.apiKeyId": self.names_keys or not is_rest,
        }
        return [f"$context.{variable}" for variable, is_there in has.items() if not is_there]

    def read(self, line: str) -> dict[str, str] | None:
        """The fields that have a value; None if the line does not fit."""
        match = self._pattern.fullmatch(line.strip())
        if not match:
            return None
        return {name: value for name, value in match.groupdict().items() if value not in ("", "-")}

    def is_ours(self, values: dict[str, str]) -> bool:
        """Whether the line comes from this stage. Several stages may share a log group."""
        api, stage = self._stage.api.id, self._stage.name
        return (values.get("api", api), values.get("stage", stage)) == (api, stage)

    def request(self, values: dict[str, str]) -> Request:
        method = f"{values['verb']} {values['path']}" if {"verb", "path"} <= values.keys() else None
        key = values.get("key", "")
        key_id = key if re.fullmatch(r"[a-z0-9]{10}", key) else None
        return Request(
            values.get("route") or method,
            key_id,
            self._refusal(values),
            _address(values.get("address", "")),
        )

    def _refusal(self, values: dict[str, str]) -> Refusal | None:
        type_, status = values.get("type"), values.get("status", "")
        if type_ == "THROTTLED":
            return Refusal.THROTTLED
        if type_ == "QUOTA_EXCEEDED":
            return Refusal.QUOTA
        if type_ == "WAF_FILTERED" or values.get("waf") == "WAF_BLOCK":
            return Refusal.WAF
        is_rate_exceeded = "Rate Exceeded" in values.get("lambda_error", "")
        if status.startswith("5") and (is_rate_exceeded or values.get("lambda_status") == "429"):
            return Refusal.LAMBDA
        if status != "429":
            return None
        message, is_rest = values.get("message", ""), self._stage.api.kind is Kind.REST
        if "Limit Exceeded" in message:
            return Refusal.QUOTA
        if "Too Many Requests" in message:
            return Refusal.THROTTLED
        backend_fields = {"backend", "lambda_status"}
        if backend_fields & values.keys():
            return Refusal.HANDLER
        # A REST API describes each of its own refusals, so a 429 with no type is the backend's.
        logs_errors = {"type", "message"} & self.fields
        if is_rest and logs_errors and not type_:
            return Refusal.HANDLER
        # The backend was not reached, and an HTTP API has no quotas: only a throttle is left.
        if self._stage.api.kind is Kind.HTTP and backend_fields & self.fields:
            return Refusal.THROTTLED
        return Refusal.UNTYPED

    def _compile(self, text: str) -> re.Pattern[str]:
        """Turn the format into a pattern, and note in `fields` what the format logs.

        Each variable that holds free text starts a new atomic group. A group that has matched is
        never tried again, so no line can make the pattern backtrack for long.
        """
        pattern, end = "(?>", 0
        for variable in _VARIABLE.finditer(text):
            field, values = _KNOWN.get(variable[1] or variable[2], (None, ".*?"))
            pattern += re.escape(text[end : variable.start()])
            if values == ".*?":
                pattern += ")(?>"
            if field and field not in self.fields:
                pattern += f"(?P<{field}>{values})"
                self.fields.add(field)
            else:
                pattern += f"(?:{values})"
            end = variable.end()
        return re.compile(rf"{pattern}{re.escape(text[end:])}\Z)", re.DOTALL)


def _address(logged: str) -> str | None:
    """Only what is an address is kept, since it may be shown, and put in a command."""
    try:
        return str(ipaddress.ip_address(logged))
    except ValueError:
        return None


def read_lines(
    aws: Aws, group: str, format_: LogFormat, start: float, end: float, only_refused: bool
) -> Lines:
    """Oldest first, until the lines, pages or seconds allowed run out."""
    client = cast("CloudWatchLogsClient", aws.client("logs"))
    query: dict[str, Any] = {"startTime": int(start * 1000), "endTime": int(end * 1000) - 1}
    if only_refused:
        query["filterPattern"] = _MAY_BE_REFUSED
    deadline = time.monotonic() + _MOST_SECONDS
    requests: list[Request] = []
    lines, unreadable, reached = 0, 0, start
    for _ in range(_MOST_PAGES):
        page = client.filter_log_events(logGroupName=group, limit=MOST_LINES - lines, **query)
        for event in page.get("events", ()):
            lines, reached = lines + 1, max(reached, event["timestamp"] / 1000)
            if (values := format_.read(event["message"])) is None:
                unreadable += 1
            elif format_.is_ours(values):
                requests.append(format_.request(values))
        if not (token := page.get("nextToken")):
            return Lines(requests, unreadable, end - start, is_whole=True)
        if lines >= MOST_LINES or time.monotonic() > deadline:
            break
        query["nextToken"] = token
    return Lines(requests, unreadable, reached - start, is_whole=False)
