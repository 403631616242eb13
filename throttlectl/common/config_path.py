"""Where the settings file is. This is apart from `config`, whose imports are slow."""

import os
from pathlib import Path

from throttlectl.common.errors import UsageError

_NAMES = ("throttlectl.yaml", "throttlectl.yml")


def find_config(path: Path | None) -> Path | None:
    """The `--config` path, else the working folder's file, else None."""
    if path is not None:
        return path
    # A broken link counts: reading it then fails, rather than quietly giving the defaults.
    found = [Path(name) for name in _NAMES if os.path.lexists(name)]
    if len(found) > 1:
        raise UsageError(f"Both {' and '.join(_NAMES)} are here. Keep one, or add --config.")
    return found[0] if found else None
