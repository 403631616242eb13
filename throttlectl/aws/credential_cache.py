"""The AWS CLI's caches of credentials and tokens. One that is broken never stops a command."""

import json
import os
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any


class FileCache:
    """A folder of JSON files that only their owner can read. botocore chooses the keys."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(os.path.expanduser(folder))
        self._read: dict[str, Any] = {}

    def __contains__(self, key: str) -> bool:
        """The entry is kept, since another program may change the file before botocore asks."""
        try:
            entry = json.loads((self._folder / f"{key}.json").read_bytes())
            self._read[key] = entry
            return self._is_usable(entry)
        except (OSError, ValueError, LookupError, TypeError):
            return False

    def __getitem__(self, key: str) -> Any:
        if key not in self._read and key not in self:
            raise KeyError(key)
        return self._read[key]

    def __setitem__(self, key: str, entry: Any) -> None:
        self._read[key] = entry
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor, draft = tempfile.mkstemp(dir=self._folder, suffix=".tmp")
            try:
                with open(descriptor, "w", encoding="utf-8") as file:
                    json.dump(entry, file, default=_timestamp)
                os.replace(draft, self._folder / f"{key}.json")
            finally:
                Path(draft).unlink(missing_ok=True)

    def _is_usable(self, entry: Any) -> bool:
        return isinstance(entry, dict)


class RoleCache(FileCache):
    """Credentials of assumed roles, SSO's included."""

    def __init__(self, rejected_keys: set[str]) -> None:
        super().__init__("~/.aws/cli/cache")
        self._rejected_keys = rejected_keys
        self._offered_keys: set[str] = set()

    def reject_offered(self) -> bool:
        """Stop offering the entries read so far. Returns whether any is newly rejected."""
        has_new_rejects = not self._offered_keys <= self._rejected_keys
        self._rejected_keys |= self._offered_keys
        return has_new_rejects

    def _is_usable(self, entry: Any) -> bool:
        held = entry["Credentials"]
        parts = [held[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
        if not all(isinstance(part, str) and part for part in parts):
            return False
        # botocore and version 1 of the AWS CLI end a time with "UTC".
        expires = datetime.fromisoformat(str(held["Expiration"]).replace("UTC", "Z"))
        self._offered_keys.add(held["AccessKeyId"])
        return expires.tzinfo is not None and held["AccessKeyId"] not in self._rejected_keys


def _timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
