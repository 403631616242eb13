"""`alarms apply`, as a change set."""

from collections.abc import Sequence

from throttlectl.aws.alarms import Alarm, Definition
from throttlectl.changes.change_set import ChangeSet
from throttlectl.common.errors import Refused
from throttlectl.common.text import count, listing
from throttlectl.limits.alarms.coverage import Coverage, is_ours
from throttlectl.limits.alarms.needs import Tuning
from throttlectl.limits.alarms.settings import AlarmSetting

DOLLARS_A_MONTH = 0.10
"""For each metric that an alarm reads, in most regions."""


def plan_alarms(coverage: Sequence[Coverage], topic: str, tuning: Tuning) -> ChangeSet:
    change_set = ChangeSet("alarms apply", topic.rpartition(":")[2], keep=True)
    added: list[int] = []
    theirs, muted = [], []
    for each in coverage:
        need, alarm = each.need, each.alarm
        wanted = need.definition(topic, tuning)
        if alarm is None:
            change_set.add(AlarmSetting(need.name), None, wanted)
            added.append(len(need.metrics))
        elif is_ours(alarm):
            updated = _updated(each, alarm, wanted, topic)
            change_set.add(AlarmSetting(alarm.name), alarm.definition, updated)
            if not alarm.actions_enabled:
                muted.append(alarm.name)
        elif each.status == "covered":
            theirs.append(need.resource)
        else:
            change_set.problems.append(
                Refused(
                    f"The alarm {alarm.name} is not throttlectl's, so it was left alone and "
                    f"{need.resource} is not covered. Rename or delete it, and run this again."
                )
            )
    if theirs:
        change_set.note(f"Your own alarms already cover {listing(dict.fromkeys(theirs))}.")
    if muted:
        change_set.warn(f"Someone has turned off the actions of {listing(muted)}. They stay off.")
    if added:
        change_set.note(
            f"{count(len(added), 'new alarm')} on {count(sum(added), 'metric')}: "
            f"about ${sum(added) * DOLLARS_A_MONTH:,.2f} a month."
        )
    return change_set


def _updated(coverage: Coverage, alarm: Alarm, wanted: Definition, topic: str) -> Definition:
    """Whatever someone has tuned by hand stays, unless it is what is out of date."""
    updated = dict(alarm.definition)
    if coverage.status == "outdated":
        source = ("Metrics", "Namespace", "MetricName", "Dimensions", "Statistic", "Period", "Unit")
        renewed = (*source, "ExtendedStatistic", "Threshold", "AlarmDescription")
        updated = {key: value for key, value in updated.items() if key not in renewed}
        updated |= {key: value for key, value in wanted.items() if key in renewed}
    if topic not in alarm.actions:
        others = [arn for arn in alarm.actions if ":sns:" not in arn]
        updated["AlarmActions"] = [topic, *others]
        # Whoever hears that it fired must be the one to hear that it cleared.
        on_ok = updated.get("OKActions", [])
        moved = [arn for arn in on_ok if ":sns:" in arn and arn in alarm.actions]
        if moved:
            updated["OKActions"] = [topic, *(arn for arn in on_ok if arn not in (*moved, topic))]
    return updated
