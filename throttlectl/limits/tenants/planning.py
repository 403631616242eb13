"""Change sets for `tenant grant`, `reset` and `block`."""

import json
import math

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Failure, Refused, UsageError
from throttlectl.common.text import count, listing, span
from throttlectl.guard.rows import BLOCK_AMOUNT
from throttlectl.limits.tenants import new_rows, targets
from throttlectl.limits.tenants.adjustment import Action, RowAdjustment
from throttlectl.limits.tenants.counter import MOST_REQUESTS, Counter
from throttlectl.limits.tenants.layouts import CommonLayout
from throttlectl.limits.tenants.reader import MOST_WINDOWS, Survey, coming_windows
from throttlectl.limits.tenants.settings import (
    BucketBlock,
    BucketTokens,
    FirstUseCount,
    WindowCount,
)
from throttlectl.limits.tenants.wording import exactly

_MOST_ROWS = 500


def plan_grant(aws: Aws, survey: Survey, amount: int) -> ChangeSet:
    planner = _CounterPlanner(survey, "grant")
    targets.check_is_known(aws, survey, planner.change_set)
    counters = survey.counters
    if not counters:
        unused = targets.unused_operations(survey, include_other_tenants=False)
        if len(unused) != 1:
            raise UsageError(
                f"{survey.tenant} has used nothing in the current window. To grant on top of a "
                f"whole limit, choose one of {listing(unused)} with --operation."
            )
        counters = [new_rows.blank_counter(survey, unused[0], planner.change_set)]
    for counter in counters:
        if counter.held:
            raise Refused(
                f"{counter.name} is blocked, so a grant would admit nothing. Undo the block, or "
                "lift it with `tenant reset`. To see who made it and why:",
                aws.command("history", open=True),
            )
        planner.grant(counter, amount)
    return planner.finish()


def plan_reset(aws: Aws, survey: Survey) -> ChangeSet:
    planner = _CounterPlanner(survey, "reset")
    targets.check_is_known(aws, survey, planner.change_set)
    for counter in [*survey.counters, *survey.ahead]:
        planner.reset(counter)
    return planner.finish()


def plan_block(aws: Aws, survey: Survey, seconds: int | None) -> ChangeSet:
    planner = _CounterPlanner(survey, "block")
    targets.check_is_known(aws, survey, planner.change_set)
    unused = targets.unused_operations(survey, include_other_tenants=True)
    blanks = [new_rows.blank_counter(survey, name, planner.change_set) for name in unused]
    if not (survey.counters or blanks):
        raise UsageError(f"{survey.tenant} has no counter yet. Name one with --operation.")
    for counter in sorted([*survey.counters, *blanks], key=lambda counter: counter.operation):
        planner.block(counter, seconds)
    covered = {counter.operation for counter in [*survey.counters, *blanks]}
    targets.say_what_is_not_covered(survey, covered, planner.change_set)
    return planner.finish()


class _CounterPlanner:
    """Gathers one change set, a counter at a time."""

    def __init__(self, survey: Survey, action: Action) -> None:
        self.change_set = targets.begin(action, survey)
        self._survey, self._action = survey, action
        self._layout, self._columns, self._now = survey.layout, survey.layout.columns, survey.now
        self._endings: dict[str, list[str]] = {}

    def grant(self, counter: Counter, amount: int) -> None:
        before, ceiling = counter.stored, self._ceiling(counter)
        if counter.style == "token-bucket":
            step = self._add_tokens(counter, amount)
            idle = f"if the bucket stays idle they lapse at {exactly(step.expires_at or 0)}"
            self._note_ending(f"Extra requests stay until they are spent; {idle}", counter)
            return
        if self._columns.counts_refusals and ceiling is None and before > 0:
            raise UsageError(
                f"This table counts refused requests too, so admitting {amount:,} more for "
                f"{counter.name} needs its limit. Add --limit, or set it in throttlectl.yaml."
            )
        # Refused requests may have carried the count past the limit, and must not eat the grant.
        counted = before if ceiling is None else min(before, ceiling)
        after = counted - amount
        if after < -MOST_REQUESTS:
            raise UsageError(f"Grants may add up to {MOST_REQUESTS:,} at most. Grant fewer.")
        if ceiling is None and counter.limit is not None and before > counter.limit:
            over = before - counter.limit
            self.change_set.warn(
                f"{counter.name} is {over:,} past {counter.limit:,}. If that is really its limit, "
                f"this admits {max(0, amount - over):,}; to admit {amount:,}, grant "
                f"{amount + over:,}."
            )
        new_end = None
        if counter.style == "first-use" and not counter.is_current(self._now):
            new_end = self._now + self._window(counter, "--window")
        step = self._add_count(counter, after, new_end)
        self._note_ending(f"The grant {_ending(step.expires_at)}", counter)

    def reset(self, counter: Counter) -> None:
        if counter.style == "token-bucket":
            if counter.held:
                self._set_bucket_block(counter, 0)
            # A bucket of unknown size is one that no handler has taken from.
            if counter.used and counter.used > 0:
                self._add_tokens(counter, counter.used)
        elif counter.stored > 0:
            # Lifting a block leaves an earlier grant in place, except in a first-use row, where
            # lifting the block ends the window.
            after = 0 if counter.style == "first-use" else min(0, counter.used or 0)
            step = self._add_count(counter, after)
            if not counter.held:
                self._note_ending(f"The reset {_ending(step.expires_at)}", counter)
        if counter.held:
            self.change_set.warn("This lifts a block.")

    def block(self, counter: Counter, seconds: int | None) -> None:
        until = math.ceil(self._now + seconds) if seconds else None
        if counter.style == "fixed-window":
            self._block_windows(counter, until)
            return
        is_running = counter.style == "first-use" and counter.is_current(self._now)
        if is_running and counter.resets_at is None and until:
            raise UsageError(
                f"The counter of {counter.name} never resets, so a block cannot end by itself. "
                "Leave out --for, and undo the block later."
            )
        if not (is_running or until or counter.held):
            until = math.ceil(self._now + self._window(counter, "--for"))
        ends = counter.held_until if counter.held else counter.resets_at
        if until is None:
            goes_further = False
        elif is_running or counter.held:
            # A block never brings forward the end that the counter already has.
            goes_further = until > (ends or 0)
        else:
            goes_further = True
        if goes_further:
            ends = until
        if goes_further or not counter.held:
            if counter.style == "token-bucket":
                self._set_bucket_block(counter, int(ends or 0))
            else:
                after = counter.stored + BLOCK_AMOUNT
                self._add_count(counter, after, until if goes_further else None)
        if ends is None:
            self.change_set.warn(
                "Some releases of node-rate-limiter-flexible start a row with no end afresh on "
                "its next request. Check with `tenant show` that the block holds."
            )
        self._note_ending(f"The block {_ending(ends)}", counter)

    def finish(self) -> ChangeSet:
        change_set = self.change_set
        if len(change_set.steps) > _MOST_ROWS and self._action == "block":
            raise UsageError(
                f"That would write {len(change_set.steps):,} rows, and the most is {_MOST_ROWS}. "
                "Shorten --for, or choose one --operation."
            )
        for text, operations in self._endings.items():
            scope = f"{listing(operations)}: " if len(self._endings) > 1 else ""
            change_set.note(f"{scope}{text}.")
        return change_set

    def _block_windows(self, counter: Counter, until: int | None) -> None:
        length, end = counter.window_seconds or 1, counter.resets_at or 0
        more = max(0, math.ceil(((until or end) - end) / length))
        if more > MOST_WINDOWS:
            raise UsageError(
                f"{counter.name} resets every {span(length)}, so that would take "
                f"{count(more, 'row')}, and the most is {MOST_WINDOWS}. Keep --for to "
                f"{span(MOST_WINDOWS * length)}, or disable the tenant's API key."
            )
        if more and not self._columns.expires:
            raise new_rows.needs_expiry(self._survey)
        if more and (counter.starts_at or 0) % length:
            raise Failure(
                f"The windows of {counter.name} do not start at multiples of {span(length)}, so "
                "the coming rows cannot be worked out. Describe the layout and the window in "
                "throttlectl.yaml, or leave out --for."
            )
        held = self._survey.held_ahead.get((counter.tenant, counter.operation), ())
        windows = [counter, *coming_windows(self._layout, counter, more)]
        for window in windows:
            if not (window.held or window.starts_at in held):
                # An earlier window may end before it is written. The next one carries the block on.
                mode = Mode.REQUIRED if window is windows[-1] else Mode.OPTIONAL
                self._add_count(window, window.stored + BLOCK_AMOUNT, mode=mode)
        ends = max(windows[-1].resets_at or 0, counter.held_until or 0)
        self._note_ending(f"The block {_ending(ends)}", counter)

    def _add_count(
        self, counter: Counter, after: int, new_end: float | None = None, mode: Mode = Mode.REQUIRED
    ) -> Step:
        columns, ends = self._columns, new_end or counter.resets_at
        address = *self._address(counter, ends), columns.count, columns.expires
        ceiling, ticks = self._ceiling(counter), columns.expires_ticks_a_second
        setting: RowAdjustment
        if counter.style == "first-use":
            setting = FirstUseCount(*address, ceiling, ticks, columns.grace_seconds, bool(new_end))
        else:
            expiry = (int(ends or 0) + columns.grace_seconds) * ticks
            setting = WindowCount(*address, ceiling, expiry, isinstance(self._layout, CommonLayout))
        return self._add(setting, counter.stored, after, mode)

    def _add_tokens(self, counter: Counter, amount: int) -> Step:
        if counter.limit is None or not counter.window_seconds:
            raise UsageError(
                f"No row holds the bucket size of {counter.name}. Add --limit and --window."
            )
        ends = math.ceil(max(counter.lapses_at or 0, self._now + counter.window_seconds))
        setting = BucketTokens(*self._address(counter, ends), counter.limit, counter.window_seconds)
        before = counter.limit - (counter.used or 0)
        return self._add(setting, before, before + amount)

    def _set_bucket_block(self, counter: Counter, until: int) -> Step:
        before = int(counter.held_until or 0)
        return self._add(BucketBlock(*self._address(counter, until or before)), before, until)

    def _add(
        self, setting: RowAdjustment, before: int, after: int, mode: Mode = Mode.REQUIRED
    ) -> Step:
        step = Step(setting, before, after, mode, expires_at=setting.ends)
        self.change_set.steps.append(step)
        return step

    def _address(
        self, counter: Counter, ends: float | None
    ) -> tuple[str, str, str, str, Action, float | None]:
        row = json.dumps(counter.key, ensure_ascii=False, separators=(",", ":"))
        return self._layout.table.name, row, counter.tenant, counter.operation, self._action, ends

    def _ceiling(self, counter: Counter) -> int | None:
        """The counter's limit, if a count above that limit must be made of refused requests.

        In a table that counts only admitted requests, such a count shows instead that a limit from
        outside the row is wrong.
        """
        trusted = self._columns.counts_refusals or counter.limit_source == "row"
        return counter.limit if trusted else None

    def _window(self, counter: Counter, option: str) -> int:
        if not counter.window_seconds:
            raise UsageError(
                f"{counter.name} has no window running, so nothing says when this should end. "
                f"Add {option}."
            )
        return counter.window_seconds

    def _note_ending(self, text: str, counter: Counter) -> None:
        """Remember when a change ends. `finish` says it once for all the operations alike."""
        self._endings.setdefault(text, []).append(counter.operation)


def _ending(epoch: float | None) -> str:
    return "has no end" if epoch is None else f"ends at {exactly(epoch)}"
