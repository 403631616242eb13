"""botocore's service models, loaded in about half its usual time. This is on a kill's path."""

import gzip
import json
from contextlib import suppress
from functools import cache
from typing import Any

from botocore.loaders import JSONFileLoader, Loader


class _PlainFileLoader(JSONFileLoader):
    def load_file(self, file_path: str) -> Any:
        """Load into plain dicts, which parse twice as fast as botocore's OrderedDicts."""
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            open(f"{file_path}.json", "rb") as plain,
        ):
            return json.load(plain)
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            gzip.open(f"{file_path}.json.gz") as packed,
        ):
            return json.load(packed)
        return super().load_file(file_path)


class _AnyService(list[str]):
    """A list of services that claims to hold every name."""

    def __contains__(self, service: object) -> bool:
        return True


class _TrustingLoader(Loader):
    def list_available_services(self, type_name: str) -> list[str]:
        """botocore would look through 400 folders, only to check that a name is among them."""
        return _AnyService()


@cache
def shared_loader() -> Loader:
    """One for all sessions, so that several regions parse each model once."""
    return _TrustingLoader(file_loader=_PlainFileLoader())
