"""File descriptors: each connection takes one, and so does each model that is being written."""

import contextlib
import logging
import os
import resource
import time

log = logging.getLogger("passonce")

PAUSE_SECONDS = 10  # between two warnings


class Descriptors:
    def __init__(self) -> None:
        """Raise the process's limit as far as it may."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (2**20, 10_240):  # macOS refuses more than the second, whatever its hard limit says
            with contextlib.suppress(ValueError, OSError):
                wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
                break
        self._quiet_until = 0.0

    def check(self) -> None:
        """With none left, the event loop drops new connections and tells nobody."""
        try:
            os.close(os.open(os.devnull, os.O_RDONLY))
        except OSError as error:
            if time.monotonic() > self._quiet_until:
                self._quiet_until, limit = time.monotonic() + PAUSE_SECONDS, resource.getrlimit(resource.RLIMIT_NOFILE)
                what = "new connections are dropped and writes refused: raise `ulimit -n`"
                log.error("no file descriptor is left of %d (%s), so %s", limit[0], error.strerror, what)
