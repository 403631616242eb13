"""Saying what could not be read."""

from collections import defaultdict
from collections.abc import Iterable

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
