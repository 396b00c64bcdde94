"""Speeds up lit's discovery, which asks the disk about every file twice and copies every string."""

import copy
import functools
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .configs import lit
from .loading import Facts


class Found(NamedTuple):
    """As much of lit's `Test` as a listing needs."""

    suite: Any
    path_in_suite: tuple[str, ...]
    config: Any

    def getFullName(self) -> str:
        return f"{self.suite.config.name} :: {'/'.join(self.path_in_suite)}"


class Folders:
    """Stands for `os` in lit's search for subfolders."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    def listdir(self, folder: str) -> list[str]:
        return entries(folder)[1]


def hasten() -> None:
    plain = lit("formats").FileBasedTest
    in_folder, for_path = plain.getTestsInDirectory, plain.getTestsForPath

    def find(form: Any, suite: Any, parts: tuple[str, ...], lit_config: Any, config: Any) -> Iterator[Any]:
        suffixes, excludes = tuple(config.suffixes), config.excludes
        # Releases of lit differ on other suffixes, and a group's function wants a whole test.
        is_plain = all(re.fullmatch(r"\.[^.]+", suffix) for suffix in suffixes)
        if not is_plain or type(form).getTestsForPath is not for_path or callable(config.parallelism_group):
            yield from in_folder(form, suite, parts, lit_config, config)
            return
        for name in entries(suite.getSourcePath(parts))[0]:
            if name.endswith(suffixes) and not name.startswith(".") and name not in excludes:
                yield Found(suite, (*parts, name), config)

    plain.getTestsInDirectory = find
    lit("discovery").os = Folders()
    kinds: list[Any] = [lit("TestingConfig").TestingConfig, Facts]
    for kind in kinds:
        kind.__deepcopy__ = quick_copy


def quick_copy(original: Any, memo: dict[int, Any]) -> Any:
    """A deep copy that does not look into strings and tuples."""
    result = memo[id(original)] = object.__new__(type(original))
    for name, value in vars(original).items():
        items = value.values() if type(value) is dict else value
        if type(value) in (list, set, dict) and set(map(type, items)) <= {str, tuple}:
            value = value.copy()
        elif type(value) not in (str, bool, int, type(None)):
            value = copy.deepcopy(value, memo)
        vars(result)[name] = value
    return result


@functools.lru_cache(maxsize=1)
def entries(folder: str) -> tuple[list[str], list[str]]:
    """A folder's files, with those that the build has yet to make, and its subfolders."""
    with os.scandir(folder) as found:
        folders = {entry.name for entry in found if entry.is_dir()}
    return [name for name in os.listdir(folder) if name not in folders], sorted(folders)
