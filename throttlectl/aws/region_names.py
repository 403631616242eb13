"""Regions by the names that AWS writes for people, as in an alarm's email."""

import re

from botocore.loaders import create_loader

_CODE = re.compile(r"[a-z]+(-[a-z]+)+-\d+")


def region_named(text: str) -> str | None:
    """The code for "EU (Ireland)", or for "eu-west-1" itself. None if it is not known."""
    if _CODE.fullmatch(text):
        return text
    for partition in create_loader().load_data("partitions")["partitions"]:
        for code, region in partition["regions"].items():
            if _place(region["description"]) == _place(text):
                return str(code)
    return None


def _place(name: str) -> str:
    """AWS writes both "EU (Ireland)" and "Europe (Ireland)", so only the end is compared."""
    return "".join(name.rpartition("(")[2].split()).removesuffix(")")
