"""Compares limits one by one, whichever kind of file they came from, and words the mending."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from throttlectl.account.model import Account
from throttlectl.aws.apis import Throttle
from throttlectl.aws.triggers import Trigger
from throttlectl.aws.usage_plans import PlanStage, Quota, UsagePlan
from throttlectl.changes.change_set import ChangeSet
from throttlectl.changes.setting import Setting
from throttlectl.common.errors import Failure
from throttlectl.drift.differences import Difference, MendingOrder, Side, Unknown
from throttlectl.drift.stages import in_effect, own_default, own_throttles
from throttlectl.limits.functions.settings import Provisioned, Reservation
from throttlectl.limits.plans.settings import PlanMethodThrottle, PlanQuota, PlanThrottle, stored
from throttlectl.limits.stages.view import StageView
from throttlectl.limits.triggers.planning import fit_within
from throttlectl.limits.triggers.settings import TriggerCap, TriggerSwitch

_PRESENT, _ABSENT = Side(True, "present"), Side(False, "absent")


class Comparison:
    """A wanted value that is Unknown is passed over: whoever found it so has reported it."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.aws = account.aws
        self.compared = 0
        self.problems: list[Failure] = []
        self._found: list[Difference] = []
        self._by_setting: dict[Setting[Any], Difference] = {}

    @property
    def differences(self) -> list[Difference]:
        return sorted(self._found, key=lambda difference: difference.order)

    def add(self, difference: Difference) -> None:
        self._found.append(difference)

    def gone(self, resource: str, kind: str, *commands: str) -> None:
        self.add(Difference(resource, kind, _PRESENT, _ABSENT, list(commands)))

    def new(self, resource: str, kind: str, *commands: str) -> None:
        self.add(Difference(resource, kind, _ABSENT, _PRESENT, list(commands)))

    def skip(self, what: str, cause: object) -> None:
        self.problems.append(Failure(f"Did not compare {what}. {cause}"))

    def reservation(self, name: str, wanted: int | Unknown | None, live: int | None) -> None:
        if not isinstance(wanted, Unknown):
            order = (
                MendingOrder.LESS_RESERVED
                if (wanted or 0) < (live or 0)
                else MendingOrder.MORE_RESERVED
            )
            self._setting(Reservation(name), wanted, live, order)

    def provisioned(self, name: str, wanted: Mapping[str, int], live: Mapping[str, int]) -> None:
        for alias in sorted({*wanted, *live}):
            lowers = wanted.get(alias, 0) < live.get(alias, 0)
            order = MendingOrder.LESS_PROVISIONED if lowers else MendingOrder.USUAL
            self._setting(Provisioned(name, alias), wanted.get(alias), live.get(alias), order)

    def trigger(self, live: Trigger, enabled: bool | Unknown, cap: int | Unknown | None) -> None:
        if live.service == "sqs":
            self._setting(TriggerCap.of(live), cap, live.max_concurrency)
        if live.enabled is None:
            self.problems.append(in_transition(live))
        else:
            self._setting(TriggerSwitch.of(live), enabled, live.enabled)

    def keep_trigger_caps(self, triggers: Sequence[Trigger]) -> None:
        """`concurrency set` lowers queues' maximums too, so its mending puts those back."""
        for setting, difference in self._by_setting.items():
            if isinstance(setting, Reservation) and (cap := difference.expected.value):
                own = {each.uuid: each for each in triggers if each.function == setting.function}
                for uuid in fit_within(cap, list(own.values()), ChangeSet("", "")):
                    if (lowered := TriggerCap.of(own[uuid])) not in self._by_setting:
                        as_it_is = own[uuid].max_concurrency
                        difference.commands.append(lowered.command(self.aws, as_it_is))

    def stage(
        self,
        view: StageView,
        default: Throttle | Unknown | None,
        methods: Mapping[str, Throttle | Unknown | None],
        *,
        is_whole: bool = True,
    ) -> None:
        """A method differs only if, under the wanted default, its limit would."""
        account, inherited = view.account, view.default.throttle
        if not isinstance(default, Unknown):
            self.compared += 1
            inherited = in_effect(default, account, account)
            if inherited != view.default.throttle:
                self._throttle(view, None, default, own_default(view))
        live = own_throttles(view)
        served = {method.name for method in view.methods}
        for method in sorted({*methods, *(live if is_whole else ())}):
            wanted = methods.get(method)
            if isinstance(wanted, Unknown):
                continue
            self.compared += 1
            limits = {in_effect(each, inherited, account) for each in (wanted, live.get(method))}
            if len(limits) == 1:
                continue
            if view.deployed is None or method in served:
                self._throttle(view, method, wanted, live.get(method))
            else:
                self.gone(str(view.stage), method)

    def plan(
        self, live: UsagePlan, throttle: Throttle | Unknown | None, quota: Quota | Unknown | None
    ) -> None:
        if not isinstance(throttle, Unknown):
            # A method's throttle needs the plan's, which so comes first and goes last.
            order = MendingOrder.USUAL if throttle else MendingOrder.LAST
            setting = PlanThrottle(live.id, live.name)
            self._setting(setting, stored(throttle), stored(live.throttle), order)
        if not isinstance(quota, Unknown):
            self._setting(PlanQuota(live.id, live.name), stored(quota), stored(live.quota))

    def plan_methods(
        self, plan: UsagePlan, stage: PlanStage, api: str, wanted: Mapping[str, Throttle | None]
    ) -> None:
        for method in sorted({*wanted, *stage.methods}):
            setting = PlanMethodThrottle(plan.id, plan.name, stage.api_id, stage.stage, method, api)
            self._setting(setting, stored(wanted.get(method)), stored(stage.methods.get(method)))

    def touches(self, settings: Iterable[Setting[Any]]) -> bool:
        """Whether any of these is among those that differ."""
        resources = {difference.resource for difference in self._found}
        return any(setting.resource in resources for setting in settings)

    def _setting(
        self,
        setting: Setting[Any],
        wanted: Any,
        live: Any,
        order: MendingOrder = MendingOrder.USUAL,
    ) -> None:
        if isinstance(wanted, Unknown):
            return
        self.compared += 1
        if not setting.same(wanted, live):
            sides = Side(wanted, setting.show(wanted)), Side(live, setting.show(live))
            commands = list(filter(None, [setting.command(self.aws, wanted)]))
            difference = Difference(setting.resource, setting.label, *sides, commands, order)
            self._by_setting[setting] = difference
            self.add(difference)

    def _throttle(
        self, view: StageView, method: str | None, wanted: Throttle | None, live: Throttle | None
    ) -> None:
        within = in_effect(wanted, view.default.throttle, view.account)
        numbers = within.as_options if wanted else {}
        words = "stage set" if wanted else "stage unset"
        command = self.aws.command(
            words, view.api.handle, view.stage.name, **numbers, method=method
        )
        sides = limit_side(wanted), limit_side(live)
        self.add(Difference(str(view.stage), method or "default throttle", *sides, [command]))


def limit_side(throttle: Throttle | None) -> Side:
    return Side(stored(throttle), str(throttle or "not set"))


def in_transition(trigger: Trigger) -> Failure:
    return Failure(
        f"Trigger {trigger.source} of {trigger.function} is {trigger.state.lower()}, which does "
        "not tell whether it is on. Try again in a minute."
    )
