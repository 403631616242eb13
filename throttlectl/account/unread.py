"""Saying what could not be read."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from throttlectl.common.errors import Failure
from throttlectl.common.text import listing

Unread = tuple[str, Failure]
"""What is unknown, such as "the triggers", and why."""


def by_cause(unread: Iterable[Unread]) -> list[Failure]:
    """One message for each cause, which names all that it hid."""
    names: dict[str, list[str]] = defaultdict(list)
    for name, failure in unread:
        names[failure.message].append(name)
    return [Failure(f"Could not read {listing(each)}. {cause}") for cause, each in names.items()]


def not_allowed_words(refused: Sequence[Unread]) -> list[str]:
    """A line, if need be, for what another account hides. No policy of ours can grant that."""
    names = listing((what for what, _ in refused), 2)
    return [f"Not allowed to check {names}."] if refused else []


def unread_json(unread: Iterable[Unread]) -> list[dict[str, str]]:
    return [{"resource": what, "error": str(why)} for what, why in unread]
