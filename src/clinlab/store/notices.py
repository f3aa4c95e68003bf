"""Showing clinlab's notices in a terminal."""

import logging
import sys


def show_notices() -> None:
    """Send them to standard error, which leaves standard output to the tables."""
    logger = logging.getLogger("clinlab")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
