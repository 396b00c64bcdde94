"""Tells rocsift which of the project's functions this process runs or reads.

It sets no trace or profile function, so coverage tools work and calls cost nothing. From Python 3.12
on, `sys.monitoring` reports each function once. Python 3.11 counts each function's first calls, to
know when to optimise it, and those counters are read at the end.

A module counts as a whole unless every time that it was opened is accounted for here. So the
accounts are given last, and a process that is killed or goes wrong gives none.
"""

from __future__ import annotations

import atexit
import os
import sys
import time

import rocsift_label

# Importing more would slow every process down.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import CodeType, FrameType
    from typing import Any, NoReturn

# A test may replace these.
access, realpath, fsdecode, getpid, now = os.access, os.path.realpath, os.fsdecode, os.getpid, time.time_ns

FOREIGN = ("/site-packages/", "/dist-packages/")
HAS_MONITORING = sys.version_info >= (3, 12)
# These look at a function's code only for its signature, its kind or its place.
INSPECTORS = frozenset(
    {"_pytest", "asyncio", "coverage", "doctest", "inspect", "pluggy", "typing", "unittest", __name__}
)
TRITON = "triton.runtime.jit"


class Watch:
    def __init__(self, roots: tuple[str, ...]) -> None:
        self.roots = roots
        self.name = f"{getpid()}-{now()}"
        self.is_over = False
        self.own: dict[str, str | None] = {}
        # By module: the code of its functions, and the number of its opens that are accounted for.
        self.functions: dict[str, list[CodeType]] = {}
        self.opens: dict[str, int] = {}
        self.said: set[str] = set()
        self.getlines: Callable[..., list[str]] | None = None
        self.handlers: dict[str, Callable[..., None]] = {
            "exec": self.on_exec,
            "open": self.on_open,
            "object.__getattr__": self.on_attribute,
            "code.__new__": self.on_copy,
            "os.exec": self.finish,
            "subprocess.Popen": rocsift_label.on_start,
        }

    def say(self, remark: str) -> None:
        if remark not in self.said:
            self.said.add(remark)
            access(f"/proc/rocsift/python/{remark}", 0)

    def own_path(self, name: str) -> str | None:
        """The real path of a file, if it is one of the project's modules."""
        if name in self.own:
            return self.own[name]
        path = None
        if name.endswith(".py") and not any(folder in name for folder in FOREIGN):
            path = realpath(name)
            path = path if path.startswith(self.roots) else None
        if name.startswith("/"):
            self.own[name] = path
        return path

    def use(self, name: str, line: int) -> None:
        """Says that a line of a file is used. Line 0 stands for all of them."""
        path = self.own_path(name)
        if path is not None:
            self.say(f"line/{line}{path}")

    def use_code(self, code: CodeType) -> None:
        if code.co_name != "<module>":
            self.use(code.co_filename, code.co_firstlineno)

    def on_exec(self, code: Any) -> None:
        name = getattr(code, "co_filename", "")
        path = self.own_path(name)
        if path is not None:
            self.functions.setdefault(path, []).extend(nested(code))
            # By the time that a function is seen to run, this name may mean another file.
            if not name.startswith("/"):
                self.use(path, 0)

    def on_open(self, file: object, *_: object) -> None:
        name = fsdecode(file) if isinstance(file, (str, bytes, os.PathLike)) else ""
        path = self.own_path(source_of(name))
        if path is None:
            return
        stack = frames(sys._getframe(1).f_back)
        readers = [(module_of(frame), frame.f_code.co_name) for frame in stack[:4]]
        # An importer further out only runs the module that reads.
        top = next((at for at, (_, function) in enumerate(readers) if function == "<module>"), 3)
        del readers[top + 1 :]
        if ("linecache", "getlines") in readers:
            getlines = readers.index(("linecache", "getlines"))
            if self.getlines is None:
                self.wrap_getlines()
                self.on_lines(name, stack[getlines + 1 :])
        elif readers and not any(is_importer(*reader) for reader in readers):
            return
        self.opens[path] = self.opens.get(path, 0) + 1

    def on_attribute(self, holder: Any, name: str) -> None:
        if name == "__code__":
            reader = sys._getframe(2)
            if (
                module_of(reader).partition(".")[0] not in INSPECTORS
                or reader.f_code.co_name == "getclosurevars"
            ):
                self.use_code(holder.__code__)

    def on_copy(self, _: object, file: str, name: str, *__: object) -> None:
        """A rewritten function, such as torch.compile makes, runs in place of the original."""
        for code in self.functions.get(self.own_path(file) or "", ()):
            if code.co_name == name:
                self.use_code(code)

    def wrap_getlines(self) -> None:
        """`linecache` opens a file for its first reader alone."""
        linecache: Any = sys.modules["linecache"]
        original = self.getlines = linecache.getlines

        def getlines(filename: str, module_globals: dict[str, Any] | None = None) -> list[str]:
            if isinstance(filename, str) and self.own_path(filename):
                self.on_lines(filename, frames(sys._getframe(1)))
            return original(filename, module_globals)  # type: ignore[no-any-return]

        linecache.getlines = getlines

    def on_lines(self, file: str, stack: list[FrameType]) -> None:
        """Finds out which lines the callers of `linecache.getlines` are after."""
        callers = [(module_of(frame), frame.f_code.co_name) for frame in stack] + [("", "")] * 3
        if callers[0] == ("linecache", "getline"):
            return self.use(file, max(1, stack[0].f_locals["lineno"] or 1))
        if callers[0] == ("inspect", "findsource"):
            # These two show a line of a function that is running.
            if callers[1] == ("inspect", "getframeinfo") or callers[1][0].startswith("_pytest."):
                return None
            wanted = stack[0].f_locals["object"]
            code: Any = getattr(wanted, "__code__", wanted)
            if (
                callers[1] == ("inspect", "getsourcelines")
                and getattr(code, "co_name", "<module>") != "<module>"
            ):
                if (TRITON, "__init__") in callers[2:4]:
                    kernel = stack[callers.index((TRITON, "__init__"))].f_locals["self"]
                    return self.defer(kernel, code)
                return self.use_code(code)
        return self.use(file, 0)

    def defer(self, kernel: object, code: CodeType) -> None:
        """Triton reads a kernel's source when it is defined. It counts once the copy is read."""
        vars(kernel)["_rocsift_place"] = (code.co_filename, code.co_firstlineno)
        for name in ("raw_src", "_src", "src"):
            if not hasattr(type(kernel), name):
                setattr(type(kernel), name, KeptSource(name, self))

    def on_fork(self) -> None:
        self.name, self.opens = f"{getpid()}-{now()}", {}
        if not HAS_MONITORING:
            self.say(f"forked/{self.name}")

    def finish(self, *_: object) -> None:
        if self.is_over:
            return
        self.is_over = True
        if not HAS_MONITORING and self.functions:
            for code in called([code for module in self.functions.values() for code in module]):
                self.use_code(code)
            # These may yet run, and call others, after the counters were read.
            for path, functions in self.functions.items():
                if any(code.co_name == "__del__" for code in functions):
                    self.use(path, 0)
        for path in self.functions:
            self.say(f"opened/{self.name}/{self.opens.get(path, 0)}{path}")
        self.say(f"ended/{self.name}/{sys.version_info[0]}.{sys.version_info[1]}")

    def guard(self, action: Callable[..., None], *arguments: object) -> None:
        """Nothing that goes wrong here may reach the program."""
        try:
            action(*arguments)
        except Exception:
            self.say("failed")


class KeptSource:
    """An attribute in which a Triton kernel keeps its source."""

    def __init__(self, name: str, watch: Watch) -> None:
        self.name, self.watch = name, watch

    def __set__(self, kernel: object, source: object) -> None:
        vars(kernel)[self.name] = source

    def __get__(self, kernel: object, _: object = None) -> object:
        if kernel is None:
            return self
        reader, kept = sys._getframe(1), vars(kernel)
        if "_rocsift_place" in kept and (module_of(reader), reader.f_code.co_name) != (TRITON, "__init__"):
            self.watch.use(*kept["_rocsift_place"])
        if self.name not in kept:
            raise AttributeError(self.name)
        return kept[self.name]


def nested(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield constant
            yield from nested(constant)


def called(functions: list[CodeType]) -> list[CodeType]:
    """Those whose `co_warmup` has moved. Python 3.11 has it in no attribute."""
    import ctypes

    def counter(code: CodeType) -> int:
        return ctypes.c_short.from_address(id(code) + 52).value

    probe = compile("0", "", "eval")
    fresh = counter(probe)
    eval(probe)
    if counter(probe) != fresh + 1:
        raise NotImplementedError
    return [code for code in functions if counter(code) != fresh]


def frames(frame: FrameType | None) -> list[FrameType]:
    """The innermost frames that are not ours."""
    found: list[FrameType] = []
    while frame is not None and len(found) < 8:
        if frame.f_globals is not globals():
            found.append(frame)
        frame = frame.f_back
    return found


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_importer(module: str, function: str) -> bool:
    """Whether a function reads a module only to run it, or to report on its coverage."""
    return (
        (function == "get_code" and module in ("importlib._bootstrap_external", "_frozen_importlib_external"))
        or module in ("zipimport", "_pytest.assertion.rewrite", "runpy")
        or module.startswith("coverage.")
    )


def source_of(name: str) -> str:
    """The source of a file in `__pycache__`, or else the file itself."""
    folder, cache, file = name.rpartition("__pycache__/")
    return f"{folder}{file.partition('.')[0]}.py" if cache and file.endswith(".pyc") else name


def start(folder: str) -> None:
    with open(os.path.join(folder, "roots"), "rb") as roots:
        watch = Watch(tuple(fsdecode(root) + "/" for root in roots.read().split(b"\0")))
    if sys.version_info >= (3, 12):
        monitoring = sys.monitoring

        def on_start(code: CodeType, _: int) -> object:
            watch.guard(watch.use_code, code)
            return monitoring.DISABLE

        # The others are set aside for debuggers, coverage tools, profilers and optimisers.
        tool = next((tool for tool in (4, 3) if monitoring.get_tool(tool) is None), None)
        if tool is None:
            return
        monitoring.use_tool_id(tool, "rocsift")
        monitoring.register_callback(tool, monitoring.events.PY_START, on_start)
        monitoring.set_events(tool, monitoring.events.PY_START)

    handlers = watch.handlers

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers:
            try:
                handlers[event](*arguments)
            except Exception:
                watch.say("failed")

    def exit_at_once(status: int, real: Callable[[int], NoReturn] = os._exit) -> NoReturn:
        watch.guard(watch.finish)
        real(status)

    sys.addaudithook(audit)
    os.register_at_fork(after_in_child=watch.on_fork)
    atexit.register(watch.guard, watch.finish)
    os._exit = exit_at_once
