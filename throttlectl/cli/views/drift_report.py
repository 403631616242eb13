"""What `diff` prints."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from throttlectl.common.errors import Note
from throttlectl.common.text import count
from throttlectl.drift.comparison import Comparison
from throttlectl.drift.differences import Difference, Remark, Remarks
from throttlectl.output.blocks import Block, Cell, Table


@dataclass(frozen=True)
class DriftReport:
    file: str
    subject: str
    """The file, and which stage of it."""
    compared: int
    differences: Sequence[Difference]
    idle: Sequence[Remark]
    unresolved: Sequence[Remark]
    has_variables: bool
    errors: Sequence[str]
    unmendable: str
    """What to do about a difference that has no command."""

    @classmethod
    def of(
        cls,
        comparison: Comparison,
        file: str,
        subject: str,
        unmendable: str,
        remarks: Remarks | None = None,
    ) -> Self:
        remarks = remarks or Remarks()
        return cls(
            file,
            subject,
            comparison.compared,
            comparison.differences,
            sorted(remarks.idle),
            sorted(remarks.unresolved),
            remarks.has_variables,
            [problem.message for problem in comparison.problems],
            unmendable,
        )

    @property
    def in_sync(self) -> bool | None:
        if self.differences or self.idle:
            return False
        return None if self.unresolved or self.errors else True

    def document(self) -> dict[str, Any]:
        return {
            "in_sync": self.in_sync,
            "compared": self.compared,
            "differences": [
                {
                    "resource": each.resource,
                    "setting": each.setting,
                    "expected": each.expected.value,
                    "actual": each.actual.value,
                    "commands": each.commands,
                }
                for each in self.differences
            ],
            "idle_keys": [asdict(remark) for remark in self.idle],
            "unresolved": [asdict(remark) for remark in self.unresolved],
            "errors": list(self.errors),
        }

    def blocks(self) -> list[Block]:
        rows = [
            (d.resource, d.setting, d.expected.text, Cell(d.actual.text, d.actual.text, "warning"))
            for d in self.differences
        ]
        headline = self._headline()
        blocks: list[Block] = [headline] if rows else []
        blocks.append(Table(("Resource", "Setting", "File", "Account"), rows, headline))
        if commands := [command for each in self.differences for command in each.commands]:
            advice = "To match the file, run these in order. With --keep they leave no open change."
            blocks += ["", Note(advice, commands)]
        if stuck := [each for each in self.differences if not each.commands]:
            blocks += ["", f"No command mends {count(len(stuck), 'difference')}. {self.unmendable}"]
        for remark in self.idle:
            blocks += ["", Note(self.located(remark), tone="warning")]
        return blocks

    def located(self, remark: Remark) -> str:
        return f"{self.file}, line {remark.line}: {remark.message}"

    def _headline(self) -> str:
        limits = count(self.compared, "limit")
        if self.differences:
            return f"{count(len(self.differences), 'difference')} from {self.subject}:"
        if self.idle:
            return (
                f"{self.subject} does not deploy what it seems to, though no difference was found "
                f"in {limits}."
            )
        if self.in_sync is None:
            return f"Not everything was compared. No difference from {self.subject} in {limits}."
        if not self.compared:
            return f"{self.subject} has no function, API or usage plan to compare."
        return f"In sync with {self.subject}: {limits} compared."
