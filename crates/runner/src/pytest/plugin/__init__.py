"""Lets rocsift drive pytest, one case at a time.

Standard input is a socket that carries one JSON object a line. The plugin says that it is ready,
then answers each order to load a file or to run a case. A file is imported only when it is first
asked for, so a crash has one culprit and a new process starts quickly.

If the user asks for reports, one last process runs no case, and writes them for all the others.
"""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import sys

import pytest

from .channel import LOG, Channel, decode

SUPPORTED = ("7", "8", "9")


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook: no conftest.py has been imported yet."""
    if pytest.__version__.partition(".")[0] not in SUPPORTED:
        Channel().send({"unsupported": pytest.__version__})
        os._exit(4)

    from .driver import Driver
    from .options import Options
    from .reporter import Reporter
    from .shared import Shared

    request = json.loads(os.environ.pop("ROCSIFT_PYTEST"))
    if request["forks"]:
        from . import forks

        forks.serve(str(decode(request["project"])))
    channel, shared = Channel(), Shared(request)
    options = Options(shared, writes_reports=request["reporter"])
    pluginmanager.register(options, "rocsift-options")
    role = Reporter(shared) if request["reporter"] else Driver(channel, shared, options)
    pluginmanager.register(role, "rocsift-driver")
    # A case that is stopped at its time limit shows where it was.
    faulthandler.register(signal.SIGTERM, LOG, chain=True)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(line_buffering=True)
