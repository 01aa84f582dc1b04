"""How a command ends: its result, or one message and a status."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from counterprompt.errors import InputError, exit_on_input_error, inert, notify

INTERRUPTED = 130  # as a shell reports Ctrl-C
IN_ASCII = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "±": "+/-"})
RESUME = "Stopped. The replies so far are cached: run the same command again to resume."


@contextmanager
def command(when_stopped: str = "Stopped.") -> Iterator[None]:
    try:
        with exit_on_input_error():
            try:
                yield
            except BrokenPipeError:
                raise  # the reader has seen enough, as with `| head`
            except OSError as error:
                place = f"{error.filename}: " if error.filename else ""
                raise InputError(f"Cannot go on. {place}{error.strerror or error}.") from error
    except KeyboardInterrupt:
        notify(f"\n{when_stopped}")
        # At exit, Python would wait for every request under way, retries included.
        if any(
            not thread.daemon for thread in threading.enumerate() if thread is not threading.current_thread()
        ):
            sys.stderr.flush()
            os._exit(INTERRUPTED)
        raise SystemExit(INTERRUPTED) from None


def show(*parts: object, inert_already: bool = False) -> None:
    """Print paragraphs that may hold users' text."""
    text = "\n\n".join(map(str, parts))
    text = text if inert_already else inert(text)
    if not (encoding := sys.stdout.encoding or "utf-8").lower().startswith("utf"):  # as a file's on Windows
        text = text.translate(IN_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.stdout = None  # or the exit would flush it again, with another message and status
        raise InputError(f"Cannot write the output: {error.strerror}.") from error
