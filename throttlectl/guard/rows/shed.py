"""A shedder's two items: the policy, which operators write, and the state, which the fleet writes.

They are separate items, so neither writer can overwrite the other. Their keys hold no `#`, and
every tenant's key holds at least two.
"""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast, get_args

from . import wire

Priority = Literal["low", "normal", "high", "critical"]
Mode = Literal["enforce", "observe", "off"]
Tiers = tuple[int, int, int]
"""The latencies in milliseconds from which low, normal and high priority may be shed."""

PRIORITIES: tuple[Priority, ...] = get_args(Priority)
SHEDDABLE = PRIORITIES[:-1]
DEFAULT_TIERS_MS: Tiers = (500, 600, 1000)
MAX_TIER_MS = 900_000  # This is Lambda's longest timeout.
DEFAULT_SHEDDER = "default"
POLICY_VERSION = 1

REFRESH_SECONDS = (4.0, 6.0)
"""An environment reads both items again after a random time in this range."""
SILENCE_SECONDS = 10.0
"""State older than this describes the past, and its level starts to fall."""
SILENT_RECOVERY_PER_SECOND = 0.05

SAMPLED_AT = "sampledAt"
REVISION = "revision"

_NAME = r"[A-Za-z0-9_.:-]{1,128}"
_CALLS = "callsMs"
_TIER_NAMES = tuple(f"{priority}TierMs" for priority in SHEDDABLE)
_MIX_NAMES = tuple(f"{priority}Requests" for priority in PRIORITIES)


def policy_key(name: str = DEFAULT_SHEDDER) -> str:
    return _key("policy", name)


def state_key(name: str = DEFAULT_SHEDDER) -> str:
    return _key("state", name)


def shedder_name(key: str) -> str | None:
    """The shedder that a key belongs to, or None for any other key."""
    match = re.fullmatch(f"throttlectl:shed:(?:policy|state):({_NAME})", key)
    return match[1] if match else None


def check_tiers(tiers_ms: Tiers) -> None:
    whole = len(tiers_ms) == len(SHEDDABLE) and all(type(tier) is int for tier in tiers_ms)
    if not whole or not 0 < tiers_ms[0] <= tiers_ms[1] <= tiers_ms[2] <= MAX_TIER_MS:
        raise ValueError(
            f"tiers must be three whole numbers of milliseconds from 1 to {MAX_TIER_MS}, "
            f"lowest first, such as {DEFAULT_TIERS_MS}; got {tiers_ms}"
        )


@dataclass(frozen=True)
class ShedPolicy:
    """What an operator has asked for. With no item stored, `ShedPolicy()` applies."""

    mode: Mode = "enforce"
    """`observe` logs what it would shed and refuses nothing; `off` also stops sampling."""
    tiers_ms: Tiers | None = None
    """None leaves the handler's own tiers in force."""
    forced_share: float | None = None
    """Shed exactly this share (0 to 1) of every priority but critical, whatever the latency."""

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise ValueError(f"mode must be one of {', '.join(get_args(Mode))}; got {self.mode!r}")
        if self.tiers_ms is not None:
            check_tiers(self.tiers_ms)
        if self.forced_share is not None and not 0 <= self.forced_share <= 1:
            raise ValueError(f"a forced share must be from 0 to 1; got {self.forced_share}")

    def to_item(self, name: str = DEFAULT_SHEDDER) -> dict[str, Any]:
        """The whole item, for PutItem. It has no TTL: a policy stays until it is removed."""
        return wire.to_wire(
            {
                wire.KEY: policy_key(name),
                "version": POLICY_VERSION,
                "mode": self.mode,
                "forcedShare": self.forced_share,
                **dict(zip(_TIER_NAMES, self.tiers_ms or (), strict=False)),
            }
        )


def parse_policy(item: wire.Item) -> ShedPolicy:
    """Read a stored policy. Attributes that a later release adds to this version are ignored."""
    version = wire.integer(item, "version")
    if version != POLICY_VERSION:
        raise wire.RowError(
            f"{wire.key_of(item)} has format version {version}, and this release reads version "
            f"{POLICY_VERSION}; upgrade throttlectl, or delete the item"
        )
    try:
        mode = cast(Mode, wire.text(item, "mode"))
        return ShedPolicy(mode, _parse_tiers(item), wire.real(item, "forcedShare"))
    except ValueError as error:
        raise wire.RowError(f"{wire.key_of(item)} is not a valid policy: {error}") from error


class Call(NamedTuple):
    """One call to the dependency."""

    ms: int
    timed_out: bool = False


@dataclass(frozen=True)
class ShedState:
    """What the fleet has measured and decided. With no item stored, `ShedState()` applies."""

    level: float = 0.0
    """0 to 3: at 1.25 all of low priority is shed, and a quarter of normal. See `level_at`."""
    latency_ms: float | None = None
    """The latency of the last complete window."""
    updated_at: float = 0.0
    """When that window closed; 0 if none has."""
    sampled_at: float = 0.0
    """When an environment last reported."""
    tiers_ms: Tiers | None = None
    """The tiers that the last reporter was using."""
    mix: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    """A fading count of sampled requests for each of `PRIORITIES`; only the ratios matter."""

    # The remaining fields are the controller's working memory.
    revision: int = 0
    window_opened_at: float = 0.0
    window_min_ms: float = 0.0
    """Environments that run 0.1 steer by this, and they may share the item."""
    window_samples: int = 0
    calls: tuple[Call, ...] = ()
    """The latest calls, oldest first. An environment that runs 0.1 drops them when it reports."""
    lagged_level: float = 0.0
    base_level: float = 0.0
    tier_reached_at: float = 0.0
    aim_met_at: float = 0.0
    stuck_seconds: float = 0.0

    def is_fresh(self, now: float) -> bool:
        return now - self.updated_at <= SILENCE_SECONDS

    def level_at(self, now: float) -> float:
        """The level in force. It falls without samples, so shedding everything cannot last."""
        silence = abs(now - self.updated_at) - SILENCE_SECONDS
        if silence <= 0:
            return self.level
        return max(0.0, self.level - silence * SILENT_RECOVERY_PER_SECOND)

    def to_item(self, name: str = DEFAULT_SHEDDER) -> dict[str, Any]:
        return wire.to_wire(
            {
                wire.KEY: state_key(name),
                wire.EXPIRES_AT: int(self.sampled_at) + 7 * 86_400,
                "latencyMs": self.latency_ms,
                _CALLS: " ".join(map(_call_text, self.calls)) or None,
                **{stored: getattr(self, field) for field, stored in (_REALS | _COUNTS).items()},
                **dict(zip(_TIER_NAMES, self.tiers_ms or (), strict=False)),
                **dict(zip(_MIX_NAMES, self.mix, strict=True)),
            }
        )


# These two tables map a field of `ShedState` to the attribute that stores it.
_REALS = {
    "level": "level",
    "updated_at": "updatedAt",
    "sampled_at": SAMPLED_AT,
    "window_opened_at": "windowOpenedAt",
    "window_min_ms": "windowMinMs",
    "lagged_level": "laggedLevel",
    "base_level": "baseLevel",
    "tier_reached_at": "tierReachedAt",
    "aim_met_at": "aimMetAt",
    "stuck_seconds": "stuckSeconds",
}
_COUNTS = {"revision": REVISION, "window_samples": "windowSamples"}


def parse_state(item: wire.Item) -> ShedState:
    fields: dict[str, Any] = {
        **{field: wire.real(item, stored) or 0.0 for field, stored in _REALS.items()},
        **{field: wire.integer(item, stored) or 0 for field, stored in _COUNTS.items()},
    }
    return ShedState(
        latency_ms=wire.real(item, "latencyMs"),
        tiers_ms=_parse_tiers(item),
        mix=tuple(wire.real(item, name) or 0.0 for name in _MIX_NAMES),
        calls=_parse_calls(item),
        **fields,
    )


def shed_share(policy: ShedPolicy, state: ShedState, priority: Priority, now: float) -> float:
    """The share of a priority's callers that is refused (in `observe` mode: that would be)."""
    if priority == "critical" or policy.mode == "off":
        return 0.0
    if policy.forced_share is not None:
        return policy.forced_share
    return min(1.0, max(0.0, state.level_at(now) - PRIORITIES.index(priority)))


def _key(kind: str, name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError(
            f"a shedder's name is 1 to 128 letters, digits, '_', '.', ':' or '-'; got {name!r}"
        )
    return f"throttlectl:shed:{kind}:{name}"


def _call_text(call: Call) -> str:
    return f"{call.ms}t" if call.timed_out else str(call.ms)


def _parse_calls(item: wire.Item) -> tuple[Call, ...]:
    found = re.findall(r"([0-9]+)(t?)", wire.text(item, _CALLS) or "")
    return tuple(Call(int(ms), bool(mark)) for ms, mark in found)


def _parse_tiers(item: wire.Item) -> Tiers | None:
    low, normal, high = (wire.integer(item, name) or 0 for name in _TIER_NAMES)
    return (low, normal, high) if low or normal or high else None
