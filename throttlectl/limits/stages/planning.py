"""`stage set`, `unset` and `clamp`, as change sets."""

from collections.abc import Sequence
from dataclasses import dataclass

from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Kind, Throttle
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.bucket import default_burst
from throttlectl.common.errors import NotFound, Refused
from throttlectl.common.text import listing
from throttlectl.limits.stages import advice, entries
from throttlectl.limits.stages.entries import Value, stored, value_of
from throttlectl.limits.stages.entry_settings import EntryThrottle, address
from throttlectl.limits.stages.keys import key_of, throttled_as
from throttlectl.limits.stages.names import find_method, parse_method
from throttlectl.limits.stages.settings import RestThrottle, V2Throttle
from throttlectl.limits.stages.view import StageView


@dataclass(frozen=True)
class WantedThrottle:
    rate: float
    burst: int | None

    def within(self, account: Throttle) -> Throttle:
        """The throttle asked for, with any missing burst filled in. It must fit the account's."""
        twice = min(default_burst(self.rate), account.burst)
        throttle = Throttle(self.rate, twice if self.burst is None else self.burst)
        if throttle.capped_by(account) != throttle:
            raise Refused(
                f"A stage cannot have more than the account's limit ({account}), so nothing was "
                "changed. Choose less, or ask AWS for more (Service Quotas, L-8A5B8E43)."
            )
        return throttle

    def replacing(self, old: Throttle, account: Throttle) -> Throttle:
        """The throttle to put in the place of `old`.

        Unless the rate rises, a burst that was left out never rises. So repeating a command changes
        nothing.
        """
        new = self.within(account)
        if self.burst is None and new.rate <= old.rate and old.burst > 0:
            return Throttle(new.rate, min(new.burst, old.burst))
        return new


def plan_set(
    aws: Aws, view: StageView, methods: Sequence[str], wanted: WantedThrottle
) -> ChangeSet:
    draft = _StageDraft("stage set", view, methods)
    for key in draft.keys_for(methods):
        draft.add(key, stored(wanted.replacing(draft.in_force(key), view.account)))
    if not methods:
        default = wanted.replacing(view.default.throttle, view.account)
        own_throttles = _own_throttles(view)
        if own_throttles:
            names = listing((f"{name} ({own})" for name, own in own_throttles.items()), most=10)
            text = f"The default does not reach methods with a limit of their own: {names}."
            if any(own.capped_by(default) != own for own in own_throttles.values()):
                numbers = default.as_options
                clamp = aws.command("stage clamp", view.api.handle, view.stage.name, **numbers)
                draft.change_set.warn(f"{text} To lower those too:", clamp)
            else:
                draft.change_set.note(text)
    return draft.finished()


def plan_clamp(view: StageView, methods: Sequence[str], wanted: WantedThrottle) -> ChangeSet:
    draft, ceiling = _StageDraft("stage clamp", view, methods), wanted.within(view.account)
    dead = {entry.key for entry in view.dead_entries}
    everything = [key for key in {DEFAULT_KEY: None, **view.stage.entries} if key not in dead]
    for key in draft.keys_for(methods) if methods else everything:
        entry, old = view.stage.entries.get(key), draft.in_force(key)
        own = entry.throttle if entry and key != DEFAULT_KEY else None
        if own == NO_THROTTLE and not (draft.is_rest or methods):
            continue  # This route has no throttle of its own, so it follows the default down.
        # On a REST method, -1 may mean the default or no limit. Writing numbers is safe either way.
        is_unsure = draft.is_rest and own is not None and min(own.rate, own.burst) < 0
        if is_unsure or old.capped_by(ceiling) != old:
            draft.add(key, stored(old.capped_by(ceiling)))
    if not draft.change_set.steps:
        draft.change_set.note(f"Nothing is above {ceiling}, and a clamp never raises a limit.")
    return draft.finished(whole_stage=ceiling.blocks_everything and not methods)


def plan_unset(view: StageView, methods: Sequence[str]) -> ChangeSet:
    draft, stage = _StageDraft("stage unset", view, methods), view.stage
    for key in draft.keys_for(methods, include_dead=True):
        entry = stage.entries.get(key)
        if entry is None or (key == DEFAULT_KEY and not view.has_default):
            continue
        if not draft.is_rest and entry in view.dead_entries:
            draft.removes_dead_routes = True
        elif not draft.is_rest and key == DEFAULT_KEY:
            draft.add(key, stored(view.account))
            advice.note_nearest_default(draft.change_set, view.account)
        elif entries.is_only_a_throttle(stage, entry):
            draft.add(key, None)
        else:
            draft.add(key, stored(NO_THROTTLE))
            if entry.throttle != NO_THROTTLE:
                draft.change_set.note("Caching, logging and metrics stay as they are.")
    if draft.change_set.steps and methods:
        source = "the stage's default" if view.has_default else "the account's limit"
        draft.change_set.note(f"What then applies is {source}: {view.default.throttle}.")
    elif not methods and (own_throttles := _own_throttles(view)):
        draft.change_set.note(
            f"Methods keep a limit of their own: {listing(own_throttles, most=10)}."
        )
    return draft.finished()


def _own_throttles(view: StageView) -> dict[str, Throttle]:
    """The throttles of the methods that the stage's default does not reach, by method."""
    return {
        method.name: method.limit.throttle for method in view.methods if method.has_own_throttle
    }


class _StageDraft:
    """A change set for one stage, while its steps and notes are being gathered."""

    def __init__(self, action: str, view: StageView, methods: Sequence[str]) -> None:
        self.view, self.stage = view, view.stage
        self.is_rest = view.api.kind is Kind.REST
        self.change_set = ChangeSet(action, f"{view.stage} {listing(methods, most=2)}".strip())
        self.removes_dead_routes = False

    def keys_for(self, typed: Sequence[str], include_dead: bool = False) -> list[str]:
        """The entries behind these methods, present or not; with none, the default."""
        if not typed:
            return [DEFAULT_KEY]
        names = []
        for each in typed:
            names += self._methods(each, include_dead)
        keys = []
        for name in dict.fromkeys(names):
            own = [entry.key for entry in self.view.entries_of(name)]
            if len(own) > 1:
                self.change_set.note(f"{name} has an entry under each of {listing(own)}.")
            keys += own or [key_of(self.view.api.kind, name)]
        return keys

    def in_force(self, key: str) -> Throttle:
        entry = self.stage.entries.get(key)
        return (entry.throttle if entry else NO_THROTTLE).or_else(self.view.default.throttle)

    def add(self, key: str, after: Value) -> None:
        before = value_of(self.stage.entries.get(key))
        self.change_set.add(self._setting(key, before, after), before, after)

    def finished(self, whole_stage: bool = False) -> ChangeSet:
        change_set, view = self.change_set, self.view
        keys = [s.setting.key for s in change_set.steps if isinstance(s.setting, EntryThrottle)]
        if DEFAULT_KEY in keys and change_set.action != "stage unset":
            if not entries.throttle_of(change_set.steps[0].after).blocks_everything:
                change_set.note("The default applies to each method separately, not to their sum.")
            if not (self.is_rest or view.has_default):
                change_set.warn(
                    "AWS cannot unset this default again. An undo can only write the account's "
                    f"limit ({view.account})."
                )
        advice.warn_of_consequences(change_set, str(self.stage), view.api.kind, whole_stage)
        if not self.is_rest and (keys or self.removes_dead_routes):
            removals = (advice.removal_of(self.stage, entry) for entry in view.dead_entries)
            advice.remove_dead_routes_first(change_set, removals)
        if self.stage.managed and change_set.steps:
            change_set.warn("API Gateway manages this quick-create stage, and may refuse.")
        return change_set

    def _methods(self, typed: str, include_dead: bool) -> list[str]:
        """The names under which the stage throttles what the user typed.

        With `include_dead`, a deleted route whose settings are left over counts too.
        """
        view, kind = self.view, self.view.api.kind
        deployed = view.deployed or ()
        dead = {view.name_of(entry) for entry in view.dead_entries} if include_dead else set()
        if typed.strip() in dead:
            leftover = [typed.strip()]
        elif dead:
            leftover = list(dead & {parse_method(kind, typed)})
        else:
            leftover = []
        try:
            name = find_method(self.stage, deployed, leftover[0] if leftover else typed)
        except NotFound:
            if leftover:
                return leftover
            raise
        names = throttled_as(kind, name, {method.name for method in deployed})
        if names != [name] and not include_dead:
            self.change_set.note(f"A REST API throttles {name} verb by verb: each gets this limit.")
        return names + leftover

    def _setting(self, key: str, before: Value, after: Value) -> EntryThrottle:
        stage, entry = self.stage, self.stage.entries.get(key)
        options = entry.options if entry else entries.inherited_options(stage, key)
        if self.is_rest:
            refuses_cache = entries.escapes_stage_cache(stage, key)
            return RestThrottle(**address(stage, key), options=options, refuses_cache=refuses_cache)
        undo_rebuilds = entries.needs_rebuilding(key, before)
        return V2Throttle(
            **address(stage, key),
            options=options,
            account=stored(self.view.account),
            when_absent=after if undo_rebuilds else None,
            rebuilds=undo_rebuilds or entries.needs_rebuilding(key, after),
        )
