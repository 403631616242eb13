"""What a brake does to a function's asynchronous events."""

from throttlectl.account.async_events import AsyncEvents, Protection, Senders
from throttlectl.account.load import Load
from throttlectl.account.model import Account
from throttlectl.aws.invokers import LATEST, LONGEST_EVENT_AGE, SHORTEST_EVENT_AGE
from throttlectl.common.errors import Failure, Note
from throttlectl.common.parallel import each
from throttlectl.common.text import listing, span
from throttlectl.limits.brakes.assessment import CONSENT_WITHIN_SECONDS, Assessment, deadline
from throttlectl.limits.brakes.brake import Brake, seconds_until_loss


def assess_stopped_events(account: Account, brake: Brake, assessment: Assessment) -> None:
    """At 0, each event goes straight to a queue or destination, or else is dropped."""
    name = brake.function
    senders, protections = _senders_and_protections(account, brake, assessment)
    exposed = _exposed(senders, protections, assessment)
    if exposed:
        evidence = [phrase for each in exposed for phrase in senders.evidence[each.qualifier]]
        faults = [fault for each in exposed for fault in each.faults]
        lack = (
            listing(dict.fromkeys(faults)) or "it has no dead-letter queue or failure destination"
        )
        assessment.losses.append(
            f"At 0, Lambda drops its events and does not retry: "
            f"{listing(dict.fromkeys(evidence))}, and {lack}."
        )
        assessment.event_lifetime = min(_lifetime(each) for each in exposed)
        text = f"Asynchronous events to {_targets(name, exposed)} are now dropped."
        assessment.afterwords.append(Note(text, tone="warning"))
    for protection in protections:
        if protection.keepers and protection.qualifier in senders.evidence:
            keepers = listing(dict.fromkeys(protection.keepers))
            text = f"Asynchronous events to {_targets(name, [protection])} now go to {keepers}."
            assessment.afterwords.append(Note(text))


def assess_slowed_events(
    account: Account, brake: Brake, load: Load, assessment: Assessment
) -> None:
    """Under a cap, Lambda retries each event until it reaches its qualifier's maximum age."""
    name, share = brake.function, brake.share_served(load)
    # How long the last event of a burst like the worst recent one would wait.
    burst_wait = load.async_burst / brake.cap - 60 if brake.cap else 0
    if not load.gets_async_events or (share >= 1 and burst_wait <= SHORTEST_EVENT_AGE):
        return
    senders, protections = _senders_and_protections(account, brake, assessment)
    for protection in _exposed(senders, protections, assessment):
        lifetime, target = _lifetime(protection), _targets(name, [protection])
        seconds = seconds_until_loss(max(0, lifetime - load.async_age_seconds), share)
        if burst_wait > lifetime:
            seconds = lifetime if seconds is None else min(seconds, lifetime)
        if seconds is None:
            continue
        text = (
            f"A cap of {brake.cap} would not keep up with {name}'s arrivals. "
            f"Asynchronous events to {target} wait for up to {span(lifetime)}, and start to be "
            f"dropped at about {deadline(seconds)}."
        )
        commands: tuple[str, ...] = ()
        if lifetime < LONGEST_EVENT_AGE:
            text += " To buy time, let them wait longer:"
            lengthen = account.aws.aws_cli_command(
                "lambda update-function-event-invoke-config",
                function_name=target,
                maximum_event_age_in_seconds=LONGEST_EVENT_AGE,
            )
            commands = (lengthen,)
        assessment.notes.append(Note(text, commands, "warning"))
        if seconds <= CONSENT_WITHIN_SECONDS:
            loss = f"Asynchronous events to {target} start to be dropped within {span(seconds)}."
            assessment.losses.append(loss)


def _senders_and_protections(
    account: Account, brake: Brake, assessment: Assessment
) -> tuple[Senders, list[Protection]]:
    """The protection of each qualifier that gets asynchronous events, or may."""
    events = AsyncEvents(account, brake.function, brake.also_stopping)
    senders = events.senders()
    if unknown := senders.unchecked.get(None):
        assessment.doubts.append(unknown)
    qualifiers = dict.fromkeys([*senders.evidence, *filter(None, senders.unchecked)])
    protections = []
    for protection in each(events.protection, qualifiers):
        if isinstance(protection, Failure):
            assessment.doubts.append(protection)
        else:
            protections.append(protection)
    return senders, protections


def _exposed(
    senders: Senders, protections: list[Protection], assessment: Assessment
) -> list[Protection]:
    """Those known to get events that nothing keeps. Where that is not known, it is a doubt."""
    exposed = []
    for protection in protections:
        if protection.keepers:
            continue
        if protection.qualifier not in senders.evidence:
            assessment.doubts.append(senders.unchecked[protection.qualifier])
        elif protection.doubts:
            assessment.doubts += protection.doubts
        else:
            exposed.append(protection)
    return exposed


def _lifetime(protection: Protection) -> int:
    return protection.settings.max_age_seconds if protection.settings else LONGEST_EVENT_AGE


def _targets(name: str, protections: list[Protection]) -> str:
    return listing(name if p.qualifier == LATEST else f"{name}:{p.qualifier}" for p in protections)
