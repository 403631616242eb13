"""Whether an SNS topic's policy lets CloudWatch's alarms publish. Pure."""

import json
from fnmatch import fnmatchcase
from typing import Any

_CLOUDWATCH = "cloudwatch.amazonaws.com"


def admits_alarms(policy: str, topic_arn: str, account: str | None) -> bool:
    """For the alarms of `account`. False only if that is certain.

    A condition that cannot be judged here counts in the alarms' favour.
    """
    statements = [each for each in _statements(policy) if _is_about_alarms(each)]
    if any(each.get("Effect") == "Deny" and not each.get("Condition") for each in statements):
        return False
    allows = [each for each in statements if each.get("Effect") == "Allow"]
    return any(_may_hold(each.get("Condition", {}), topic_arn, account) for each in allows)


def admitting_alarms(policy: str, topic_arn: str, account: str) -> str:
    """The same policy, with one more statement, for this account's alarms alone."""
    added = {
        "Effect": "Allow",
        "Principal": {"Service": _CLOUDWATCH},
        "Action": "sns:Publish",
        "Resource": topic_arn,
        "Condition": {"StringEquals": {"aws:SourceAccount": account}},
    }
    statements = _statements(policy)
    # SNS wants the statements of a policy told apart by their ids.
    added["Sid"] = f"CloudWatchAlarms{len(statements)}"
    whole = json.loads(policy) | {"Statement": [*statements, added]}
    return json.dumps(whole, separators=(",", ":"))


def _statements(policy: str) -> list[dict[str, Any]]:
    return _as_list(json.loads(policy).get("Statement"))


def _is_about_alarms(statement: dict[str, Any]) -> bool:
    if "NotPrincipal" in statement or "NotAction" in statement:
        return statement.get("Effect") == "Allow"
    principal = statement.get("Principal", {})
    if principal == "*":
        principal = {"AWS": "*"}
    is_anyone = "*" in _as_list(principal.get("AWS"))
    is_named = _CLOUDWATCH in _as_list(principal.get("Service"))
    actions = _as_list(statement.get("Action"))
    return (is_anyone or is_named) and any(fnmatchcase("sns:publish", a.lower()) for a in actions)


def _may_hold(condition: dict[str, Any], topic_arn: str, account: str | None) -> bool:
    for operator, tests in condition.items():
        if operator not in ("StringEquals", "StringLike", "ArnEquals", "ArnLike"):
            continue
        for key, wanted in tests.items():
            if not any(
                _may_match(key.lower(), str(w), topic_arn, account) for w in _as_list(wanted)
            ):
                return False
    return True


def _may_match(key: str, wanted: str, topic_arn: str, account: str | None) -> bool:
    if key in ("aws:sourceowner", "aws:sourceaccount"):
        return account is None or fnmatchcase(account, wanted)
    if key == "aws:sourcearn":
        # An alarm is in its topic's partition and region. Its name is not judged.
        _, partition, _, region, *_ = topic_arn.split(":")
        parts = ["arn", partition, "cloudwatch", region, *([account] if account else [])]
        return all(map(fnmatchcase, parts, wanted.split(":")))
    # A service belongs to no account and to no organisation.
    return key not in ("aws:principalorgid", "aws:principalaccount")


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
