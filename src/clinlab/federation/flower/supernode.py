"""Flower's SuperNode, as a process that outlives neither its first error nor the site that started it."""

import logging
import os
import sys
import threading

from flwr.supernode.cli import flower_supernode


class _EndOnError(logging.Handler):
    """A SuperNode drops a message that it fails to move, and carries on. A new login has it sent again."""

    def emit(self, record: logging.LogRecord) -> None:
        os._exit(1)


def _end_with_parent() -> None:
    # The parent holds the other end of the pipe, and closes it however it dies.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    logging.getLogger("flwr").addHandler(_EndOnError(logging.ERROR))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    flower_supernode()
