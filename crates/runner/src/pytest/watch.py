"""Tells the watcher which of pytest's looks at the disk a test depends on.

Python lists every folder that it imports from, and pytest every folder that holds tests. Taken as
they are, those listings would make each test depend on all of its neighbours. So they are hushed,
and the names that were really looked for are reported in their place.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.metadata
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from os import F_OK, access, getcwd
from pathlib import Path
from typing import Any

import pytest

# Python looks for these before any plugin is loaded, and need not find them.
OPTIONAL_MODULES = ("sitecustomize", "usercustomize")
# The ends of the names of the folders that describe installed packages.
METADATA = "*-info"

reported: set[tuple[str, str]] = set()
thread = threading.local()


def say(remark: str) -> None:
    with contextlib.suppress(ValueError):  # A module's name may be no file's.
        access(f"/proc/rocsift/{remark}", F_OK)


def absolute(folder: str) -> str:
    with contextlib.suppress(OSError):  # The working folder may be gone.
        return folder if folder.startswith("/") else f"{getcwd()}/{folder}"
    return "/proc"


def depend_on_names(folder: str, patterns: Iterable[str]) -> None:
    folder = absolute(folder)
    for pattern in patterns:
        if (folder, pattern) not in reported:
            reported.add((folder, pattern))
            say(f"names/{pattern}/{folder}")


@contextlib.contextmanager
def hushed(hush: bool = True) -> Iterator[None]:
    before = getattr(thread, "is_hushed", False)
    try:
        switch(hush)
        yield
    finally:
        switch(before)


def switch(hush: bool) -> None:
    if hush != getattr(thread, "is_hushed", False):
        thread.is_hushed = hush
        say("hush" if hush else "resume")


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Has `around` called in place of a method, with that method as its first argument."""
    usual = getattr(owner, name)
    wrapper = functools.wraps(usual)(lambda *args, **options: around(usual, *args, **options))
    setattr(owner, name, wrapper)


def list_quietly(usual: Callable[..., Any], *args: Any, **options: Any) -> Any:
    with hushed():
        return usual(*args, **options)


def find_module(usual: Callable[..., Any], finder: Any, fullname: str, *args: Any, **options: Any) -> Any:
    depend_on_names(finder.path, [fullname.rpartition(".")[2]])
    with hushed(False):
        return usual(finder, fullname, *args, **options)


def find_metadata(usual: Callable[..., Any], path: Any) -> Any:
    depend_on_names(str(path.root), [METADATA])
    return list_quietly(usual, path)


def resolve(usual: Callable[..., Any], path: Path, *args: Any, **options: Any) -> Any:
    """It asks for each file's size and time, but uses only where the links lead."""
    with contextlib.suppress(ValueError):
        access(path, F_OK)
    with hushed():
        return usual(path, *args, **options)


def run_aloud(usual: Callable[..., Any], *args: Any, **options: Any) -> Any:
    with hushed(False):
        return usual(*args, **options)


class Aloud:
    """A hook that yields, each of whose steps is seen."""

    def __init__(self, generator: Generator[Any, Any, Any]) -> None:
        self.generator = generator

    def __next__(self) -> Any:
        return self.send(None)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.generator, name)
        return functools.partial(run_aloud, found) if callable(found) else found


def run_steps_aloud(usual: Callable[..., Any], *args: Any) -> Any:
    return Aloud(usual(*args))


def narrow_imports() -> None:
    finder = importlib.machinery.FileFinder
    wrap(finder, "find_spec", find_module)
    wrap(finder, "_fill_cache", list_quietly)
    wrap(vars(importlib.metadata)["FastPath"], "children", find_metadata)
    # The folders on the search path have been listed already, for the modules that are loaded now.
    loaded = {name.partition(".")[0] for name in sys.modules}
    for folder in sys.path:
        if isinstance(sys.path_importer_cache.get(folder or getcwd()), finder):
            say(f"unlist/{absolute(folder)}")
            depend_on_names(folder, [*loaded, *OPTIONAL_MODULES, METADATA, "*.pth"])


class Search:
    """pytest's walk through the folders, of which a test depends on the files that have effects."""

    def __init__(self) -> None:
        self.walked: set[Path] = set()

    def pytest_plugin_registered(self, plugin: object, manager: pytest.PytestPluginManager) -> None:
        """What the project's own hooks do during the walk is no part of it."""
        hooks = (hook for hook in manager.get_hookcallers(plugin) or () if "collect" in hook.name)
        for own in (it for hook in hooks for it in hook.get_hookimpls() if it.plugin is plugin):
            if is_projects(own.function):
                wrap(own, "function", run_steps_aloud if own.wrapper or own.hookwrapper else run_aloud)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self) -> Generator[None, Any, Any]:
        with hushed():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        if isinstance(collector, pytest.Directory) and not self.is_on_the_way(collector):
            if collector.path.parent not in self.walked:
                patterns = ["conftest.py", *unlisted_tests(collector.config)]
                depend_on_names(str(collector.path), [f"+{pattern}" for pattern in patterns])
            self.walked.add(collector.path)
        with hushed(isinstance(collector, (pytest.Directory, pytest.Session))):
            return (yield)

    @staticmethod
    def is_on_the_way(folder: pytest.Directory) -> bool:
        """Whether pytest only passes through it, to the paths that it was given."""
        return not any(folder.session.isinitpath(path) for path in (folder.path, *folder.path.parents))


def is_projects(function: Callable[..., Any]) -> bool:
    module = function.__module__ or ""
    file = str(getattr(sys.modules.get(module), "__file__", ""))
    return not module.startswith(("_pytest.", "rocsift_")) and "-packages/" not in file


def unlisted_tests(config: pytest.Config) -> list[str]:
    """The files that pytest may take for tests, although rocsift does not list them."""
    collectors = config.pluginmanager.hook.pytest_collect_file.get_hookimpls()
    has_own_collector = any(hook.plugin_name not in ("python", "doctest") for hook in collectors)
    if has_own_collector or config.getoption("doctestglob", None):
        return ["*"]
    return ["test*.txt", *(["*.py"] if config.getoption("doctestmodules", False) else [])]


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """The earliest hook. Where Python or pytest is not as we know it, whole listings count."""
    with contextlib.suppress(AttributeError, KeyError):
        wrap(pluginmanager, "_importconftest", run_aloud)
        wrap(pluginmanager, "_set_initial_conftests", list_quietly)
        wrap(Path, "resolve", resolve)
        pluginmanager.register(Search(), "rocsift-search")
        narrow_imports()
