"""A remedy on the screen."""

from throttlectl.common.errors import Note
from throttlectl.findings.finding import Remedy


def remedy_note(remedy: Remedy, before: str = "") -> Note:
    """Its purpose, which leads with a colon to the command on the next line."""
    text = f"{before}{remedy.purpose}"
    if text.endswith("."):
        text = f"{text[:-1]}:"
    return Note(text, (str(remedy),))
