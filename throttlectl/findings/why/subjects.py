"""From whatever a pager shows to the function or the stage that it is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from throttlectl.account.function_names import parse_function
from throttlectl.account.model import Account
from throttlectl.aws.alarms import Alarm, list_alarms
from throttlectl.aws.apis import Api, Kind
from throttlectl.aws.metrics import Metric
from throttlectl.aws.region_names import region_named
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, NotFound, Refused, UsageError
from throttlectl.common.parallel import attempt, spawn
from throttlectl.common.text import did_you_mean
from throttlectl.findings.finding import Remedy
from throttlectl.findings.why.alarm_message import PagedAlarm, parse_alarm
from throttlectl.limits.stages.names import find_api, find_stage, stage_in_arn

_INVOKE_URL = re.compile(
    r"(?:(?:https?|wss)://)?(?P<api>[a-z0-9]{10})(?:-vpce-\w+)?\.execute-api\."
    r"(?P<region>[a-z0-9-]+)\.amazonaws\.com(?:\.cn)?(?::443)?(?:/(?P<stage>[^/?#]*))?(?:[/?#].*)?"
)
_IN_RULE = re.compile(r'\b(?:ALARM|OK|INSUFFICIENT_DATA)\(\s*"?(.+?)"?\s*\)')
_SOURCES = {"AWS/SQS": ("sqs", "QueueName"), "AWS/Kinesis": ("kinesis", "StreamName")}
_LONGEST_ALARM_NAME = 255
_MOST_CANDIDATES = 10
_DEEPEST_COMPOSITE = 3


@dataclass(frozen=True)
class FunctionSubject:
    name: str
    is_from_page: bool = field(default=True, compare=False)
    """The page may be about any trouble. --function asks only about limits."""

    def question(self, aws: Aws) -> Remedy:
        return Remedy.of(aws, "", "why", function=self.name)


@dataclass(frozen=True)
class StageSubject:
    api: str
    stage: str
    method: str | None = None

    def question(self, aws: Aws) -> Remedy:
        return Remedy.of(aws, "", "why", self.api, self.stage, method=self.method)


Subject = FunctionSubject | StageSubject


@dataclass(frozen=True)
class Found:
    subject: Subject | None
    """None for an alarm that is on no one function or stage."""
    remarks: Sequence[str] = ()


def find_subject(account: Account, typed: str, wants_stage: bool) -> Found:
    """`wants_stage`: an option such as --key was given, which only an API can answer."""
    text = typed.strip()
    if not text:
        raise UsageError("The name is empty. Give an alarm, a function or an API, or nothing.")
    if url := _INVOKE_URL.fullmatch(text):
        return Found(_stage_of_url(account, url["api"], url["region"], url["stage"]))
    if re.match(r"(https?|wss)://", text):
        # A URL may hold a token, so it is not repeated.
        raise UsageError(
            "That is not an invoke URL, such as https://ID.execute-api.REGION.amazonaws.com/prod. "
            "For a custom domain or a function's URL, give the API's or the function's name."
        )
    if (alarm := parse_alarm(text)).region:  # An alarm's ARN, or the subject line of its email.
        return subject_of_alarm(account, alarm)
    if re.match(r"arn:[a-z-]+:lambda:|\d{12}:function:", text):
        return Found(FunctionSubject(parse_function(account.aws, text).name))
    if text.startswith("arn:"):
        if stage := stage_in_arn(text):
            return Found(StageSubject(text, stage))
        return Found(_only(account, "That API", _stages(account, find_api(account, text))))
    return _by_name(account, text, wants_stage)


def subject_of_alarm(account: Account, paged: PagedAlarm) -> Found:
    aws, name = account.aws, paged.name
    # A team's alarms often have the same names in every region and account.
    region = region_named(paged.region) if paged.region else None
    if region and region != aws.region:
        raise Refused(f"The alarm {name} is in {region}, not {aws.region}. Add --region {region}.")
    if paged.account and paged.account != aws.require_account():
        raise Refused(
            f"The alarm {name} is in account {paged.account}, but these credentials are for "
            f"{aws.account}. Choose the right --profile."
        )
    if not (alarms := _alarms_named(account, [name])):
        raise NotFound(f"There is no alarm {name} in {account.aws.describe()}. Check the region.")
    return _about(account, alarms[0])


def _about(account: Account, alarm: Alarm) -> Found:
    state = "is firing" if alarm.is_firing else f"is not firing now ({alarm.state})"
    remarks = [f"The alarm {alarm.name} {state}."]
    if subjects := _watched_by(account, alarm, _DEEPEST_COMPOSITE):
        return Found(_only(account, f"The alarm {alarm.name}", subjects), remarks)
    return Found(None, [*remarks, "It names no function or stage, so this is the whole account."])


def _by_name(account: Account, text: str, wants_stage: bool) -> Found:
    api_name, _, stage = text.rpartition(":")
    reading_alarms = spawn(attempt, _alarms_named, account, [text])
    reading_function = None if wants_stage else spawn(attempt, _function_named, account, text)
    api = attempt(find_api, account, api_name or text)
    no_such_stage = None
    if isinstance(api, Api) and api_name and stage:
        outcome = attempt(find_stage, account, api, stage)
        if not isinstance(outcome, NotFound):
            return Found(StageSubject(api_name, stage))
        # It may yet be an alarm, such as "shop: 5XX", or a function's alias.
        api = no_such_stage = outcome
    if isinstance(api, UsageError):  # Several APIs have that name.
        raise api
    subjects: list[Subject] = []
    if isinstance(api, Api):
        subjects += _stages(account, api)
    function = reading_function.result() if reading_function else None
    if isinstance(function, FunctionSubject):
        subjects.append(function)
    alarms = reading_alarms.result()
    looked_up = {"an API": api, "a function": function, "an alarm": alarms}
    failures = {
        kind: outcome
        for kind, outcome in looked_up.items()
        if isinstance(outcome, Failure) and not isinstance(outcome, NotFound)
    }
    remarks = [f"It is unknown whether {kind} has that name too." for kind in failures]
    if alarms and not isinstance(alarms, Failure):
        if not subjects:
            found = _about(account, alarms[0])
            return Found(found.subject, [*found.remarks, *remarks])
        subjects += _watched_by(account, alarms[0], _DEEPEST_COMPOSITE)
    if subjects:
        return Found(_only(account, text, subjects), remarks)
    if no_such_stage:
        raise no_such_stage
    if failures:
        raise next(iter(failures.values()))
    raise _nothing_named(account, text, wants_stage)


def _nothing_named(account: Account, text: str, wants_stage: bool) -> NotFound:
    names: list[str] = []
    for listed in (account.gateway.apis(), account.functions(), account.alarms()):
        if not isinstance(found := listed.outcome(), Failure):
            names += [each.name for each in found]
    kinds = "API or alarm" if wants_stage else "function, API or alarm"
    message = f"There is no {kinds} {text} in {account.aws.describe()}."
    if wants_stage and text in names:
        return NotFound(f"{message} For a function, leave out --method, --key and --logs.")
    if hint := did_you_mean(text, names) or did_you_mean(text.rpartition(":")[0], names):
        return NotFound(message + hint)
    return NotFound(f"{message} See what is wrong there:", account.aws.command("status"))


def _only(account: Account, what: str, candidates: Sequence[Subject]) -> Subject:
    subjects = list(dict.fromkeys(candidates))
    if len(subjects) == 1:
        return subjects[0]
    shown = subjects[:_MOST_CANDIDATES]
    which = "one of them" if shown == subjects else f"one, such as these {len(shown)}"
    raise UsageError(
        f"{what} could mean {len(subjects):,} things. Ask about {which}:",
        *(str(subject.question(account.aws)) for subject in shown),
    )


def _function_named(account: Account, text: str) -> FunctionSubject | None:
    try:
        name = parse_function(account.aws, text).name
    except UsageError:
        return None
    account.reservation(name).get()  # Raises if there is no such function.
    return FunctionSubject(name)


def _alarms_named(account: Account, names: Sequence[str]) -> list[Alarm]:
    possible = [n for n in names if 0 < len(n) <= _LONGEST_ALARM_NAME and n.isprintable()]
    return list_alarms(account.aws, names=possible[:100]) if possible else []


def _stages(account: Account, api: Api) -> list[Subject]:
    stages = account.gateway.stages(api).get()
    if not stages:
        raise NotFound(f"{api.handle} has no stage. Deploy it first.")
    return [StageSubject(api.handle, stage.name) for stage in stages]


def _stage_of_url(account: Account, api_id: str, region: str, first_part: str | None) -> Subject:
    if region != account.aws.region:
        raise Refused(f"That URL is in {region}, not {account.aws.region}. Add --region {region}.")
    api = find_api(account, api_id)
    names = [stage.name for stage in account.gateway.stages(api).get()]
    # The URL of an HTTP API's $default stage has no stage in it.
    for name in (first_part, "$default"):
        if name in names:
            return StageSubject(api.handle, str(name))
    if first_part:
        return StageSubject(api.handle, first_part)  # Loading it will say which stages there are.
    return _only(account, "That URL", _stages(account, api))


def _watched_by(account: Account, alarm: Alarm, depth: int) -> list[Subject]:
    if alarm.reads_another_account:
        raise Refused(
            f"The alarm {alarm.name} reads another account's metrics. "
            "Use that account's --profile, and name the function or the API."
        )
    subjects = [each for metric in alarm.metrics for each in _measured_by(account, metric)]
    if alarm.rule and depth:
        parts = _alarms_named(account, [parse_alarm(n).name for n in _IN_RULE.findall(alarm.rule)])
        for part in [part for part in parts if part.is_firing] or parts:
            subjects += _watched_by(account, part, depth - 1)
    return subjects


def _measured_by(account: Account, metric: Metric) -> list[Subject]:
    dimensions = dict(metric.dimensions)
    if metric.namespace == "AWS/ApiGateway":
        return _stages_measured(account, dimensions)
    if metric.namespace == "AWS/Lambda" and "FunctionName" in dimensions:
        return [FunctionSubject(dimensions["FunctionName"])]
    if uuid := dimensions.get("EventSourceMappingUUID"):
        return [FunctionSubject(t.function) for t in account.triggers().get() if t.uuid == uuid]
    service, dimension = _SOURCES.get(metric.namespace, ("", ""))
    if source := dimensions.get(dimension):
        its_arn = re.compile(
            rf"arn:[a-z-]+:{service}:[^:]*:\d+:(stream/)?{re.escape(source)}(/.*)?"
        )
        triggers = account.triggers().get()
        return [
            FunctionSubject(t.function) for t in triggers if its_arn.fullmatch(t.source_arn or "")
        ]
    return []


def _stages_measured(account: Account, dimensions: dict[str, str]) -> list[Subject]:
    if not (name := dimensions.get("ApiName") or dimensions.get("ApiId")):
        return []
    apis = [api for api in account.gateway.apis().get() if name in (api.id, api.name)]
    if "ApiName" in dimensions:  # Only a REST API's metrics go by its name.
        apis = [api for api in apis if api.kind is Kind.REST]
    if not apis:
        raise NotFound(f"The alarm is on the API {name}, which is not in {account.aws.describe()}.")
    if "Stage" not in dimensions:
        return [stage for api in apis for stage in _stages(account, api)]
    method = dimensions.get("Route")
    if "Method" in dimensions and dimensions.get("Resource", "").startswith("/"):
        method = f"{dimensions['Method']} {dimensions['Resource']}"
    return [StageSubject(api.handle, dimensions["Stage"], method) for api in apis]
