"""Collects a file only when it is asked for."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import pytest
from _pytest.warnings import catch_warnings_for_item


class Collection:
    def __init__(self) -> None:
        self.is_serving = False
        self.put_off: dict[Path, list[pytest.File]] = {}
        self.modules: dict[Path, Any] = {}
        self.collected: dict[Path, list[pytest.Item]] = {}
        self.troubles: list[tuple[Path, pytest.CollectReport]] = []
        # The files of which `-m`, `-k` or a plugin has left a case out.
        self.deselected: set[Path] = set()

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """Puts files off, but for those in which pytest must look for a node id that it was given."""
        # Before pytest 8, a package is a kind of file.
        if self.is_serving or not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        named = (arg.partition("::")[0] for arg in collector.config.args if "::" in arg)
        if any(name.endswith(collector.path.stem + ".py") or not name.endswith(".py") for name in named):
            return None
        files = self.put_off.setdefault(collector.path, [])
        if not any(type(file) is type(collector) for file in files):
            files.append(collector)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    @pytest.hookimpl(hookwrapper=True, specname="pytest_make_collect_report")
    def pytest_note_trouble(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo is None and not outcome.get_result().passed:
            self.troubles.append((collector.path, outcome.get_result()))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        """A hook may refuse a session with no case, which this one only seems to be."""
        is_put_off = bool(self.put_off) and not items
        outcome = yield
        if is_put_off and not self.is_serving:
            outcome.force_result(None)

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self.deselected.update(item.path for item in items)

    def serve(self, session: pytest.Session) -> None:
        self.is_serving = True
        for item in session.items:
            self.collected.setdefault(item.path, []).append(item)

    def paths(self) -> list[Path]:
        return [*self.put_off, *self.collected]

    def items(self, session: pytest.Session, path: Path) -> list[pytest.Item]:
        if path in self.put_off:
            config = session.config
            # As in pytest's own collection, where `filterwarnings` may make a warning an error.
            with catch_warnings_for_item(config=config, ihook=config.hook, when="collect", item=None):
                self.import_namesake(path)
                items = [item for file in self.put_off.pop(path) for item in session.genitems(file)]
                session.items = items
                if items:
                    config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
                config.hook.pytest_collection_finish(session=session)
            session.testscollected += len(session.items)
            self.collected.setdefault(path, []).extend(session.items)
        return self.collected.get(path, [])

    def import_namesake(self, path: Path) -> None:
        """pytest refuses a file whose module has the name of another's, once it has imported that."""
        self.modules = self.modules or {it: files[0] for it, files in self.put_off.items()}
        for other, module in self.modules.items():
            is_namesake = other != path and other.name == path.name and module_of(other) == module_of(path)
            if is_namesake and module.config.getoption("importmode") != "importlib":
                sys.modules.pop(module_of(path), None)
                with contextlib.suppress(BaseException):
                    module._getobj()
                return


def module_of(path: Path) -> str:
    packages = itertools.takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents)
    return ".".join(reversed([path.stem, *(package.name for package in packages)]))
