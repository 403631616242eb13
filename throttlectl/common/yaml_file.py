"""The one reader of YAML files. Every mistake is reported with its file, line and cause."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from throttlectl.common.errors import UsageError
from throttlectl.common.text import did_you_mean, listing
from throttlectl.common.yaml_tree import Items, Keys, Mistake, parse

M = TypeVar("M", bound=BaseModel)
Location = Sequence[str | int]
"""The keys and list positions that lead to a value."""

MOST_BYTES = 4 * 2**20
_KEYS = "should hold `key: value` lines"
_EXPECTED = {
    "model_type": _KEYS,
    "model_attributes_type": _KEYS,
    "dict_type": _KEYS,
    "list_type": "should be a list",
    "tuple_type": "should be a list",
    "string_type": "should be text",
    "int_type": "should be a whole number",
    "int_parsing": "should be a whole number in plain digits",
    "int_from_float": "should be a whole number",
    "float_type": "should be a number",
    "float_parsing": "should be a number such as 1500 or 0.5",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
}


class Section(BaseModel):
    """Part of one of our own files. A key that it does not define is a mistake.

    Only plainly written numbers arrive as numbers. All else, `true` and dates included, arrives
    as text and takes its field's type, so do not use pydantic's strict types.
    """

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Keys):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    hint = did_you_mean(key, known) or f" The keys here are {listing(known, 20)}."
                    raise PydanticCustomError("unknown_key", "", {"key": key, "hint": hint})
        return data


@dataclass(frozen=True)
class YamlFile:
    name: str
    data: Any

    def line(self, location: Location) -> int:
        return self._follow(location)[0]

    def where(self, location: Location) -> str:
        return f"{self.name}, line {self.line(location)}"

    def mistake(self, location: Location, cause: str) -> UsageError:
        return UsageError(f"{self.where(location)}: {cause}")

    def validate(self, model: type[M], *location: str | int) -> M:
        """The value at `location` as a model. An empty one gives the model's defaults."""
        _, followed, value = self._follow(location)
        if len(followed) < len(location) or value is None:
            value = Keys()
        try:
            return model.model_validate(value)
        except ValidationError as invalid:
            # Of the ways in which a union failed, the one that got furthest is the one meant.
            errors = invalid.errors()
            related = [error for error in errors if error["loc"][:1] == errors[0]["loc"][:1]]
            furthest = max(related, key=lambda error: self._reach(location, error))
            raise self._explain((*location, *furthest["loc"]), furthest) from None

    def _reach(self, location: Location, error: Mapping[str, Any]) -> int:
        """How far into the file validation got before this error."""
        about_a_key = error["type"] in ("unknown_key", "missing")
        return len(self._follow((*location, *error["loc"]))[1]) + about_a_key

    def _explain(self, location: Location, error: Mapping[str, Any]) -> UsageError:
        subject = dotted(self._follow(location)[1]) or "the file"
        kind, found = error["type"], error["input"]
        if kind == "unknown_key":
            key, hint = error["ctx"]["key"], error["ctx"]["hint"]
            return self.mistake((*location, key), f"{subject} takes no key {shown(key)}.{hint}")
        if kind == "missing":
            return self.mistake(location, f"{subject} lacks the key {location[-1]!r}. Add it.")
        if kind in _EXPECTED or error["msg"].startswith("Input should"):
            expected = _EXPECTED.get(kind) or error["msg"].removeprefix("Input ")
            return self.mistake(location, f"{subject} {expected}, but is {shown(found)}.")
        cause = error["msg"].removeprefix("Value error, ").rstrip(".")
        return self.mistake(location, f"{subject}: {cause}.")

    def _follow(self, location: Location) -> tuple[int, list[str | int], Any]:
        """Walk to `location`, and return the line, the steps taken and the value there.

        Steps that are not in the file are skipped, because pydantic adds some of its own.
        """
        line, followed, value = 1, [], self.data
        for step in location:
            if isinstance(value, Keys | Items) and step in value.lines:
                line, value = value.lines[step], value[step]  # type: ignore[index]
                followed.append(step)
        return line, followed, value


def read_yaml(path: Path, cloudformation: bool = False) -> YamlFile:
    """`-` is standard input. With `cloudformation`, `!Ref x` reads as `{"Ref": "x"}`, and so on."""
    piped = str(path) == "-"
    name = "standard input" if piped else str(path)
    try:
        with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as stream:
            content = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    if len(content) > MOST_BYTES:
        raise UsageError(f"{name} is over the limit of {MOST_BYTES >> 20} MB. Check the path.")
    try:
        return YamlFile(name, parse(content, cloudformation))
    except Mistake as mistake:
        raise UsageError(f"{name}, line {mistake.line}: {mistake.cause}") from None


def dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    return "".join(steps).removeprefix(".")


def shown(value: object) -> str:
    """A value from a file, short enough for a message."""
    if value is None:
        return "empty"
    if isinstance(value, dict | list):
        return "a list" if isinstance(value, list) else "a set of keys"
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:50]}...{text[-7:]}"
