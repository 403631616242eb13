"""Typed numbers as exact fractions, so that 70% of 10 is 7 and never 6.999."""

import math
import re
from decimal import Decimal
from fractions import Fraction

from throttlectl.common.errors import UsageError
from throttlectl.common.text import parse_span, span

LARGEST = 10**9
_DECIMAL = r"[0-9]{1,12}(?:\.[0-9]{0,9})?|\.[0-9]{1,9}"


def parse_amount(option: str, typed: str, *, zero: bool = False, most: int = LARGEST) -> Fraction:
    if not re.fullmatch(_DECIMAL, typed.strip()):
        raise UsageError(
            f"{option} takes a number in plain digits, such as 1500 or 0.5, not {typed!r}."
        )
    amount = Fraction(typed)
    if amount > most or not (amount or zero):
        least = "at least" if zero else "over"
        raise UsageError(f"{option} must be {least} 0 and at most {most:,}, not {typed}.")
    return amount


def parse_seconds(option: str, typed: str, most: int, *, zero: bool = False) -> Fraction:
    """A bare number is refused: CloudWatch shows milliseconds, and timeouts are in seconds."""
    compact = typed.lower().replace(" ", "")
    if match := re.fullmatch(rf"({_DECIMAL})(ms|s)", compact):
        seconds = Fraction(match[1]) / (1000 if match[2] == "ms" else 1)
    else:
        try:
            seconds = Fraction(0 if compact == "0" else parse_span(compact))
        except UsageError:
            raise UsageError(
                f"{option} takes a time with its unit, such as 250ms, 1.5s or 10m, not {typed!r}."
            ) from None
    if seconds > most or not (seconds or zero):
        least = "" if zero else "over 0 and "
        raise UsageError(f"{option} must be {least}at most {span(most)}, not {typed}.")
    return seconds


def round_down(amount: Fraction, digits: int = 3) -> Fraction:
    """Keep the whole part, and decimals only as far as `digits` significant figures."""
    scale = 1
    while 0 < amount * scale < 10 ** (digits - 1):
        scale *= 10
    return Fraction(math.floor(amount * scale), scale)


def figure(amount: Fraction | int, grouped: bool = True) -> str:
    """In decimals, cut off after six significant figures."""
    cut = round_down(Fraction(amount), 6)
    return format(Decimal(cut.numerator) / cut.denominator, ",f" if grouped else "f")


def plain(amount: Fraction) -> float:
    """For JSON: an int where it is whole."""
    return int(amount) if amount.denominator == 1 else float(amount)


def lasting(seconds: Fraction) -> str:
    return f"{figure(seconds)}s" if seconds < 60 else span(float(seconds))
