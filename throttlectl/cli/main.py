"""The entry point. Start-up is most of a kill's time, so it is kept short here."""

import gc
import io
import os
import sys
from contextlib import suppress


def main() -> None:
    # Imports and service models make many objects and no garbage: collect rarely.
    gc.set_threshold(300_000, 10, 10)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = 0
    try:
        from throttlectl.cli.app import root

        root().main(prog_name="throttlectl")
    except SystemExit as stop:
        if isinstance(stop.code, int):
            code = stop.code
        elif stop.code is not None:
            code = 1
    except KeyboardInterrupt:
        code = 130
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # All is saved by now. A normal exit would wait for abandoned calls and free every object.
    os._exit(code)
