"""Fit an undo to the stage as it is now."""

from dataclasses import replace

from throttlectl.aws import apis
from throttlectl.aws.apis import DEFAULT_KEY, NO_THROTTLE, Kind, Stage
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.common.parallel import spawn
from throttlectl.limits.stages import advice
from throttlectl.limits.stages.entries import stored
from throttlectl.limits.stages.entry_settings import EntryThrottle


def review_stage(aws: Aws, first: EntryThrottle, change_set: ChangeSet) -> None:
    api = first.api
    if api.kind is not Kind.REST:
        reading_routes = spawn(apis.list_methods, aws, api, None)
        stage = first.fetch(aws)
        live_keys = {DEFAULT_KEY, *(route.name for route in reading_routes.result())}
        _fit_to_routes(stage, live_keys, change_set)
    elif any(step.after is None for step in change_set.steps):
        stage = first.fetch(aws)
        change_set.steps = [_fitted(stage, step, change_set) for step in change_set.steps]
    advice.warn_of_consequences(change_set, first.resource, api.kind)


def _fit_to_routes(stage: Stage, live_keys: set[str], change_set: ChangeSet) -> None:
    kept, closed_by_removal = [], {}
    for step in change_set.steps:
        setting = step.setting
        if not isinstance(setting, EntryThrottle):
            return  # Reviewed already.
        if setting.key in live_keys:
            kept.append(_fitted(stage, step, change_set))
        elif setting.key in stage.entries:
            closed_by_removal[setting.key] = step.undoes
        else:
            change_set.also_closes.append(step)
            change_set.warn(f"{setting} no longer exists, so there is nothing to put back.")
    change_set.steps = kept
    advice.remove_dead_routes_first(
        change_set,
        (
            advice.removal_of(stage, entry, closed_by_removal.get(key, ()))
            for key, entry in stage.entries.items()
            if key not in live_keys and (kept or key in closed_by_removal)
        ),
    )


def _fitted(stage: Stage, step: Step, change_set: ChangeSet) -> Step:
    setting = step.setting
    if not isinstance(setting, EntryThrottle) or not (live := stage.entries.get(setting.key)):
        return step
    if step.after is None and not setting.may_remove(stage, live):
        change_set.note(
            f"{setting} keeps its entry, with no throttle in it: its caching, logging or metrics "
            "have been changed since."
        )
        step = replace(step, after=stored(NO_THROTTLE))
    return setting.fit_undo(step, live, change_set)
