"""A shedder's policy: one item, which only operators write."""

from dataclasses import dataclass

from typing_extensions import TypedDict

from throttlectl.account.model import Account
from throttlectl.aws import counters
from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Step
from throttlectl.changes.setting import Setting
from throttlectl.guard import rows
from throttlectl.limits.shedding.view import exact_percent, parse_policy, read_items
from throttlectl.limits.tenants.tables import check_table_name


class StoredPolicy(TypedDict):
    mode: rows.Mode
    tiers_ms: list[int] | None
    forced_share: float | None


def store(policy: rows.ShedPolicy) -> StoredPolicy:
    tiers = None if policy.tiers_ms is None else list(policy.tiers_ms)
    return {"mode": policy.mode, "tiers_ms": tiers, "forced_share": policy.forced_share}


def load(stored: StoredPolicy | None) -> rows.ShedPolicy:
    """Raises ValueError for one that no shedder would take."""
    if stored is None:
        return rows.ShedPolicy()
    tiers = None
    if stored["tiers_ms"] is not None:
        low, normal, high = stored["tiers_ms"]
        tiers = low, normal, high
    return rows.ShedPolicy(stored["mode"], tiers, stored["forced_share"])


@dataclass(frozen=True)
class Policy(Setting[StoredPolicy | None]):
    kind = "shedding.policy"
    value_type = StoredPolicy | None

    table: str
    name: str

    def __post_init__(self) -> None:
        check_table_name(self.table)
        rows.policy_key(self.name)

    @property
    def resource(self) -> str:
        return self.table

    @property
    def label(self) -> str:
        return "shedder" if self.name == rows.DEFAULT_SHEDDER else f"shedder {self.name}"

    def read(self, aws: Aws) -> StoredPolicy | None:
        policy = parse_policy(read_items(aws, self.table, self.name)[0])
        return None if policy is None else store(policy)

    def write(self, aws: Aws, step: Step) -> None:
        if step.after is None:
            key = rows.to_wire({rows.KEY: rows.policy_key(self.name)})
            counters.delete_item(aws, self.table, key)
        else:
            counters.put_item(aws, self.table, load(step.after).to_item(self.name))

    def accepts(self, value: StoredPolicy | None) -> bool:
        try:
            load(value)
        except ValueError:
            return False
        return True

    def stops(self, value: StoredPolicy | None) -> bool:
        policy = load(value)
        return policy.mode == "enforce" and policy.forced_share == 1

    def show(self, value: StoredPolicy | None) -> str:
        policy = load(value)
        share, tiers = policy.forced_share, policy.tiers_ms
        parts = [
            {"enforce": "", "observe": "observe only", "off": "off"}[policy.mode],
            "" if share is None else f"forced {exact_percent(share)}",
            "" if tiers is None else f"tiers {'/'.join(map(str, tiers))} ms",
        ]
        return ", ".join(filter(None, parts)) or "automatic"

    def review_undo(self, account: Account, step: Step, change_set: ChangeSet) -> None:
        warn_of_forced_share(load(step.after), change_set)


def warn_of_forced_share(policy: rows.ShedPolicy, change_set: ChangeSet) -> None:
    if policy.mode == "enforce" and policy.forced_share:
        change_set.warn(
            f"{exact_percent(policy.forced_share)} of callers get a 503 on everything but critical "
            "requests, whatever the latency. This does not end by itself."
        )
