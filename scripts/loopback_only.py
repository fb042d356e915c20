"""Runs a command in a network namespace that has only loopback: loopback_only.py COMMAND...

Other makers' programs may call home whatever their settings say. There they cannot.
"""

import fcntl
import os
import socket
import struct
import sys
import tempfile
from pathlib import Path

from cache import Failure, succeeds
from local_stack import Stack

INSIDE = "--inside"
UNSHARE = ("unshare", "--map-root-user", "--net")
# From Linux's sockios.h and if.h.
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def enter(command: list[str]) -> None:
    if sys.platform != "linux" or not succeeds(*UNSHARE, "true"):
        raise Failure("This needs Linux, and either root or unprivileged user namespaces.")
    # The service downloads its embedding model at its first start, which it could not do inside.
    with tempfile.TemporaryDirectory(prefix="llmgw-") as folder, Stack(Path(folder)) as stack:
        stack.start_kb()
        stack.kb("search", "acme/handbook", "leave")
    os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, __file__, INSIDE, *command])


def run(command: list[str]) -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        if sys.argv[1] == INSIDE:
            run(sys.argv[2:])
        enter(sys.argv[1:])
    except Failure as failure:
        sys.exit(str(failure))
