"""Which of a stage's methods a question is about."""

import re
from dataclasses import replace

from throttlectl.aws.apis import Kind
from throttlectl.common.errors import NotFound
from throttlectl.findings.why.log_sample import LogSample
from throttlectl.findings.why.traffic import is_on
from throttlectl.limits.stages.names import find_method, parse_method
from throttlectl.limits.stages.view import MethodLimit, StageView


def choose_methods(
    view: StageView, typed: str | None, by_key: bool, log: LogSample | None = None
) -> list[MethodLimit]:
    if not view.methods:
        raise NotFound(f"{view.stage} serves no method. Deploy it first.")
    name = None if typed is None else _serving(view, typed)
    chosen = [one for one in view.methods if name in (None, one.name, one.deployed.name)]
    if by_key:
        # A key is limited wherever it is sent, and only the log shows where else that is.
        keyed = log.methods_with_keys if log else set()
        chosen = [one for one in chosen if one.deployed.key_required or one.name in keyed] or chosen
    methods = []
    for deployed in dict.fromkeys(one.deployed for one in chosen):
        methods += _told_apart(view, [one for one in chosen if one.deployed == deployed], log)
    return methods


def _told_apart(
    view: StageView, verbs: list[MethodLimit], log: LogSample | None
) -> list[MethodLimit]:
    """The verbs of an ANY are one path, unless some figure tells them apart."""
    first, *rest = verbs
    if not rest:
        return verbs
    if log and (logged := [verb for verb in verbs if verb.name in log.methods]):
        return [verb for verb in verbs if verb in logged or verb.has_own_throttle]
    if any(verb.limit != first.limit or is_on(view, verb, "metricsEnabled") for verb in verbs):
        return verbs
    return [replace(first, name=first.deployed.name)]


def _serving(view: StageView, typed: str) -> str:
    """The method of that name or, for a request such as GET /users/42, the one that takes it."""
    try:
        return find_method(view.stage, view.deployed or (), typed)
    except NotFound:
        verb, _, path = parse_method(view.api.kind, typed).partition(" ")
        names = [one.name for one in view.methods if _takes(one.name, verb, path)]
        if names:
            return min(names, key=_generality)
        if view.api.kind is Kind.HTTP and any(one.name == "$default" for one in view.methods):
            return "$default"
        raise


def _takes(method: str, verb: str, path: str) -> bool:
    its_verb, _, template = method.partition(" ")
    pattern = "/".join(map(_part_pattern, template.split("/")))
    return bool(path) and its_verb in (verb, "ANY") and bool(re.fullmatch(pattern, path))


def _part_pattern(part: str) -> str:
    if part.endswith("+}"):
        return ".+"
    return "[^/]+" if part.startswith("{") else re.escape(part)


def _generality(method: str) -> tuple[bool, list[int], bool]:
    """AWS prefers a fixed part to a variable, that to a greedy one, and a verb to ANY."""
    parts = [part.count("{") + part.count("+}") for part in method.split("/")]
    return "+}" in method, parts, method.startswith("ANY ")
