"""Start and end the command's process. On a small table these take longer than the work, so both are kept short."""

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
    if sys.platform != "win32":
        import resource

        # Under a limit on file size, Python 3.11 can save half a .pyc file, and every later run then fails.
        if resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY:
            sys.dont_write_bytecode = True
    try:
        gc.set_threshold(200_000)  # imports make many objects and no garbage
        from polybn._cli import run_command

        code = run_command()
    except KeyboardInterrupt:
        print("Error: interrupted.", file=sys.stderr)
        code = 130
    # All output is written. Do not wait for libraries to unload, or for a stopped compilation or LP to return.
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    main()
