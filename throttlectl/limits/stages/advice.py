"""What a change and an undo both have to do, or say, before they write to a stage."""

from collections.abc import Iterable

from throttlectl.aws.apis import DEFAULT_KEY, Entry, Kind, Stage, Throttle
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Mode
from throttlectl.common.text import listing
from throttlectl.limits.stages.entries import throttle_of, value_of
from throttlectl.limits.stages.entry_settings import DeadRoute, EntryThrottle, address


def removal_of(stage: Stage, dead: Entry, undoes: tuple[str, ...] = ()) -> Step:
    """The step that removes a deleted route's settings.

    The step is optional: if it fails, AWS decides whether the update can still go ahead.
    """
    setting = DeadRoute(**address(stage, dead.key))
    return Step(setting, value_of(dead), None, Mode.OPTIONAL, reversible=False, undoes=undoes)


def remove_dead_routes_first(change_set: ChangeSet, removals: Iterable[Step]) -> None:
    if removals := list(removals):
        change_set.steps = removals + change_set.steps
        names = listing(s.setting.key for s in removals if isinstance(s.setting, DeadRoute))
        change_set.warn(
            f"The stage has settings for routes that no longer exist ({names}). AWS refuses "
            "every update and deploy until they are removed, which cannot be undone."
        )


def note_nearest_default(change_set: ChangeSet, account: Throttle) -> None:
    change_set.note(
        "AWS cannot unset this stage's default, so it gets the nearest thing: the account's "
        f"limit ({account})."
    )


def warn_of_consequences(
    change_set: ChangeSet, resource: str, kind: Kind, whole_stage: bool = False
) -> None:
    steps = [(s.setting, s.after) for s in change_set.steps if isinstance(s.setting, EntryThrottle)]
    if shut := [setting for setting, after in steps if throttle_of(after).blocks_everything]:
        names = [setting.method or "methods that follow the default" for setting in shut]
        scope = "" if whole_stage else f" for {listing(names)}"
        change_set.note(
            f"Rate 0 with burst 0 blocks everything: {resource} will answer 429 to every "
            f"request{scope}.",
            tone="bad",
        )
    if kind is not Kind.REST and any(setting.key == DEFAULT_KEY for setting, _ in steps):
        change_set.warn(
            "If Terraform or Pulumi manages this stage and sets no default throttle, its next "
            "apply may write rate 0 and burst 0, which blocks everything. Check before anyone "
            "applies."
        )
    if steps:
        change_set.afterwards("No deploy is needed, but it can take a minute or so to apply.")
