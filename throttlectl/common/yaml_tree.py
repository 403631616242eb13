"""PyYAML's events as plain values that remember their lines, within fixed limits.

YAML 1.1 reads `no` as false, `010` as 8 and `1:30` as 90. Here a scalar is a number only if it is
written just as that number prints; anything else stays text, for its field's type to judge.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.reader import ReaderError

# Both limits are measured with every alias expanded.
MOST_DEPTH = 64
MOST_VALUES = 500_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")
_STANDARD_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge)")
_TOO_DEEP = f"nested deeper than the limit of {MOST_DEPTH} levels."
# These spaces come from a web page or a chat. YAML takes them for part of a key, not for
# indentation.
_FALSE_SPACE = re.compile(r"(^\s*|:)[\xa0\u2000-\u200b\u202f\u3000]|[\xa0\u200b]$")
_RETYPE_SPACES = "a space here is a no-break or invisible one. Type the line's spaces again."
_ADVICE = {
    "cannot start any token": "Indent with spaces, not tabs, and quote a value that starts with "
    "@, ` or %.",
    "tab character": "Indent with spaces, not tabs.",
    "mapping values are not allowed": "Check the indentation and the colons here and on the line "
    "above, and quote a value that holds ': '.",
    "expected ':'": "Write `key: value`, with a space after the colon.",
    "alphabetic or numeric": "Quote a value that starts with * or &.",
    "escape": "Put text that holds a backslash in single quotes.",
}


class Keys(dict[str, Any]):
    """A mapping that remembers the line of each key."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str | int, int] = {}


class Items(list[Any]):
    """A list that remembers the line of each item."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str | int, int] = {}


class Mistake(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause


def parse(content: bytes, cloudformation: bool) -> Any:
    """The file's one document, or None if it is empty."""
    try:
        return _TreeBuilder(yaml.parse(content, _LOADER), cloudformation).document()
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise Mistake(line, f"this is not text ({error.reason}). Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(error, content.splitlines()) from None


def _syntax_mistake(error: yaml.MarkedYAMLError, lines: list[bytes]) -> Mistake:
    problem = error.problem or "not YAML"
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    # PyYAML's scanner looks ahead, so it can reach its own, higher limit before we reach ours.
    if "nesting depth" in problem:
        return Mistake(line, _TOO_DEEP)
    began = error.context_mark.line + 1 if error.context_mark else line
    for suspect in (began, line - 1, line):
        text = b"".join(lines[suspect - 1 : suspect]).decode(errors="replace")
        if text.startswith("```"):
            return Mistake(suspect, "this is a Markdown fence. Remove the ``` lines.")
        if _FALSE_SPACE.search(text):
            return Mistake(suspect, _RETYPE_SPACES)
    advice = next((text for sign, text in _ADVICE.items() if sign in problem), None)
    if "expected ':'" in problem:
        line = began
    elif began != line:
        problem += f" {error.context} that starts on line {began}"
    return Mistake(line, f"{problem}. {advice or 'Check the indentation, quotes and brackets.'}")


class _TreeBuilder:
    def __init__(self, events: Iterator[Any], cloudformation: bool) -> None:
        self._events = events
        self._cloudformation = cloudformation
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """For each anchor: its value, how many values that holds, and how many levels deep."""
        self._values = 0
        self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), 1)
                if value is not None and found is not None:
                    raise Mistake(_line(event), "a second document starts. Keep to one a file.")
                if value is not None:
                    found = value
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Mistake(
                    _line(event),
                    f"*{event.anchor} has no finished &{event.anchor} above it. "
                    "Define that first, or quote the text.",
                )
            value, size, levels = self._anchors[event.anchor]
            self._count(size, depth + levels, event)
            return value
        # An anchor needs this value's own size and depth, so both are measured from here.
        before, deepest_before = self._values, self._deepest
        self._deepest = 0
        self._count(1, depth, event)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._items(depth)
        else:
            value = self._keys(depth)
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            value = self._intrinsic(event, value)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, values: int, depth: int, event: Any) -> None:
        if depth > MOST_DEPTH:
            raise Mistake(_line(event), _TOO_DEEP)
        self._deepest = max(self._deepest, depth)
        self._values += values
        if self._values > MOST_VALUES:
            raise Mistake(
                _line(event), f"over the limit of {MOST_VALUES:,} values, with aliases expanded."
            )

    def _items(self, depth: int) -> Items:
        items = Items()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.lines[len(items)] = _line(event)
            items.append(self._value(event, depth + 1))
        return items

    def _keys(self, depth: int) -> Keys:
        keys, merged = Keys(), []
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            line, written = _line(event), self._value(event, depth + 1)
            if isinstance(written, Keys | Items):
                raise Mistake(line, "a key should be text. Quote it, and fill in any {{template}}.")
            key = event.value if isinstance(event, yaml.ScalarEvent) else str(written)
            is_plain = not getattr(event, "style", None)
            if is_plain and _FALSE_SPACE.search(key):
                raise Mistake(line, _RETYPE_SPACES)
            value = self._value(next(self._events), depth + 1)
            if key == "<<" and is_plain:
                parts = value if isinstance(value, Items) else [value]
                merged += [(line, part) for part in parts]
            elif key in keys:
                raise Mistake(line, f"{key!r} is already on line {keys.lines[key]}. Keep one.")
            else:
                keys[key], keys.lines[key] = value, line
        for line, part in merged:
            if not isinstance(part, Keys):
                raise Mistake(line, "<< merges keys, so give it an alias such as *defaults.")
            for key in part:
                if key not in keys:
                    keys[key], keys.lines[key] = part[key], part.lines[key]
        return keys

    def _intrinsic(self, event: Any, value: Any) -> Keys:
        if not (self._cloudformation and event.tag.startswith("!")):
            raise Mistake(
                _line(event), f"the tag {event.tag} means nothing here. Quote text that has a !."
            )
        name = event.tag[1:]
        key = name if name in ("Ref", "Condition") else f"Fn::{name}"
        long_form = Keys()
        long_form[key], long_form.lines[key] = value, _line(event)
        return long_form


def _scalar(event: Any) -> str | float | None:
    text: str = event.value
    if event.style or (event.tag or "").endswith(":str"):
        return text
    if text in _NULLS:
        return None
    if _NUMBER.fullmatch(text):
        number = float(text) if "." in text else int(text)
        if str(number) == text:
            return number
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
