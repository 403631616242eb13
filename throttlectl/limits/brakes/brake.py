"""What a brake is, and how long what waits behind it can last."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from throttlectl.account.backlog import Backlog
from throttlectl.account.load import Load


@dataclass(frozen=True)
class Brake:
    function: str
    cap: int | None = None
    """The lower reservation, if there is one. 0 stops the function."""
    maximums: Mapping[str, int] = field(default_factory=dict)
    """The lower maximum concurrency of some triggers, by id. 0 pauses a trigger."""
    also_stopping: frozenset[str] = frozenset()
    """The functions that the same command stops, which therefore take nobody's failed events."""

    def joined_with(self, other: "Brake") -> "Brake":
        maximums = dict(self.maximums)
        for uuid, maximum in other.maximums.items():
            maximums[uuid] = min(maximum, maximums.get(uuid, maximum))
        return Brake(self.function, other.cap if self.cap is None else self.cap, maximums)

    def halts(self, uuid: str) -> bool:
        return self.cap == 0 or self.maximums.get(uuid) == 0

    def share_served(self, load: Load) -> float:
        """The share of the function's work that fits under the cap."""
        if self.cap is None or self.cap >= load.needed:
            return 1
        return self.cap / load.needed


def is_lower(after: int | None, before: int | None) -> bool:
    """For caps, where None is no cap at all."""
    return after is not None and (before is None or after < before)


def seconds_until_loss(seconds_left: float, share_served: float) -> float | None:
    """None if the consumer keeps up.

    While only a share of the arrivals is served, the oldest item still waiting grows older by the
    rest of each second.
    """
    return None if share_served >= 1 else seconds_left / (1 - share_served)


def seconds_until_slowed_loss(brake: Brake, load: Load, backlog: Backlog) -> float | None:
    """For a trigger that goes on reading, more slowly. None if it keeps up."""
    uuid = backlog.trigger.uuid
    share = brake.share_served(load)
    queue = load.queues.get(uuid)
    if queue is None:
        # The arrivals of a stream, or of another account's queue, are not known apart.
        return seconds_until_loss(backlog.seconds_left, share)
    slots = float(brake.maximums.get(uuid, "inf"))
    if brake.cap is not None:
        spare = max(0, brake.cap - load.needed)
        slots = min(slots, queue.arriving * share + spare)
    work_waiting = (backlog.waiting or 0) * queue.seconds_a_message
    is_slowed = not queue.in_use or slots < queue.in_use
    if is_slowed and work_waiting > slots * backlog.seconds_left:
        # The messages that wait may all be as old as the oldest.
        return backlog.seconds_left
    return seconds_until_loss(backlog.seconds_left, slots / queue.arriving if queue.arriving else 1)
