"""A change set and its outcome, in words and as JSON."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from throttlectl.aws.session import Aws
from throttlectl.changes.change_set import ChangeSet, Hazard, Step
from throttlectl.changes.events import State
from throttlectl.changes.log import ChangeLog
from throttlectl.changes.outcome import Outcome, Progress, Status
from throttlectl.changes.setting import Mode
from throttlectl.common.errors import Exit, Failure, Note, Tone
from throttlectl.common.text import count, listing
from throttlectl.output.blocks import Block, Format, Lines, Table

_STATUSES: dict[Status, tuple[str, Tone]] = {
    Status.APPLIED: ("done", "good"),
    Status.UNKNOWN: ("UNKNOWN", "bad"),
    Status.FAILED: ("FAILED", "bad"),
    Status.NOT_TRIED: ("not tried", "warning"),
    Status.NOT_NEEDED: ("not needed", "quiet"),
    Status.HELD: ("held back", "warning"),
    Status.ROLLED_BACK: ("put back", "warning"),
}
_MOST_NAMES_IN_A_COMMAND = 5
# Beyond these, a change is summed up. JSON, TSV and Markdown always list every step.
_MOST_RESOURCES_LISTED = 10
_MOST_NOTES = 30
_NOTES_IN_A_SUMMARY = 5


def heading(aws: Aws, change_set: ChangeSet) -> list[Block]:
    return [Note(change_set.title, tone="strong"), aws.describe(), ""]


def preview(change_set: ChangeSet, format_: Format) -> list[Block]:
    rows: list[tuple[Step, str, Tone]] = [(s, _caveat(s), "plain") for s in change_set.steps]
    notes = [
        *few_of(change_set.notes),
        *warnings(change_set.hazards),
        *few_of([problem.note for problem in change_set.problems]),
    ]
    return [*step_blocks(rows, format_), *([""] if rows and notes else []), *notes]


def warnings(hazards: Sequence[Hazard]) -> list[Note]:
    return few_of([Note(f"Warning: {h.message}", h.commands, "bad") for h in hazards])


def few_of(notes: Sequence[Note], most: int = _MOST_NOTES) -> list[Note]:
    """All of them, unless they would flood the screen. Then the gravest few, and a count."""
    if len(notes) <= most:
        return list(notes)
    gravest_first = sorted(notes, key=lambda note: (note.tone != "bad", note.tone != "warning"))
    shown, rest = gravest_first[:_NOTES_IN_A_SUMMARY], gravest_first[_NOTES_IN_A_SUMMARY:]
    grave = sum(note.tone in ("bad", "warning") for note in rest)
    among = f", {count(grave, 'warning')} among them" if grave else ""
    text = f"{len(rest):,} more notes are not shown{among}. With -o json, all are listed."
    return [*shown, Note(text, tone="warning" if grave else "quiet")]


def rehearsal(outcome: Outcome) -> list[Block]:
    if not outcome.work:
        return ["Dry run: there is nothing to change."]
    return ["", *_held(outcome, "Would be left"), "Dry run: nothing was changed."]


def so_far(work: Sequence[Progress]) -> list[Block]:
    unfinished = {i.step.lane for i in work if i.status not in (Status.APPLIED, Status.NOT_NEEDED)}
    done = dict.fromkeys(i.step.setting.resource for i in work if i.step.lane not in unfinished)
    return [Note(f"Done so far: {listing(done)}.", tone="good")] if done else []


def result(outcome: Outcome, format_: Format) -> list[Block]:
    if not outcome.work:
        return ["Nothing to change."] if outcome.exit_code is Exit.DONE else []
    rows = [(item.step, *_STATUSES[item.status]) for item in outcome.work]
    return [*step_blocks(rows, format_), "", *few_of(_afterwords(outcome))]


def trouble(change_log: ChangeLog, outcome: Outcome) -> list[Block]:
    """Everything that kept the outcome from being whole, for stderr."""
    notes = few_of(_failures(outcome)) + few_of(_regrets(outcome)) + _held(outcome, "Left")
    notes += _spared(outcome) + history_denial(outcome.history_denial)
    if outcome.interrupted:
        notes.append(Note("Interrupted.", tone="warning"))
    if outcome.changed and (problem := outcome.sharing_problem):
        if outcome.change and outcome.change.open_entries:
            who = "no machine" if change_log.journal_problem else "only this machine"
            text = f"This change could not be shared, so {who} can undo it."
        else:
            text = "Its shared record could not be updated, so teammates may still see it as open."
        notes.append(Note(f"{text} A later run tries again. {problem}", tone="warning"))
    if outcome.exit_code in (Exit.FAILED, Exit.REFUSED, Exit.INTERRUPTED):
        notes.append(Note("Nothing was changed."))
    return list(notes)


def history_denial(denial: Failure | None) -> list[Note]:
    text = f"It is closed, but will be missing from your teammates' history. {denial}"
    return [Note(text, tone="warning")] if denial else []


def way_back(change_log: ChangeLog, outcome: Outcome) -> list[Block]:
    change_set, command = outcome.change_set, _undo_command(change_log, outcome)
    if change_set.undoes and any(
        e.is_in_play for e in change_log.entries if e.change.id in change_set.undoes
    ):
        is_partial = outcome.changed and outcome.exit_code is not Exit.DONE
        return ["What was not put back stays open. Run this again to finish."] if is_partial else []
    if change_set.undoes and outcome.changed:
        closed = dict.fromkeys(
            e.change for e in change_log.entries if e.change.id in change_set.undoes
        )
        return [f"Closed: {listing(f'{change.id} ({change.title})' for change in closed)}."]
    if not (command and outcome.change):
        return []
    verb = "restore" if " restore " in command else "undo"
    kept = " It is kept, not open." if change_set.keep else ""
    return [Note(f"This is change {outcome.change.id}.{kept} To {verb}:", (command,))]


def document(change_log: ChangeLog, outcome: Outcome, dry_run: bool) -> dict[str, Any]:
    aws, change_set = change_log.aws, outcome.change_set
    return {
        "id": outcome.change.id if outcome.change else None,
        "action": change_set.action,
        "account": aws.account,
        "region": aws.region,
        "endpoints": aws.endpoints,
        "dry_run": dry_run,
        "steps": [
            step_document(item.step)
            | {"status": item.status, "error": item.error and str(item.error)}
            for item in outcome.work
        ],
        "held": [
            {"resource": h.lane, "message": h.message, "waiver": h.waiver} for h in outcome.held
        ],
        "problems": [str(problem) for problem in change_set.problems],
        "notes": [note.text for note in change_set.notes + _afterwords(outcome)],
        "shared": outcome.is_shared,
        "undo": _undo_command(change_log, outcome),
    }


def step_document(step: Step) -> dict[str, Any]:
    setting = step.setting
    return {
        "resource": setting.resource,
        "setting": setting.label,
        "kind": setting.kind,
        "before": step.before,
        "after": step.after,
    }


def step_blocks(
    rows: Sequence[tuple[Step, str, Tone]], format_: Format, in_full: bool = False
) -> list[Block]:
    """Steps, each with a remark. For people they are plain lines, which need no slow import."""
    if not rows:
        return []
    if format_ in (Format.TSV, Format.MARKDOWN):
        cells = [
            (s.setting.resource, s.setting.label, *map(s.setting.show, (s.before, s.after)), remark)
            for s, remark, _ in rows
        ]
        return [Table(("Resource", "Setting", "Before", "After", "Status"), cells)]
    if not in_full and len({step.lane for step, _, _ in rows}) > _MOST_RESOURCES_LISTED:
        return [_summary(rows)]
    label_width = max(len(step.setting.label) for step, _, _ in rows)
    value_width = max(len(step.transition) for step, _, _ in rows)
    by_resource: dict[str, list[tuple[str, Tone]]] = defaultdict(list)
    for step, remark, tone in rows:
        line = f"  {step.setting.label:{label_width}}  {step.transition:{value_width}}  {remark}"
        by_resource[step.setting.resource].append((line.rstrip(), tone))
    return [Lines([(resource, "strong"), *lines]) for resource, lines in by_resource.items()]


def _summary(rows: Sequence[tuple[Step, str, Tone]]) -> Lines:
    """One line for each kind of step and how it went."""
    alike: dict[tuple[str, str, Tone], list[Step]] = defaultdict(list)
    for step, remark, tone in rows:
        alike[step.setting.kind, remark, tone].append(step)
    resources = list(dict.fromkeys(step.setting.resource for step, _, _ in rows))
    lines: list[tuple[str, Tone]] = [(listing(resources, most=3), "strong")]
    for (_, remark, tone), steps in alike.items():
        # "trigger orders" and "trigger jobs" are both a "trigger".
        by_position = zip(*(step.setting.label.split() for step in steps), strict=False)
        common = takewhile(lambda words: len(set(words)) == 1, by_position)
        label = " ".join(words[0] for words in common) or "setting"
        befores = {step.setting.show(step.before) for step in steps}
        afters = {step.setting.show(step.after) for step in steps}
        before, after = (next(iter(v)) if len(v) == 1 else "various" for v in (befores, afters))
        lines.append((f"  {len(steps):,} x {label}  {before} -> {after}  {remark}".rstrip(), tone))
    return Lines(lines)


def _caveat(step: Step) -> str:
    if not step.reversible:
        return "cannot be undone"
    return "if needed" if step.mode is Mode.IF_BLOCKED else ""


def _afterwords(outcome: Outcome) -> list[Note]:
    applied = {item.planned_id for item in outcome.work if item.status is Status.APPLIED}
    notes = [
        note
        for step, note in outcome.change_set.afterwords
        if (step.id in applied if step else applied)
    ]
    return list(dict.fromkeys(notes))


def _failures(outcome: Outcome) -> list[Note]:
    settings_by_error: dict[Note, list[str]] = defaultdict(list)
    for item in outcome.work:
        if item.error:
            settings_by_error[item.error.note].append(str(item.step.setting))
    failed = [
        Note(f"{listing(settings, most=3)}: {error.text}", error.commands, "bad")
        for error, settings in settings_by_error.items()
    ]
    return failed + [problem.note for problem in outcome.change_set.problems]


def _regrets(outcome: Outcome) -> list[Note]:
    missed = {
        i.planned_id
        for i in outcome.work
        if i.status in (Status.FAILED, Status.UNKNOWN, Status.NOT_TRIED)
    }
    return [note for step, note in outcome.change_set.regrets if step.id in missed]


def _spared(outcome: Outcome) -> list[Note]:
    spared = [str(item.step.setting) for item in outcome.work if item.was_spared]
    text = f"Left alone, because someone has just set another value: {listing(spared, most=30)}."
    return [Note(text, tone="warning")] if spared else []


def _held(outcome: Outcome, verb: str) -> list[Note]:
    lanes_by_waiver: dict[str, dict[str, None]] = defaultdict(dict)
    for hazard in outcome.held:
        lanes_by_waiver[hazard.waiver][hazard.lane] = None
    state = outcome.change_set.held_state
    return [
        Note(
            f"{verb} {state}: {listing(lanes, most=30)}. To go ahead all the same, add {waiver}.",
            tone="bad",
        )
        for waiver, lanes in lanes_by_waiver.items()
    ]


def _undo_command(change_log: ChangeLog, outcome: Outcome) -> str | None:
    change = outcome.change
    if not change or change.undoes or (change_log.journal_problem and outcome.sharing_problem):
        return None
    standing = [e for e in change.entries if e.is_unsettled or e.state is State.KEPT]
    names = list(dict.fromkeys(entry.step.setting.resource for entry in standing))
    if change.stop and not change.keep and 0 < len(names) <= _MOST_NAMES_IN_A_COMMAND:
        return change_log.aws.command("restore", *names)
    return change_log.aws.command("undo", change.id) if names else None
