"""Replaces pytest's loop over the cases by one over rocsift's orders."""

from __future__ import annotations

import functools
import json
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import pytest

from .channel import Channel, Message, decode, printable, show
from .collection import Collection
from .options import Options
from .relations import Dependencies, must_keep_order
from .shared import Shared
from .verdicts import failure_reason, judge, skip_reason, verdict

# The plugins whose end of the session needs no result of another process.
SELF_CONTAINED = ("_pytest.", "_hypothesis", "xdist.", "pytest_cov.", "pytest_jsonreport.", "rocsift_")


class Driver:
    def __init__(self, channel: Channel, shared: Shared, options: Options) -> None:
        self.channel, self.shared, self.options = channel, shared, options
        self.collection = Collection()
        self.dependencies = Dependencies(self.collection, shared)
        self.cases: dict[int, dict[str, pytest.Item]] = {}
        self.reports: list[pytest.TestReport] = []
        self.teardown_errors: list[str] = []
        self.last_file: Path | None = None
        # Whether a fixture of a class, a file or a package has failed in this case's teardown.
        self.has_bad_end = False
        # The failures that pytest has counted from reports, and that rocsift therefore knows.
        self.known_failures = 0

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        session.config.pluginmanager.register(self.collection)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)
        self.known_failures += report.failed and not hasattr(report, "wasxfail")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.known_failures += report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self.collection.serve(session)
        is_judged = has_judge(session.config)
        has_dependencies = session.config.pluginmanager.has_plugin("dependency")
        self.shared.keeps_reports = self.options.has_reports or is_judged or has_dependencies
        self.channel.send({"ready": pytest.__version__, "reports": self.options.has_reports})
        for line in self.channel.orders:
            order = json.loads(line)
            if "end" in order:
                break
            self.channel.send(self.load(session, order) if "file" in order else self.run(session, order))
        self.tear_down(session, None)
        show(*self.teardown_errors)
        session.items = [item for items in self.collection.collected.values() for item in items]
        if is_judged and self.shared.has_every_file():
            self.shared.replay(session)
        # The cases' failures are known, so that a bad exit status now means something else.
        session.testsfailed = max(session.testsfailed - self.known_failures, 0) + len(self.teardown_errors)
        session.testscollected = max(session.testscollected, 1)
        if session.shouldfail or session.shouldstop:
            raise session.Failed(session.shouldfail or session.shouldstop)
        return True

    def load(self, session: pytest.Session, order: Message) -> Message:
        """Collects a file, and with it any that pytest has found and rocsift has not listed."""
        wanted, known = decode(order["file"]), self.collection.paths()
        paths = [wanted] if wanted in known else [path for path in known if same_file(path, wanted)][:1]
        if order["listed"]:
            listed = {decode(file).resolve() for file in order["listed"]}
            listed.update(*(file.parents for file in list(listed)))
            found = dict.fromkeys([*known, *(path for path, _ in self.collection.troubles)])
            paths += [path for path in found if path.resolve() not in listed]

        cases = self.cases[order["test"]] = {}
        for item in (item for path in paths for item in self.collection.items(session, path)):
            name, copies = printable(item.nodeid), 1
            while name in cases:
                copies += 1
                name = f"{printable(item.nodeid)} #{copies}"
            cases[name] = item
        self.shared.note_file(order["test"], len({item.nodeid for item in cases.values()}))
        return self.trouble_in(session, {wanted, *wanted.parents, *paths}, bool(cases)) or {
            "cases": list(cases),
            "in_order": must_keep_order(list(cases.values())),
            "deselected": not cases and not self.collection.deselected.isdisjoint(paths),
        }

    def trouble_in(self, session: pytest.Session, paths: set[Path], has_cases: bool) -> Message | None:
        reports = [report for path, report in self.collection.troubles if path in paths]
        for report in reports:
            self.shared.note_trouble(session.config, report)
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
        self.shared.note_case(item, None)
        is_first, self.last_file = self.last_file != item.path, item.path
        if culprit := self.dependencies.prepare(item):
            return verdict("not-run", f"it depends on {culprit}, which failed in its process")
        self.tear_down(session, item)
        self.reports.clear()
        self.has_bad_end = False
        started = time.monotonic()
        following = cases.get(order["next"]) or neighbour(item)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        seconds = time.monotonic() - started
        self.shared.note_case(item, self.reports)
        is_final = self.has_bad_end and not is_first
        return {**judge(self.reports), "seconds": seconds, "is_final": is_final}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Has the fixtures that end with this case, and served others too, say if they fail."""
        staying = [item, *(nextitem.listchain() if nextitem else ())]
        for node, (finalizers, _) in item.session._setupstate.stack.items():
            if node not in staying:
                finalizers[:] = [functools.partial(self.end_shared, it) for it in finalizers]

    def end_shared(self, finalizer: Callable[[], object]) -> None:
        __tracebackhide__ = True
        was_bad, self.has_bad_end = self.has_bad_end, True
        finalizer()
        self.has_bad_end = was_bad

    def tear_down(self, session: pytest.Session, item: pytest.Item | None) -> None:
        """Ends the fixtures that were kept for a case that did not come."""
        try:
            session._setupstate.teardown_exact(item)
        except BaseException:
            self.teardown_errors.append(f"A fixture's teardown failed:\n{traceback.format_exc()}")


def has_judge(config: pytest.Config) -> bool:
    """Whether a plugin looks at the session when it ends, and so may fail it."""
    hooks = (
        config.hook.pytest_sessionfinish,
        config.hook.pytest_terminal_summary,
        config.hook.pytest_runtestloop,
    )
    modules = (it.function.__module__ or "" for hook in hooks for it in hook.get_hookimpls())
    return any(not module.startswith(SELF_CONTAINED) for module in modules)


def neighbour(item: pytest.Item) -> pytest.Item:
    """A case in another file of the same folder: before it, only the file's fixtures end."""
    kind = getattr(pytest, "Directory", pytest.Package)
    folder = next((node for node in reversed(item.listchain()) if isinstance(node, kind)), item.session)
    return pytest.Function.from_parent(folder, name="next", callobj=lambda: None)


def same_file(one: Path, other: Path) -> bool:
    return one.name == other.name and one.resolve() == other.resolve()
