"""Change sets for `shed set` and `shed off`, and the values that they take."""

import re
from dataclasses import replace
from typing import Any

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import UsageError
from throttlectl.common.parallel import attempt
from throttlectl.common.text import listing
from throttlectl.guard import rows
from throttlectl.limits.shedding.settings import Policy, store, warn_of_forced_share
from throttlectl.limits.shedding.view import Shedding, parse_policy, read_items, shedding_of

AUTO = "auto"


def parse_tiers(text: str) -> rows.Tiers | None:
    """The value of --tiers. None stands for `auto`, which leaves the tiers to the handler."""
    if text.strip().lower() == AUTO:
        return None
    one = r"\s*([0-9]{1,9})\s*(?:ms)?\s*"
    if not (found := re.fullmatch("[,/]".join([one] * 3), text)):
        raise UsageError(
            f"--tiers takes three latencies in milliseconds, such as 500,600,1000, or {AUTO}; "
            f"not {text!r}."
        )
    tiers = int(found[1]), int(found[2]), int(found[3])
    try:
        rows.check_tiers(tiers)
    except ValueError as error:
        raise UsageError(f"Check --tiers: {error}.") from None
    return tiers


def parse_share(text: str) -> float | None:
    """The value of --share. None stands for `auto`, which lets latency decide.

    A bare 1 could mean 1% or everything, so it is refused.
    """
    if text.strip().lower() == AUTO:
        return None
    if found := re.fullmatch(r"\s*([0-9]{1,3}(?:\.[0-9]{1,4})?|\.[0-9]{1,4})\s*(%?)\s*", text):
        number, is_percent = float(found[1]), bool(found[2])
        share = round(number / 100, 6) if is_percent else number
        if share < 1 or (share == 1 and is_percent):
            return share
    raise UsageError(f"--share takes 0% to 100%, such as 30%, or {AUTO}; not {text!r}.")


def plan_policy(aws: Aws, table: str, name: str, action: str, **changes: Any) -> ChangeSet:
    """`changes` are fields of the policy. Any change turns a shedder that is off on again."""
    stored, state = read_items(aws, table, name)
    before = parse_policy(stored)
    current = before or rows.ShedPolicy()
    fields = dict(changes)
    if current.mode == "off":
        fields.setdefault("mode", "enforce")
    after = replace(current, **fields)
    named = "" if name == rows.DEFAULT_SHEDDER else f" {name}"
    change_set = ChangeSet(f"shed {action}", f"{table}{named}")
    if state is None:
        change_set.warn(
            f"No handler has reported to a shedder named {name} in {table}, so this may steer "
            "nothing. Check --table and --name."
        )
    if after == current:
        return change_set
    # The default policy is stored as no item at all.
    value = None if after == rows.ShedPolicy() else store(after)
    change_set.add(Policy(table, name), before and store(before), value)
    warn_of_forced_share(after, change_set)
    if after.mode == "observe" and "mode" not in changes:
        change_set.warn("It only observes, so nothing is refused. To refuse, add --enforce.")
    # A damaged state must not stand in the way of turning shedding off.
    shedding = attempt(shedding_of, table, name, stored, state)
    if isinstance(shedding, Shedding) and (eased := _eased(shedding, after)):
        change_set.warn(
            f"{shedding.summary} With this change, more {listing(eased)} priority traffic will "
            "reach the dependency."
        )
    change_set.afterwards(f"Handlers follow within {rows.REFRESH_SECONDS[1]:g} s.")
    return change_set


def _eased(shedding: Shedding, policy: rows.ShedPolicy) -> list[str]:
    """Priorities that would be refused less. A forced share replaces what latency decided."""
    if not shedding.is_shedding:
        return []
    after = replace(shedding, policy=policy)
    if not after.is_shedding:
        return [priority for priority, share in shedding.shares.items() if share > 0]
    return [
        priority for priority, share in shedding.shares.items() if share > after.shares[priority]
    ]
