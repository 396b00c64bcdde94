"""Cases that need the results of others, which may run in another process or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .collection import Collection
from .shared import Shared

# Of pytest-dependency, pytest-depends, pytest-order, xdist, and the recipe in pytest's manual.
ORDERING_MARKERS = {"dependency", "depends", "order", "run", "xdist_group", "incremental"}


def must_keep_order(items: list[pytest.Item]) -> bool:
    """Whether a file's cases bear on each other: by a marker, or by a `conftest.py` that both sees
    their results and prepares each."""
    if not items:
        return False
    hook = items[0].ihook
    seeing = conftests(hook.pytest_runtest_makereport) | conftests(hook.pytest_runtest_logreport)
    marked = any(mark.name in ORDERING_MARKERS for item in items for mark in item.iter_markers())
    return marked or bool(seeing & conftests(hook.pytest_runtest_setup))


def conftests(hook: Any) -> set[str]:
    names = (it.plugin_name for it in hook.get_hookimpls())
    return {name for name in names if name.endswith("conftest.py")}


class Dependencies:
    """pytest-dependency skips a case unless those that it names have passed in the same process."""

    def __init__(self, collection: Collection, shared: Shared) -> None:
        self.collection, self.shared = collection, shared
        self.has_run: set[pytest.Item] = set()

    def prepare(self, item: pytest.Item) -> str | None:
        """Runs, unreported, what a case depends on and this process has not run. Returns the one
        that failed here, if no other process knows it to fail.

        One that has failed may yet pass its retry, so with retries it runs here again first.
        """
        self.has_run.add(item)
        for needed in list(self.needed_by(item)):
            is_bad = self.is_known_bad(needed, item)
            is_retried = is_bad and self.shared.retries
            if (is_bad or needed in self.has_run) and not is_retried:
                continue
            if culprit := self.prepare(needed):
                return culprit
            item.session._setupstate.teardown_exact(needed)
            if any(report.failed for report in runtestprotocol(needed, log=False, nextitem=item)):
                return None if self.is_known_bad(needed, item) else needed.nodeid
        return None

    def is_known_bad(self, needed: pytest.Item, item: pytest.Item) -> bool:
        entry = next((it for it in self.shared.entries() if it.get("case") == needed.nodeid), None)
        if entry is None or "reports" not in entry:
            # One of the same file has crashed. One of another file may just be running.
            return entry is not None and needed.path == item.path
        return any(report["outcome"] == "failed" for report in entry["reports"])

    def needed_by(self, item: pytest.Item) -> Iterator[pytest.Item]:
        if not item.config.pluginmanager.has_plugin("dependency"):
            return
        marker = item.get_closest_marker("dependency")
        if marker is not None:
            yield from self.named(
                item, marker.kwargs.get("depends") or [], marker.kwargs.get("scope", "module")
            )
        # The case may also call `depends` while it runs.
        code = getattr(getattr(item, "function", None), "__code__", None)
        if code is not None and "depends" in code.co_names:
            constants = (it if isinstance(it, tuple) else (it,) for it in code.co_consts)
            texts = [it for group in constants for it in group if isinstance(it, str)]
            scope = next((it for it in texts if it in ("session", "package", "class")), "module")
            yield from self.named(item, [it for it in texts if it != scope], scope)

    def named(self, item: pytest.Item, names: list[str], scope: str) -> Iterator[pytest.Item]:
        own = self.collection.items(item.session, item.path)
        candidates = own[: own.index(item)]
        if names and scope in ("session", "package"):
            files = {item.config.rootpath / name.partition("::")[0] for name in names}
            paths = self.collection.paths()
            # A name that the user gave to a case does not tell its file.
            paths = [path for path in paths if path in files] if files <= set(paths) else paths
            others = (self.collection.items(item.session, path) for path in paths if path != item.path)
            candidates += [other for items in others for other in items]
        yield from (other for other in candidates if name_of(other, scope) in names)


def name_of(item: pytest.Item, scope: str) -> str:
    marker = item.get_closest_marker("dependency")
    given = marker.kwargs.get("name") if marker else None
    return str(given or item.nodeid.split("::", {"module": 1, "class": 2}.get(scope, 0))[-1])
