"""From what people type to function names."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from throttlectl.aws import functions, groups
from throttlectl.aws.calls import answer_within
from throttlectl.aws.errors import Missing
from throttlectl.aws.session import Aws
from throttlectl.common.errors import Failure, NotFound, UsageError
from throttlectl.common.text import did_you_mean, listing

_PATTERN = re.compile(
    r"(?P<prefix>(arn:[a-z-]+:lambda:[a-z0-9-]+:)?\d{12}:function:)?"
    r"(?P<name>[\w-][\w.-]{0,139})(:(?P<qualifier>[\w$.-]{1,128}))?",
    re.ASCII,
)
_SUGGESTION_SECONDS = 2.0
_ACCOUNT_SECONDS = 2.0


@dataclass(frozen=True)
class FunctionName:
    name: str
    qualifier: str | None = None

    def __str__(self) -> str:
        return f"{self.name}:{self.qualifier}" if self.qualifier else self.name


def parse_function(aws: Aws, typed: str) -> FunctionName:
    """A name, or a full or partial ARN of this account and region, with or without an alias."""
    match = _PATTERN.fullmatch(typed.strip())
    if not match:
        raise UsageError(
            f"{typed!r} is not a function. Give a name or an ARN; "
            "for several, list them apart or use --tag or --stack."
        )
    if prefix := match["prefix"]:
        learn_account_without_sts(aws, match["name"])
        aws.check_arn(match[0] if prefix.startswith("arn:") else f"arn:aws:lambda::{match[0]}")
    return FunctionName(match["name"], match["qualifier"])


def learn_account_without_sts(aws: Aws, name: str) -> None:
    """If STS is down, the ARN of a function here holds the account too."""
    if aws.account is None:
        with suppress(Failure), answer_within(_ACCOUNT_SECONDS):
            functions.get_function(aws, name)


def functions_in_group(aws: Aws, tags: Sequence[str], stack: str | None) -> list[str]:
    """Functions that match every tag key and the stack; none if neither is given."""
    values_by_key: dict[str, list[str]] = defaultdict(list)
    for tag in tags:
        key, equals, value = tag.partition("=")
        if not (key and equals):
            raise UsageError(f"--tag {tag!r} is not KEY=VALUE, such as team=payments.")
        values_by_key[key].append(value)
    matches = [set(groups.functions_tagged(aws, values_by_key))] if tags else []
    if stack is not None:
        if not stack:
            raise UsageError("--stack is empty. Give the CloudFormation stack's name.")
        if stack.startswith("arn:") and stack.count(":") >= 5:
            aws.check_arn(stack)
        matches.append(set(groups.functions_in_stack(aws, stack)))
    if not matches:
        return []
    if names := set.intersection(*matches):
        return sorted(names)
    wanted = [f"tag {tag}" for tag in tags] + ([f"stack {stack}"] if stack else [])
    raise NotFound(
        f"No function in {aws.region} matches {listing(wanted)}. "
        "Check the spelling (case counts) and the region."
    )


def no_such_function(aws: Aws, names: Sequence[str]) -> NotFound:
    known = []
    deadline = time.monotonic() + _SUGGESTION_SECONDS
    with suppress(Failure), answer_within(_SUGGESTION_SECONDS):
        for function in functions.list_functions(aws):
            known.append(function.name)
            if time.monotonic() > deadline:
                break
    hints = "".join(did_you_mean(name, known) for name in names[:5])
    message = f"There is no function {listing(names)} in {aws.describe()}."
    if hints:
        return NotFound(message + hints)
    return NotFound(f"{message} See what there is:", aws.command("concurrency list"))


@contextmanager
def explaining_absence(aws: Aws, name: str) -> Iterator[None]:
    """Turn AWS's "not found" into one that suggests a name."""
    try:
        yield
    except Missing:
        raise no_such_function(aws, [name]) from None
