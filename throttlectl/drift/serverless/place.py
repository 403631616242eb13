"""Walking a serverless.yml, in which any value may be a variable that we cannot resolve."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import Field, RootModel

from throttlectl.common.text import did_you_mean, listing
from throttlectl.common.yaml_file import YamlFile, dotted, shown
from throttlectl.drift.differences import UNKNOWN, Remark, Remarks, Unknown

T = TypeVar("T")

Count = RootModel[Annotated[int, Field(ge=0, le=2**31 - 1)]]
Switch = RootModel[bool]
# The throttling plugin passes -1 on to AWS, where it means no throttle.
Rate = RootModel[Annotated[float, Field(ge=-1, le=2**31, allow_inf_nan=False)]]
Burst = RootModel[Annotated[int, Field(ge=-1, le=2**31 - 1)]]

_NOT_COMPARED = "it was not compared"
_LIKE_A_LIMIT = re.compile(
    r"thrott?l|rate.?limit|burst|quota|concur|max.?requests|usage.?plan", re.I
)


@dataclass(frozen=True)
class Place:
    """A value and where it is. What lies under a variable is that variable."""

    file: YamlFile
    remarks: Remarks
    value: Any
    location: tuple[str | int, ...] = ()

    def __getitem__(self, key: str) -> "Place":
        if self.is_variable:
            return self
        if self.value is not None and not isinstance(self.value, dict):
            raise self.wrong("should hold `key: value` lines")
        return self._child(key, (self.value or {}).get(key))

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def is_variable(self) -> bool:
        return isinstance(self.value, str) and "${" in self.value

    @property
    def is_intrinsic(self) -> bool:
        """CloudFormation works it out during the deploy."""
        return any(key == "Ref" or key.startswith("Fn::") for key in self.keys)

    @property
    def keys(self) -> list[str]:
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def line(self) -> int:
        return self.file.line(self.location)

    def items(self) -> Iterator["Place"]:
        """A list's items. A variable stands as the only one."""
        if self.is_variable:
            yield self
        elif isinstance(self.value, list):
            yield from (self._child(index, item) for index, item in enumerate(self.value))
        elif self:
            raise self.wrong("should be a list")

    def known(self, outcome: str = _NOT_COMPARED) -> bool:
        """Whether the value is in the file. If not, that is reported: ask only where it matters."""
        if self.is_variable:
            self.remarks.has_variables = True
            self.doubt(f"is {shown(self.value)}", outcome)
        elif self.is_intrinsic:
            self.doubt(f"comes from CloudFormation's {self.keys[0]}", outcome)
        return not (self.is_variable or self.is_intrinsic)

    def known_key(self) -> bool:
        """Like `known`, for the key that leads here."""
        key = self.location[-1]
        return Place(self.file, self.remarks, key, self.location).known()

    def read(self, kind: type[RootModel[T]]) -> T | Unknown | None:
        if not self.known():
            return UNKNOWN
        return self.file.validate(kind, *self.location).root if self else None

    def text(self) -> str | None:
        """None if it is absent or, with a report, unresolved."""
        if not (self and self.known()):
            return None
        if isinstance(self.value, dict | list):
            raise self.wrong("should be text")
        return str(self.value)

    def wrong(self, expected: str) -> Exception:
        cause = f"{dotted(self.location)} {expected}, but is {shown(self.value)}."
        return self.file.mistake(self.location, cause)

    def doubt(self, cause: str, outcome: str = _NOT_COMPARED) -> None:
        self.remarks.unresolved.add(self._remark(f"{cause}, so {outcome}."))

    def idle(self, advice: str) -> None:
        self.remarks.idle.add(self._remark(f"does nothing. {advice}"))

    def allow_only(self, *known: str, instead: dict[str, str] | None = None) -> None:
        """Every key here is meant as a limit, so any other is idle."""
        for key in self.keys:
            if key not in known and not self.is_intrinsic:
                meant = (instead or {}).get(key)
                hint = f"The key is {meant}." if meant else did_you_mean(key, known).strip()
                self[key].idle(hint or f"The keys here are {listing(known)}.")

    def flag_lookalikes(self, advice: str, known: Collection[str] = ()) -> None:
        """Among keys of all sorts, those that read as limits and are none."""
        for key in self.keys:
            if key not in known and _LIKE_A_LIMIT.search(key):
                self[key].idle(did_you_mean(key, known).strip() or advice)

    def _remark(self, predicate: str) -> Remark:
        key = dotted(self.location)
        return Remark(self.line, key, f"{key} {predicate}")

    def _child(self, step: str | int, value: Any) -> "Place":
        return Place(self.file, self.remarks, value, (*self.location, step))
