"""The `manydags` command."""

import signal
import sys

from . import _core


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.command(["manydags", *sys.argv[1:]])
