"""Flower's SuperNode, as a process that cannot outlive the site that started it."""

import os
import sys
import threading

from flwr.supernode.cli import flower_supernode


def _end_with_parent() -> None:
    # The parent holds the other end of the pipe, and closes it however it dies.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    flower_supernode()
