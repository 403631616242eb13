"""From what people type to APIs, stages and methods."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from throttlectl.account.model import Account
from throttlectl.aws import apis
from throttlectl.aws.apis import Api, Kind, Method, Stage
from throttlectl.aws.errors import Denied, Missing
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.parallel import attempt
from throttlectl.common.text import did_you_mean, listing
from throttlectl.limits.stages.keys import VERBS

_ARN = re.compile(
    r"arn:[a-z-]+:apigateway:[a-z0-9-]+::/(?:rest)?apis/(\w+)(?:/stages/([^/]+))?/?"
    r"|arn:[a-z-]+:execute-api:[a-z0-9-]+:\d{12}:(\w+)(?:/([^/]+).*)?"
)
_QUOTING = "In a shell, put a name such as '$default' in single quotes."


def find_api(account: Account, typed: str) -> Api:
    """By name, id or ARN, among APIs of every kind."""
    aws, wanted = account.aws, typed.strip()
    if not wanted:
        raise UsageError("The API's name is empty. Give a name, an id or an ARN.")
    if wanted.startswith("arn:"):
        if not (match := _ARN.fullmatch(wanted)):
            raise UsageError(f"{wanted} is not an API's ARN. Give the API's name or id.")
        aws.check_arn(wanted)
        wanted = match[1] or match[3]
    known, failures = [], []
    for listing_of_kind in (account.gateway.rest_apis(), account.gateway.v2_apis()):
        listed = listing_of_kind.outcome()
        if isinstance(listed, Failure):
            failures.append(listed)
        else:
            known += listed
    known = apis.marking_namesakes(known)
    if failures:
        return replace(_without_full_list(aws, wanted, known, failures[0]), has_namesake=True)
    matches = [api for api in known if api.id == wanted]
    matches = matches or [api for api in known if api.name.strip() == wanted]
    if len(matches) > 1:
        raise UsageError(f"{len(matches)} APIs are named {wanted}. Give an id: {_ids(matches)}.")
    if matches:
        return matches[0]
    message = f"There is no API {wanted} in {aws.describe()}."
    if hint := did_you_mean(wanted, (api.name for api in known)):
        raise NotFound(message + hint)
    raise NotFound(f"{message} See what there is:", aws.command("stage list"))


def split_stage(typed: str) -> tuple[str, str]:
    """API:STAGE, or a stage's ARN, as what `find_api` and `find_stage` take."""
    if stage := stage_in_arn(typed):
        return typed, stage
    api, _, stage = typed.strip().rpartition(":")
    if not (api and stage) or _ARN.fullmatch(typed.strip()):
        raise UsageError(f"{typed!r} names no stage. Add one, as in shop:prod. {_QUOTING}")
    return api, stage


def stage_in_arn(typed: str) -> str | None:
    match = _ARN.fullmatch(typed.strip())
    stage = match and (match[2] or match[4])
    return None if stage == "*" else stage


def find_stage(account: Account, api: Api, typed: str) -> Stage:
    name = typed.strip()
    if re.fullmatch(r"[\w$-]{1,128}", name, re.ASCII):
        try:
            return account.gateway.stage(api, name).get()
        except Missing:
            pass
    names = [stage.name for stage in account.gateway.stages(api).get()]
    has = f"It has {listing(names, most=10)}." if names else "It has none: deploy it first."
    hint = f" {_QUOTING}" if "$default" in names else ""
    raise NotFound(f"{api.handle} has no stage {name or repr(name)}. {has}{hint}")


def parse_method(kind: Kind, typed: str) -> str:
    """Tidy "post reports/" into "POST /reports". A WebSocket route is taken as it is."""
    text = typed.strip()
    if not text:
        raise UsageError(f"The method is empty. {_QUOTING}")
    if kind is Kind.WEBSOCKET or (kind is Kind.HTTP and text.startswith("$")):
        return text
    match = re.fullmatch(r"([A-Za-z]+)(?:\s+|:\s*|(?=/))(\S+)", text)
    if not match or match[1].upper() not in (*VERBS, "ANY"):
        raise UsageError(f"{typed!r} is not a verb and a path. Write it like 'POST /reports'.")
    return f"{match[1].upper()} /{match[2].strip('/')}"


def find_method(stage: Stage, deployed: Sequence[Method], typed: str) -> str:
    """The method's proper name. On a REST API it may be one verb of a deployed ANY."""
    names = [method.name for method in deployed]
    if typed.strip() in names:
        return typed.strip()
    name = parse_method(stage.api.kind, typed)
    path = name.partition(" ")[2]
    if name in names or (stage.api.kind is Kind.REST and f"ANY {path}" in names):
        return name
    message = f"{stage} does not serve {name}."
    if serving := list(_templates_for(name, names)):
        raise NotFound(f"{message} Did you mean {' or '.join(serving[:3])}?")
    has = f" It has {listing(sorted(names), most=8)}." if names else " It has no methods."
    raise NotFound(message + (did_you_mean(name, names) or has))


def _templates_for(name: str, names: Sequence[str]) -> Iterable[str]:
    """Methods that would take this request. A catch-all would take any typo, so it is left out."""
    verb, _, path = name.partition(" ")
    for candidate in names:
        its_verb, _, template = candidate.partition(" ")
        pattern = re.sub(r"\\\{\w+\\\}", "[^/]+", re.escape(template))
        if path and its_verb in (verb, "ANY") and re.fullmatch(pattern, path):
            yield candidate


def _without_full_list(aws: Aws, wanted: str, known: list[Api], failure: Failure) -> Api:
    """A name cannot be shown to be unique, but an id needs no list."""
    if by_id := [api for api in known if api.id == wanted]:
        return by_id[0]
    if isinstance(failure, Denied) and re.fullmatch(r"[a-z0-9]{10}", wanted):
        for get in (apis.get_rest_api, apis.get_v2_api):
            if isinstance(api := attempt(get, aws, wanted), Api):
                return api
    if named := [api for api in known if api.name == wanted]:
        raise Failure(
            f"Not every API could be listed, so another may be named {wanted} too. {failure} "
            f"Or give an id: {_ids(named)}."
        )
    raise failure


def _ids(candidates: Iterable[Api]) -> str:
    return ", ".join(f"{api.id} ({api.kind})" for api in candidates)
