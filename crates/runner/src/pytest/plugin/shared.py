"""What the pytest processes of one suite tell each other, through files in a common folder."""

from __future__ import annotations

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .channel import Message, decode


class Shared:
    def __init__(self, request: Message) -> None:
        self.folder = decode(request["shared"])
        # How many files the run has, and how many the suite.
        self.planned: int = request["planned"]
        self.listed: int = request["listed"]
        self.retries: bool = request["retries"]
        self.name = uuid.uuid4().hex
        self.keeps_reports = False
        (self.folder / "loaded").mkdir(parents=True, exist_ok=True)

    def own_file(self, kind: str) -> Path:
        return self.folder / f"{self.name}.{kind}"

    def note_file(self, test: int, cases: int) -> None:
        (self.folder / "loaded" / str(test)).write_text(str(cases))

    def note_case(self, item: pytest.Item, reports: list[pytest.TestReport] | None) -> None:
        """A case is noted before it starts, with no reports. If that stands, it has crashed."""
        self.note(item.config, {"case": item.nodeid, "location": item.location}, reports)

    def note_trouble(self, config: pytest.Config, report: pytest.CollectReport) -> None:
        self.note(config, {"collector": report.nodeid}, [report])

    def note(self, config: pytest.Config, entry: Message, reports: list[Any] | None) -> None:
        if not self.keeps_reports:
            return
        entry.update(by=self.name, at=time.monotonic())
        if reports is not None:
            entry["reports"] = [
                config.hook.pytest_report_to_serializable(config=config, report=it) for it in reports
            ]
        with open(self.own_file("reports"), "a", encoding="utf-8") as file:
            file.write(json.dumps(entry, default=str) + "\n")

    def entries(self) -> list[Message]:
        """The last word on each case and each collector, in order of time."""
        entries = sorted(self.lines(), key=lambda entry: entry["at"])
        return list({(entry.get("case"), entry.get("collector")): entry for entry in entries}.values())

    def lines(self) -> Iterator[Message]:
        for path in self.folder.glob("*.reports"):
            with open(path, encoding="utf-8") as file:
                # The last line is torn if its process was killed.
                yield from (json.loads(line) for line in file if line.endswith("\n"))

    def has_every_file(self) -> bool:
        return len(os.listdir(self.folder / "loaded")) >= self.planned

    def has_whole_suite(self) -> bool:
        cases = sum(int(file.read_text() or 0) for file in (self.folder / "loaded").iterdir())
        started = sum("case" in entry for entry in self.entries())
        return self.planned == self.listed and self.has_every_file() and started >= cases

    def replay(self, session: pytest.Session) -> None:
        """Shows this session's plugins the results of all other processes, as xdist would."""
        config, entries = session.config, self.entries()
        session.testscollected = sum("case" in entry for entry in entries)
        for entry in (entry for entry in entries if entry["by"] != self.name):
            if "collector" in entry:
                config.hook.pytest_collectreport(report=revive(config, entry)[0])
                continue
            place = {"nodeid": entry["case"], "location": tuple(entry["location"])}
            config.hook.pytest_runtest_logstart(**place)
            for report in revive(config, entry):
                config.hook.pytest_runtest_logreport(report=report)
            config.hook.pytest_runtest_logfinish(**place)

    def add_coverage(self, config: pytest.Config) -> None:
        """Adds what the other processes measured to this one's, for pytest-cov to report."""
        controller = getattr(config.pluginmanager.get_plugin("_cov"), "cov_controller", None)
        if controller is None:
            return
        own = controller.cov.get_data()
        for path in self.folder.glob("*.coverage"):
            other = type(own)(str(path))
            other.read()
            own.update(other)
            with contextlib.suppress(AttributeError):
                other.close()


def revive(config: pytest.Config, entry: Message) -> list[Any]:
    if "reports" not in entry:
        case, location = entry["case"], tuple(entry["location"])
        return [
            pytest.TestReport(case, location, {}, "passed", None, "setup"),
            pytest.TestReport(case, location, {}, "failed", "Its process ended before it did.", "call"),
            pytest.TestReport(case, location, {}, "passed", None, "teardown"),
        ]
    reports = [config.hook.pytest_report_from_serializable(config=config, data=it) for it in entry["reports"]]
    for report in reports:
        # JSON has no tuples, and a skip's reason must be one.
        if isinstance(report.longrepr, list):
            report.longrepr = tuple(report.longrepr)
    return reports
