"""What the checks on one brake found."""

import time
from dataclasses import dataclass, field

from throttlectl.common.errors import Failure, Note
from throttlectl.common.text import moment, span

CONSENT_WITHIN_SECONDS = 3600
# With more time than this, how to buy more is not worth the lines.
ADVICE_WITHIN_SECONDS = 24 * 3600


@dataclass
class Assessment:
    notes: list[Note] = field(default_factory=list)
    """What waits, and until when."""
    losses: list[str] = field(default_factory=list)
    """Sentences on what would be lost within the hour."""
    doubts: list[Failure] = field(default_factory=list)
    """Checks that mattered, and failed."""
    afterwords: list[Note] = field(default_factory=list)
    """What holds once the brake is on."""
    event_lifetime: int | None = None
    """If a stop would drop asynchronous events: how long they could wait under a cap instead."""


def deadline(seconds: float) -> str:
    return f"{moment(time.time() + seconds)} (in {span(seconds)})"
