"""The placeholders in a layout's key: matching them in a row's key, and filling them in."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

PLACEHOLDER = re.compile(r"\{(tenant|operation|index|start(?::[^{}]+)?)\}")

_DATED = "start:"
_DIRECTIVE = re.compile(r"(%.?)")
_DIRECTIVES = ["%Y", "%m", "%d", "%H", "%M", "%S"]


def date_format(key: Mapping[str, str]) -> str | None:
    """The format in `{start:FORMAT}`, if the key has one. Raises ValueError for a bad one."""
    names = {name for template in key.values() for name in PLACEHOLDER.findall(template)}
    starts = [name for name in names if name.startswith("start")]
    if len(starts) > 1:
        raise ValueError("the key may spell {start} in one way only")
    if not starts or not starts[0].startswith(_DATED):
        return None
    text: str = starts[0].removeprefix(_DATED)
    used = _DIRECTIVE.findall(text)
    if len(used) < 3 or sorted(used) != sorted(_DIRECTIVES[: len(used)]):
        raise ValueError(
            f"{{{starts[0]}}} must hold %Y, %m and %d, and may go on to %H, %M and %S, each once"
        )
    return text


def read_date(text: str, format_: str) -> int | None:
    try:
        return int(datetime.strptime(text, format_).replace(tzinfo=UTC).timestamp())
    except ValueError:
        return None


def write_date(start: int, format_: str) -> str:
    text = datetime.fromtimestamp(start, UTC).strftime(format_)
    if read_date(text, format_) != start:
        raise ValueError(f"a key with {format_} cannot hold the start of so short a window")
    return text


def fill(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values[found[1].partition(":")[0]], template)


def key_pattern(key: Mapping[str, str], operations: str, tenants: str = ".+") -> re.Pattern[str]:
    """A pattern for the key's attributes, joined by NUL as `Layout.key_text` joins them."""
    format_ = date_format(key)
    start = _date_pattern(format_) if format_ else "[0-9]+"
    shapes = {"tenant": tenants, "operation": operations, "start": start, "index": "[0-9]+"}
    pattern, seen = "", set()
    for position, part in enumerate(PLACEHOLDER.split("\0".join(key.values()))):
        # Splitting on a pattern with a group gives literal text and placeholders in turn.
        if position % 2 == 0:
            pattern += re.escape(part)
        else:
            name = part.partition(":")[0]
            pattern += f"(?P={name})" if name in seen else f"(?P<{name}>{shapes[name]})"
            seen.add(name)
    return re.compile(pattern, re.DOTALL)


def _date_pattern(format_: str) -> str:
    digits = dict.fromkeys(_DIRECTIVES, "[0-9]{2}") | {"%Y": "[0-9]{4}"}
    return "".join(digits.get(part) or re.escape(part) for part in _DIRECTIVE.split(format_))
