"""The `twodot` program. It imports little at first, so that it can be stopped at any moment."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A user's mistake exits 2, with one message and no traceback."""
    if arguments is None:
        # Libraries load a million objects that stay. Searching those for garbage, again and again
        # and once more at the end, is a fifth of a short command's time.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
        # NumPy's and SciPy's idle threads would each spin for a tenth of a second before sleeping.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    # Unwinding ends workers and removes scratch folders, which dying at once would leave.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from .commands import run_command

        if isinstance(sys.stdout, io.TextIOWrapper):  # piped on Windows, it has no ρ
            sys.stdout.reconfigure(errors="backslashreplace")
        status = run_command(list(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, before)
    if status:
        sys.exit(status)
