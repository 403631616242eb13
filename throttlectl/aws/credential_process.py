"""A profile's `credential_process`, with a time limit and errors that say what went wrong."""

import json
import subprocess
import sys
from typing import Any

from botocore.compat import compat_shell_split
from botocore.credentials import Credentials, ProcessProvider
from botocore.exceptions import CredentialRetrievalError
from botocore.session import Session

from throttlectl.aws.errors import BadCredentials

_UNATTENDED_SECONDS = 60.0
_MOST_CHARACTERS = 300


class CheckedProcessProvider(ProcessProvider):
    def __init__(self, session: Session, profile: str) -> None:
        super().__init__(profile, lambda: session.full_config, popen=_TimedProcess)
        self._profile = profile
        self._command = session.full_config["profiles"].get(profile, {}).get("credential_process")

    def load(self) -> Credentials | None:
        try:
            if self._command is not None and not compat_shell_split(self._command):
                raise self._broken("is empty")
            return super().load()
        except OSError as error:
            raise self._broken(f"cannot run {error.filename}: {error.strerror}") from None
        except subprocess.TimeoutExpired as error:
            raise self._broken(f"did not finish in {error.timeout:g} s") from None
        except subprocess.CalledProcessError as error:
            said = " ".join(error.stderr.decode(errors="replace").split())[-_MOST_CHARACTERS:]
            ending = f": {said.rstrip('.')}" if said else " and gave no reason"
            raise self._broken(f"exited with {error.returncode}{ending}") from None
        except (json.JSONDecodeError, UnicodeDecodeError, AttributeError):
            # The program's output may hold a secret, so it is not quoted.
            raise self._broken("printed something other than one JSON object") from None
        except CredentialRetrievalError as error:
            raise self._broken(f"printed unusable JSON: {str(error).partition(': ')[2]}") from None
        except (ValueError, TypeError) as error:
            raise self._broken(f"or its output cannot be read: {error}") from None

    def _broken(self, how: str) -> BadCredentials:
        return BadCredentials(
            f"The credential_process of profile {self._profile} {how}. "
            "Fix it in ~/.aws/config, or choose another --profile."
        )


class _TimedProcess(subprocess.Popen[bytes]):
    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[bytes, bytes]:
        """Only an unattended run gets a time limit.

        At a terminal the program may be waiting for the user, who can press Ctrl-C.
        """
        is_attended = any(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
        with self:
            try:
                printed = super().communicate(input, None if is_attended else _UNATTENDED_SECONDS)
            except subprocess.TimeoutExpired:
                self.kill()
                raise
        if self.returncode:
            raise subprocess.CalledProcessError(self.returncode, "it", stderr=printed[1])
        return printed
