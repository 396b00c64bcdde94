"""Starts pytest once for many files, each of which gets a copy of the process.

A record stands for a process in which no other test has run. The copy is made before any of the
project's code is loaded, so all of that runs as in a new process, and importing pytest is saved.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

GPU_DEVICES = ("/dev/kfd", "/dev/dri/", "/dev/nvidia")


def serve(project: str) -> None:
    """Returns in a new copy each time that rocsift asks for one, or at once if copies would not do."""
    if len(os.listdir("/proc/self/task")) > 1 or holds_gpu() or is_wrapped() or has_loaded(project):
        return
    sys.stdout.flush()
    sys.stderr.flush()
    # pytest collects garbage several times at its end, and need not go through what it started with.
    gc.freeze()
    atexit.register(gc.unfreeze)
    while is_wanted():
        # What is sent to the process group is for the copy to handle.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        copy = os.fork()
        status = os.waitpid(copy, 0)[1] if copy else 0
        if status:
            end_with(status)
        while copy and signal.sigtimedwait(signal.valid_signals(), 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        if not copy:
            return
    os._exit(0)


def is_wanted() -> bool:
    with contextlib.suppress(OSError):
        os.write(0, b'{"idle": null}\n')
        return os.read(0, 1) == b"\n"
    return False


def holds_gpu() -> bool:
    """A profiler may have opened one, and a GPU's context does not survive a fork."""
    opened = (os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd"))
    return any(file.startswith(GPU_DEVICES) for file in opened)


def is_wrapped() -> bool:
    """Whether other code has called pytest, and would clean up after the first copy."""
    main = Path(getattr(sys.modules["__main__"], "__file__", ""))
    return main.name not in ("pytest", "py.test") and main.parent.name != "pytest"


def has_loaded(project: str) -> bool:
    """Whether `-p` has brought in a module of the project."""
    others = (module for name, module in sys.modules.items() if not name.startswith("rocsift_"))
    files = (str(getattr(module, "__dict__", {}).get("__file__")) for module in others)
    return any(it.startswith(f"{project}/") and it.endswith(".py") and "-packages/" not in it for it in files)


def end_with(status: int) -> NoReturn:
    """Ends as the copy did."""
    if os.WIFSIGNALED(status):
        # Imported earlier, it would hide a module of the project that has its name.
        import resource

        number = os.WTERMSIG(status)
        # Our core must not replace the copy's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        os.kill(os.getpid(), number)
    os._exit(os.WEXITSTATUS(status) or 1)
