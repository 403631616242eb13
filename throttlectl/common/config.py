"""throttlectl.yaml: optional settings, with a section for each feature that has some."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from throttlectl.common.config_path import find_config
from throttlectl.common.yaml_file import Section, YamlFile, read_yaml

__all__ = ["Section", "read_section"]

M = TypeVar("M", bound=BaseModel)


class _Sections(Section):
    version: Literal[1, "1"] = 1
    tenants: Any = None
    audit: Any = None


def read_section(path: Path | None, name: str, model: type[M]) -> M:
    """One section, from `path` or the working folder. With none, the model's defaults."""
    found = find_config(path)
    file = read_yaml(found) if found else YamlFile("throttlectl.yaml", None)
    file.validate(_Sections)
    return file.validate(model, name)
