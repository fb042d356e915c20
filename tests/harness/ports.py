"""Ports for servers that must be told theirs, or that come back on it after a stop."""

import random
import socket
from collections import deque

# Below what Linux and macOS give out by themselves, so that no other test's connection or server gets one.
PORTS = range(20_000, 32_000)

_claims: deque[socket.socket] = deque()


def free_port() -> int:
    """One that no test process is given again for a while: holding its UDP twin is the claim."""
    if len(_claims) >= 100:
        _claims.popleft().close()
    for port in random.SystemRandom().sample(PORTS, 200):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise OSError(f"no free port in {PORTS}")
