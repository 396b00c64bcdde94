"""Lets rocsift drive pytest, one case at a time.

Standard input is a socket that carries one JSON object a line. The plugin says that it is ready,
then answers each order to load a file or to run a case. A file is imported only when it is first
asked for, so a crash has one culprit and a new process starts quickly.
"""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

Message = dict[str, Any]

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

PROGRESS_HOOKS = (
    "pytest_collection",
    "pytest_collectreport",
    "pytest_collection_finish",
    "pytest_runtest_logstart",
    "pytest_runtest_logreport",
    "pytest_runtest_logfinish",
)


class Channel:
    """The socket, moved out of the tests' reach."""

    def __init__(self) -> None:
        self.owner = os.getpid()
        self.orders = os.fdopen(os.dup(0), "rb")
        self.answers = os.fdopen(os.dup(0), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def send(self, answer: Message) -> None:
        if os.getpid() != self.owner:
            # A test forked, and its child has returned into pytest.
            os._exit(0)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        self.answers.write(json.dumps(answer).encode() + b"\n")
        self.answers.flush()


class Driver:
    """Replaces pytest's loop over the cases."""

    def __init__(self) -> None:
        self.channel = Channel()
        self.is_serving = False
        self.put_off: dict[Path, list[pytest.File]] = {}
        self.collected: dict[Path, list[pytest.Item]] = {}
        self.troubles: list[tuple[Path, pytest.CollectReport]] = []
        self.cases: dict[int, dict[str, pytest.Item]] = {}
        self.reports: list[pytest.TestReport] = []
        self.teardown_errors: list[str] = []

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None, Any, Any]:
        early_config.known_args_namespace.capture = "no"
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        options = vars(config.option)
        options.update({name: value for name, value in OVERRIDES.items() if name in options})
        if options.get("basetemp"):
            # pytest empties this folder, which other workers are using.
            os.makedirs(options["basetemp"], exist_ok=True)
            options["basetemp"] = os.path.join(options["basetemp"], f"worker-{os.getpid()}")
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Keeps progress marks out of the cases' logs."""
        plugins = session.config.pluginmanager
        reporter = plugins.get_plugin("terminalreporter")
        if reporter is not None:
            plugins.unregister(reporter)
            vars(reporter).update(dict.fromkeys(PROGRESS_HOOKS))
            plugins.register(reporter, "terminalreporter")

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """Puts files off, but for those in which pytest must look for a node id that it was given."""
        if self.is_serving or not isinstance(collector, pytest.File):
            return None
        named = (arg.partition("::")[0] for arg in collector.config.args if "::" in arg)
        if any(name.endswith(collector.path.stem + ".py") or not name.endswith(".py") for name in named):
            return None
        files = self.put_off.setdefault(collector.path, [])
        if not any(type(file) is type(collector) for file in files):
            files.append(collector)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    @pytest.hookimpl(wrapper=True, specname="pytest_make_collect_report")
    def pytest_note_trouble(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if not report.passed:
            self.troubles.append((collector.path, report))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.is_serving = True
        for item in session.items:
            self.collected.setdefault(item.path, []).append(item)
        self.channel.send({"ready": pytest.__version__})
        for line in self.channel.orders:
            order = json.loads(line)
            self.channel.send(self.load(session, order) if "file" in order else self.run(session, order))
        self.tear_down(session, None)
        show(*self.teardown_errors)
        # The cases' failures are known, so that a bad exit status now means something else.
        session.testsfailed = len(self.teardown_errors)
        session.testscollected = max(session.testscollected, 1)
        return True

    def load(self, session: pytest.Session, order: Message) -> Message:
        """Collects a file, and with it any that pytest has found and rocsift has not listed."""
        wanted = decode(order["file"])
        known = [*self.put_off, *self.collected]
        paths = [wanted] if wanted in known else [path for path in known if same_file(path, wanted)][:1]
        if order["listed"]:
            listed = {decode(file).resolve() for file in order["listed"]}
            listed.update(*(file.parents for file in list(listed)))
            found = dict.fromkeys([*known, *(path for path, _ in self.troubles)])
            paths += [path for path in found if path.resolve() not in listed]

        cases = self.cases[order["test"]] = {}
        for item in (item for path in paths for item in self.collect(session, path)):
            name, copies = printable(item.nodeid), 1
            while name in cases:
                copies += 1
                name = f"{printable(item.nodeid)} #{copies}"
            cases[name] = item
        return self.trouble_in({wanted, *wanted.parents, *paths}, bool(cases)) or {"cases": list(cases)}

    def collect(self, session: pytest.Session, path: Path) -> list[pytest.Item]:
        if path in self.put_off:
            items = [item for file in self.put_off.pop(path) for item in session.genitems(file)]
            session.items = items
            hook = session.config.hook
            hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
            hook.pytest_collection_finish(session=session)
            session.testscollected += len(session.items)
            self.collected.setdefault(path, []).extend(session.items)
        return self.collected.get(path, [])

    def trouble_in(self, paths: set[Path], has_cases: bool) -> Message | None:
        reports = [report for path, report in self.troubles if path in paths]
        failures = [report for report in reports if report.failed]
        if failures:
            show(*(report.longreprtext for report in failures))
            return verdict("failed", f"collection failed: {failure_reason(failures[0])}")
        return verdict("skipped", skip_reason(reports[0])) if reports and not has_cases else None

    def run(self, session: pytest.Session, order: Message) -> Message:
        cases = self.cases[order["test"]]
        item = cases.get(order["case"])
        if item is None:
            return verdict("not-run", "its node id differs from one pytest process to the next")
        self.tear_down(session, item)
        self.reports.clear()
        started = time.monotonic()
        following = cases.get(order["next"]) or neighbour(item)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        return {**judge(self.reports), "seconds": time.monotonic() - started}

    def tear_down(self, session: pytest.Session, item: pytest.Item | None) -> None:
        """Ends the fixtures that were kept for a case that did not come."""
        try:
            session._setupstate.teardown_exact(item)
        except BaseException:
            self.teardown_errors.append(f"A fixture's teardown failed:\n{traceback.format_exc()}")


def neighbour(item: pytest.Item) -> pytest.Item:
    """A case in another file of the same folder: before it, only the file's fixtures end."""
    folders = (node for node in reversed(item.listchain()) if isinstance(node, pytest.Directory))
    folder = next(folders, item.session)
    return pytest.Function.from_parent(folder, name="next", callobj=lambda: None)


def judge(reports: list[pytest.TestReport]) -> Message:
    """One verdict from a case's set-up, call, teardown, subtests and reruns."""
    failures = [report for report in reports if report.failed]
    reruns = [report for report in reports if str(report.outcome) == "rerun"]
    for report in reruns + failures:
        show(report.longreprtext, *(f"--- {title}\n{text}" for title, text in report.sections))
    if failures:
        reason = failure_reason(failures[0])
        return verdict("timed-out" if reason.startswith("Failed: Timeout") else "failed", reason)
    # A subtest has a context, and speaks for the case only by failing.
    own = [report for report in reports if not hasattr(report, "context")]
    for report in own:
        if report.skipped and not hasattr(report, "wasxfail"):
            return verdict("skipped", skip_reason(report))
    if not any(report.skipped or (report.passed and report.when == "call") for report in own):
        return verdict("not-run", "pytest did not call it")
    return verdict("flaky", failure_reason(reruns[0])) if reruns else {"status": "passed"}


def verdict(status: str, message: str) -> Message:
    return {"status": status, "message": printable(message.strip().partition("\n")[0][:1000])}


def failure_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    lines = report.longreprtext.splitlines() or [""]
    return next((line[2:].strip() for line in reversed(lines) if line.startswith("E ")), lines[0])


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return reason.removeprefix("Skipped: ")


def show(*texts: str) -> None:
    """Writes to the log, whatever a test has done to `sys.stdout`."""
    for text in texts:
        LOG.write(printable(text).encode() + b"\n")
    if texts:
        LOG.flush()


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def decode(path: str) -> Path:
    """A path is sent as one character for each of its bytes."""
    return Path(os.fsdecode(path.encode("latin-1")))


def same_file(one: Path, other: Path) -> bool:
    return one.name == other.name and one.resolve() == other.resolve()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook: no conftest.py has been imported yet."""
    pluginmanager.register(Driver(), "rocsift-driver")
    # A case that is stopped at its time limit shows where it was.
    faulthandler.register(signal.SIGTERM, LOG, chain=True)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(line_buffering=True)


LOG = os.fdopen(os.dup(1), "wb")
