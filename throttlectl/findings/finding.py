"""Something that is wrong, and the commands that put it right."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from throttlectl.aws.session import Aws
from throttlectl.common.text import argument_list

Severity = Literal["info", "warning", "critical"]
RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}


@dataclass(frozen=True)
class Remedy:
    """A command held as data. `str(remedy)` can be pasted anywhere and still reach its account.

        Remedy.of(aws, "Raise its cap.", "concurrency set", "checkout", 200, keep=True)

    Two remedies are equal when they run the same command, however their purposes are worded.
    """

    aws: Aws = field(compare=False, repr=False)
    purpose: str = field(compare=False)
    """One sentence on what the command is for."""
    words: str
    """The command's name, such as "concurrency set"."""
    arguments: tuple[object, ...] = ()
    options: Mapping[str, object] = field(default_factory=dict, hash=False)
    """True is a bare flag. None and False are left out."""
    program: Literal["throttlectl", "aws"] = "throttlectl"

    @classmethod
    def of(
        cls, aws: Aws, purpose: str, words: str, /, *arguments: object, **options: object
    ) -> Self:
        return cls(aws, purpose, words, arguments, options)

    @classmethod
    def of_aws_cli(cls, aws: Aws, purpose: str, words: str, /, **options: object) -> Self:
        """For what only the AWS CLI can do, such as asking for a higher quota."""
        return cls(aws, purpose, words, (), options, "aws")

    def __str__(self) -> str:
        if self.program == "aws":
            return self.aws.aws_cli_command(self.words, **self.options)
        return self.aws.command(self.words, *self.arguments, **self.options)

    def argument_list(self) -> list[str]:
        """What to give `program` to run this, pinned to the account and region."""
        pins = {
            "profile": self.aws.profile,
            "region": self.aws.region,
            "account": self.aws.account if self.program == "throttlectl" else None,
            "endpoint_url": self.aws.target.endpoint_url,
        }
        return [*self.words.split(), *argument_list(self.arguments, {**self.options, **pins})]


@dataclass(frozen=True)
class Finding:
    rule: str
    """The rule's id. Waivers and dashboards hold these, so never rename one."""
    severity: Severity
    subject: str
    """What it is about, as a waiver names it: a function, "api:stage", or "account"."""
    evidence: str
    """What was seen, in whole sentences that name the subject."""
    remedies: Sequence[Remedy]
    """The best one first."""
    value: float | None = None
    """What was measured. None if the rule measures nothing, or there was no data."""
