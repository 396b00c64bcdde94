"""Adapts the user's options to a session that is one of several."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

import pytest

from .channel import Message
from .shared import Shared

OVERRIDES: Message = {
    # Output that pytest has captured is lost in a crash, and with it the GPU's fault.
    "capture": "no",
    # rocsift starts the workers and gives each its GPU.
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "tx": [],
    "looponfail": False,
    # These leave cases out, or wait for a person.
    "collectonly": False,
    "setuponly": False,
    "setupplan": False,
    "maxfail": 0,
    "lf": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "testmon": False,
    "usepdb": False,
    "trace": False,
}

# The options that name a report on the whole session, each with the value that asks for none.
REPORTS: Message = {"xmlpath": None, "htmlpath": None, "report_log": None, "json_report": False}

PROGRESS_HOOKS = (
    "pytest_collection",
    "pytest_collectreport",
    "pytest_collection_finish",
    "pytest_runtest_logstart",
    "pytest_runtest_logreport",
    "pytest_runtest_logfinish",
)


def override(options: Message) -> None:
    options.update({name: value for name, value in OVERRIDES.items() if name in options})


class Options:
    def __init__(self, shared: Shared, writes_reports: bool) -> None:
        self.shared, self.writes_reports = shared, writes_reports
        self.has_reports = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, None]:
        """pytest-cov starts in this hook, from options of its own."""
        options = early_config.known_args_namespace
        override(vars(options))
        if getattr(options, "cov_source", None) and not getattr(options, "no_cov", False):
            self.has_reports = True
            if not self.writes_reports:
                os.environ["COVERAGE_FILE"] = str(self.shared.own_file("coverage"))
                options.cov_report = {"": None}
            # A threshold says nothing of a part of the suite.
            if not (self.writes_reports and self.shared.has_whole_suite()):
                options.cov_fail_under = 0
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        options = vars(config.option)
        override(options)
        asked = {name: none for name, none in REPORTS.items() if options.get(name)}
        self.has_reports |= bool(asked)
        if not self.writes_reports:
            # pytest has looked at these paths, which a watcher must not take for inputs.
            for path in (options.get(name) for name in (*asked, "json_report_file")):
                if isinstance(path, str):
                    os.access(f"/proc/rocsift/report{os.path.realpath(path)}", os.F_OK)
            if asked.pop("json_report", None) is not None:
                # It must still add its notes to each case's report.
                options["json_report_file"] = None
            options.update(asked)
        if options.get("basetemp"):
            # pytest empties this folder, which other workers are using.
            os.makedirs(options["basetemp"], exist_ok=True)
            options["basetemp"] = os.path.join(options["basetemp"], f"worker-{os.getpid()}")
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Keeps progress marks out of the cases' logs."""
        plugins = session.config.pluginmanager
        reporter = plugins.get_plugin("terminalreporter")
        if reporter is not None:
            plugins.unregister(reporter)
            vars(reporter).update(dict.fromkeys(PROGRESS_HOOKS))
            plugins.register(reporter, "terminalreporter")

    def pytest_configure(self, config: pytest.Config) -> None:
        self.config = config

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        category = self.config.hook.pytest_report_teststatus(report=report, config=self.config)[0]
        self.count(category, report)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.count("error" if report.failed else "skipped", report)

    def count(self, category: str, report: Any) -> None:
        """Keeps the tally that went with the progress marks. Plugins judge the session by it."""
        reporter = self.config.pluginmanager.get_plugin("terminalreporter")
        if reporter is not None:
            reporter.stats.setdefault(category, []).append(report)
