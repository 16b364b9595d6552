"""The start and the end of the command's process, which on a small table take longer than the work."""

import gc
import io
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Run the command, and exit with its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected output on Windows would otherwise be in a code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        gc.set_threshold(200_000)  # imports make many objects and no garbage
        from polybn._cli import run_command

        code = run_command()
    except KeyboardInterrupt:
        print("Error: interrupted.", file=sys.stderr)
        code = 130
    # All output is written. Do not wait for libraries to unload, nor for work that was cut off in a compiler or an LP.
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
