"""Wording that every command shares, and keeping outside text harmless."""

import re
import shlex
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from throttlectl.common.errors import UsageError

HIDDEN = "[hidden]"
# The shape of an API key's value that AWS generated: 40 letters of both cases, and digits.
_GENERATED_VALUE = re.compile(
    r"(?<![a-zA-Z0-9])(?![a-z0-9]{40}|[A-Z0-9]{40})[a-zA-Z0-9]{40}(?![a-zA-Z0-9])"
)
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def printable(text: str) -> str:
    """Spell out control characters, so that text cannot drive a terminal or break a row."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def without_key_values(text: str) -> str:
    return _GENERATED_VALUE.sub(HIDDEN, text)


def shell_word(word: str) -> str:
    """Quote one argument so that it can be pasted, whatever it holds."""
    if word.isprintable():
        # zsh expands a leading "=".
        return f"'{word}'" if re.fullmatch(r"=[^']*", word) else shlex.quote(word)
    encoded = word.encode(errors="surrogateescape")
    spelled = (chr(byte) if bytes([byte]).isalnum() else f"\\x{byte:02x}" for byte in encoded)
    return f"$'{''.join(spelled)}'"


def command_line(head: str, arguments: Iterable[object], options: Mapping[str, object]) -> str:
    """A command to paste."""
    return " ".join([head, *map(shell_word, argument_list(arguments, options))])


def argument_list(arguments: Iterable[object], options: Mapping[str, object]) -> list[str]:
    """What follows a command's name, unquoted. Options that are None or False are left out."""
    flags: list[str] = []
    for name, value in options.items():
        if value is None or value is False:
            continue
        flags.append("--" + name.rstrip("_").replace("_", "-"))
        if value is not True:
            flags.append(without_login(str(value)) if name == "endpoint_url" else str(value))
    names = [str(argument) for argument in arguments]
    # A name that starts with a dash would pass for an option, unless it comes after "--".
    dashed = any(name.startswith("-") for name in names)
    return [*flags, "--", *names] if dashed else names + flags


def without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url)


def count(number: int, noun: str, plural: str = "") -> str:
    if number != 1:
        noun = plural or f"{noun}s"
    return f"{number:,} {noun}"


def percent(share: float | None) -> str:
    """A share as a percentage. Only exactly none shows as 0%, and nearly all is 99%."""
    if share is None:
        return "-"
    if 0 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1:
        return "99%"
    return f"{share:.0%}"


def listing(names: Iterable[str], most: int = 5) -> str:
    """Names in a sentence: "a, b and c", or "a, b and 3 more" past `most`."""
    names = list(names)
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence to append to a "not found" message; empty if nothing is close."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    folded = typed.casefold()
    close = get_close_matches(folded, by_folded, cutoff=0.7)
    close += [name for name in by_folded if folded in name and name not in close]
    return f" Did you mean {' or '.join(by_folded[name] for name in close[:3])}?" if close else ""


def span(seconds: float) -> str:
    """A length of time in its two largest units, such as "2h 5m"."""
    left = max(0, round(seconds))
    parts: list[str] = []
    for unit, size in _UNITS.items():
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(filter(None, parts[:2])) or "0s"


def parse_span(text: str) -> int:
    """Seconds in a length of time typed as "90s", "15m" or "1h30m"."""
    compact = text.lower().replace(" ", "")
    if not re.fullmatch(r"([0-9]{1,9}[dhms])+", compact):
        raise UsageError(f"{text!r} is not a length of time. Write it like 90s, 15m, 1h30m or 2d.")
    return sum(int(amount) * _UNITS[unit] for amount, unit in re.findall(r"(\d+)(\D)", compact))


def parse_time(text: str) -> float:
    """A moment typed in ISO 8601, as UTC unless it says otherwise, or as a length of time ago."""
    typed = text.strip()
    if not re.match(r"[0-9]{4}-", typed):
        return time.time() - parse_span(typed)
    try:
        parsed = datetime.fromisoformat(typed.upper().removesuffix(" UTC"))
    except ValueError:
        raise UsageError(
            f"{text!r} is not a time. Write it like 2027-01-04T09:00Z, or 12h."
        ) from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def moment(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%d %H:%M UTC")


def iso(epoch: float) -> str:
    """How every JSON document writes a time."""
    return datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
