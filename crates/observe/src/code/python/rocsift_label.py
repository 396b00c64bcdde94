"""Tells rocsift when git is asked only for a label: the name or the date of the commit.

Packages do that for their version string whenever they are imported, and pytest-benchmark for its
report. Were it an input, every test would run at every commit. It is one if a test asks.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

# A test may replace it.
access = os.access

OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "-n")
# The placeholders of `--format` for hashes, and after `a` or `c` for dates.
PLACEHOLDERS = ("h", "H", *(who + how for who in "ac" for how in "dDiIrst"))


def on_start(_: object, command: Any, *__: object) -> None:
    """Takes the audit event `subprocess.Popen`, after which the child starts at once."""
    words = [str(word) for word in command]
    if words[1:2] == ["-c"] and len(words) == 3 and not set(words[2]) & set("$`;&|<>()\n"):
        words = words[2].split()
    is_label = os.path.basename(words[0]) == "git" and wants_label(words[1:], sys._getframe())
    # Any call ends the remark of an earlier git that could not be started.
    access("/proc/rocsift/label" if is_label else "/proc", 0)


def wants_label(arguments: list[str], frame: FrameType) -> bool:
    for module, function in callers(frame):
        if module.startswith("pytest_benchmark"):
            return True
        if function == "<module>":
            is_package = module != "__main__" and "test" not in module.rpartition(".")[2]
            return is_package and asks_for_label(arguments)
    return False


def callers(frame: FrameType | None) -> Iterator[tuple[str, str]]:
    while frame is not None:
        yield str(frame.f_globals.get("__name__")), frame.f_code.co_name
        frame = frame.f_back


def asks_for_label(arguments: list[str]) -> bool:
    """`git describe` gives none: a tag is a version, on which a test may well depend."""
    operands = [
        word
        for before, word in zip(["", *arguments], arguments)
        if not word.startswith("-") and before not in OPTIONS_WITH_VALUE
    ]
    if operands[1:] not in ([], ["HEAD"]):
        return False
    options = {word.partition("=")[0]: word for word in arguments if word.startswith("-")}
    fields = (options.pop("--format", "") + options.pop("--pretty", "")).split("%")[1:]
    if operands[:1] in (["log"], ["show"]):
        has_no_diff = operands[0] == "log" or "-s" in options
        is_plain = set(options) <= {"-s", "-1", "--date", "--abbrev", *OPTIONS_WITH_VALUE}
        return has_no_diff and is_plain and bool(fields) and all(it.startswith(PLACEHOLDERS) for it in fields)
    return operands[:1] == ["rev-parse"] or (operands[:1] == ["rev-list"] and "--count" in options)


def start() -> None:
    """For a Python that is too old for `rocsift_code`."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen":
            try:
                on_start(*arguments)
            except Exception:
                return

    sys.addaudithook(audit)
