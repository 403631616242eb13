"""A key's switch, the plans it is in, and what is left of its quota."""

import time
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from throttlectl.account.model import Account
from throttlectl.aws import api_keys, calls, usage_plans
from throttlectl.aws.api_keys import KeyName
from throttlectl.aws.errors import AwsError, Missing
from throttlectl.aws.session import Aws
from throttlectl.aws.usage_plans import MOST_REQUESTS, UsagePlan
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Adjustment, Setting, V
from throttlectl.common.errors import Failure, NotFound, Refused
from throttlectl.common.parallel import attempt
from throttlectl.limits.plans.settings import TAKES_MINUTES
from throttlectl.limits.plans.usage import KeyUsage, key_usage

_JOIN_ATTEMPTS = 7

# Grants that AWS's own reply confirmed in this run. GetUsage may not show them for minutes.
_confirmed_steps: set[str] = set()


@dataclass(frozen=True)
class _KeySetting(Setting[V]):
    key_id: str
    key: str = field(compare=False)

    @property
    def resource(self) -> str:
        return f"key {self.key}"


@dataclass(frozen=True)
class KeySwitch(_KeySetting[bool]):
    kind = "keys.enabled"
    value_type = bool

    @property
    def label(self) -> str:
        return "state"

    def read(self, aws: Aws) -> bool:
        return api_keys.get_key(aws, self.key_id).enabled

    def write(self, aws: Aws, step: Step) -> None:
        api_keys.set_enabled(aws, self.key_id, step.after)

    def stops(self, value: bool) -> bool:
        return not value

    def show(self, value: bool) -> str:
        return "enabled" if value else "disabled"

    def command(self, aws: Aws, value: bool) -> str:
        return aws.command("key enable" if value else "key disable", self.key_id)

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        self.explain(step, change_set)

    def explain(self, step: Step, change_set: ChangeSet) -> None:
        if not step.after:
            change_set.warn(
                f"{self.key} will get 403 Forbidden from every method that requires a key, in all "
                "its plans. Methods that require no key stay open to it."
            )
        change_set.afterwards(TAKES_MINUTES)


@dataclass(frozen=True)
class Membership(_KeySetting[bool]):
    plan_id: str
    plan: str = field(compare=False)
    other_id: str | None = field(default=None, compare=False)
    """The plan on the other side of the move."""
    rivals: bool = field(default=False, compare=False)
    """The two share a stage, so the key cannot be in both."""

    kind = "keys.plan"
    value_type = bool
    all_or_nothing = True

    @property
    def label(self) -> str:
        return f"plan {self.plan}"

    def read(self, aws: Aws) -> bool:
        if self._is_in(usage_plans.list_plans(aws, self.key_id)):
            return True
        usage_plans.get_plan(aws, self.plan_id)  # NotFound, if the plan is gone
        return False

    def write(self, aws: Aws, step: Step) -> None:
        if step.after:
            self._join(aws)
            return
        if self.rivals and self.other_id:
            self._check_rival_would_have_it(aws, self.other_id)
        try:
            api_keys.leave_plan(aws, self.plan_id, self.key_id)
        except Missing:
            if self.read(aws):
                raise

    def show(self, value: bool) -> str:
        return "member" if value else "not a member"

    def command(self, aws: Aws, value: bool) -> str | None:
        return aws.command("key move", self.key_id, self.plan_id) if value else None

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        """Half of a move must not be undone alone, unless the other half is back already."""
        moves = {
            other.setting.plan_id: other.after
            for other in change_set.steps
            if isinstance(other.setting, Membership)
        }
        staying = [
            p for p in usage_plans.list_plans(account.aws, self.key_id) if moves.get(p.id, True)
        ]
        if step.after:
            plan = usage_plans.get_plan(account.aws, self.plan_id)
            if rival := next((other for other in staying if plan.shares_a_stage(other)), None):
                raise Refused(
                    f"{self.key} is now in {rival.name}, which shares a stage with {self.plan}. "
                    "To move it back all the same:",
                    account.aws.command("key move", self.key_id, self.plan_id),
                )
        elif not any(moves.values()) and self.other_id not in (None, *(p.id for p in staying)):
            raise Refused(
                f"{self.key} stays in {self.plan}, as it cannot go back to the plan that it "
                "came from. Use `key move` to choose another, or `keep` this change."
            )
        elif not (staying or any(moves.values())):
            change_set.warn(f"{self.key} will be in no plan, and get 403 Forbidden.")
        change_set.afterwards(TAKES_MINUTES)

    def _is_in(self, plans: list[UsagePlan]) -> bool:
        return any(plan.id == self.plan_id for plan in plans)

    def _join(self, aws: Aws) -> None:
        """A conflict means that the key is in already, or that AWS has yet to see it leave."""
        for tries in range(1, _JOIN_ATTEMPTS + 1):
            try:
                return api_keys.join_plan(aws, self.plan_id, self.key_id)
            except AwsError as error:
                if error.code != "ConflictException" or tries == _JOIN_ATTEMPTS:
                    raise
            plans = attempt(usage_plans.list_plans, aws, self.key_id)
            if not isinstance(plans, Failure) and self._is_in(plans):
                break
            time.sleep(calls.backoff(tries))
        return None

    def _check_rival_would_have_it(self, aws: Aws, rival_id: str) -> None:
        """Ask to join before leaving. AWS should answer with a conflict; any other refusal, such
        as a denial, would otherwise come when the key is in no plan and cannot be put back."""
        error = attempt(api_keys.join_plan, aws, rival_id, self.key_id)
        if isinstance(error, Failure) and type(error) is not AwsError:
            raise Failure(f"It stays, because it could not join the other plan. {error}")


class Balance(TypedDict):
    remaining: int
    extra: int
    """Used plus remaining, less the quota. Traffic does not move it; a grant does."""


def balance(usage: KeyUsage, plan: UsagePlan) -> Balance:
    if plan.quota is None or usage.used is None or usage.remaining is None:
        raise NotFound(f"Plan {plan.name} has no quota, so no key can run out of it.")
    return {"remaining": usage.remaining, "extra": usage.used + usage.remaining - plan.quota.limit}


def shifted(value: Balance, requests: int) -> Balance:
    remaining = min(max(0, value["remaining"] + requests), MOST_REQUESTS)
    return {"remaining": remaining, "extra": value["extra"] + remaining - value["remaining"]}


def amount(step: Step) -> int:
    return int(step.after["remaining"] - step.before["remaining"])


def is_unseen(grant: Step, live: Balance) -> bool:
    """AWS's figures show no sign of it, so a number worked out from them would be wrong."""
    return bool(live["extra"] == grant.before["extra"] <= 0)


@dataclass(frozen=True)
class Remainder(_KeySetting[Balance], Adjustment[Balance]):
    plan_id: str
    plan: str = field(compare=False)

    kind = "keys.remaining"
    value_type = Balance

    @property
    def label(self) -> str:
        return f"requests left in {self.plan}"

    def read(self, aws: Aws) -> Balance:
        plan = usage_plans.get_plan(aws, self.plan_id)
        return balance(key_usage(aws, plan, KeyName(self.key_id, None)), plan)

    def write(self, aws: Aws, step: Step) -> None:
        # AWS can only set the number, so it is read as late as can be.
        live = attempt(self.read, aws)
        if not isinstance(live, Failure) and live["extra"] != step.before["extra"]:
            # Traffic does not move that figure. Someone else has, or one of the reads was stale.
            live = attempt(self.read, aws)
        if isinstance(live, Failure):
            # A failed read must not pass for a write that may have landed.
            raise Failure(live.message)
        remaining = shifted(live, amount(step))["remaining"]
        if usage_plans.set_remaining(aws, self.plan_id, self.key_id, remaining):
            _confirmed_steps.add(step.id)

    def landed(self, aws: Aws, step: Step, live: Balance) -> bool | None:
        moved = live["extra"] - step.before["extra"]
        if step.id in _confirmed_steps or moved / (amount(step) or 1) >= 0.5:
            return True
        return None if moved else False

    def reverse(self, step: Step, live: Balance) -> Balance:
        if is_unseen(step, live):
            raise Refused(
                f"AWS's figures for {self.key} do not show this grant, so nothing was changed. "
                "They lag, so try again in a few minutes. If someone has taken it back by other "
                "means, `keep` closes the change."
            )
        return shifted(live, -amount(step))

    def same(self, one: Balance, other: Balance) -> bool:
        return one["remaining"] == other["remaining"]

    def accepts(self, value: Balance) -> bool:
        return 0 <= value["remaining"] <= MOST_REQUESTS and abs(value["extra"]) < 2**63

    def stops(self, value: Balance) -> bool:
        return value["remaining"] == 0

    def show(self, value: Balance) -> str:
        return f"{value['remaining']:,}"

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        if not any(
            plan.id == self.plan_id for plan in usage_plans.list_plans(account.aws, self.key_id)
        ):
            raise Failure(
                f"{self.key} has left {self.plan}, so its grant there has no effect, and AWS "
                "cannot change it. Undo the move first, or leave the grant to expire."
            )
        if step.after["remaining"] == 0:
            change_set.warn(f"{self.key} will get 429 Limit Exceeded until its quota resets.")
        change_set.afterwards(TAKES_MINUTES)
