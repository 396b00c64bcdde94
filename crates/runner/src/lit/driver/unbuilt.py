"""Makes the outputs that are not built yet look built, so that configurations load."""

import os
import subprocess
import sys
import tempfile
from typing import Any, Optional

# What a tool that is not built prints. A substitution that holds it cannot be resolved.
UNKNOWN = "%{unknown-until-built}"


class Unbuilt:
    def __init__(self, outputs: list[str], scratch: str) -> None:
        self.outputs = set(outputs)
        self.missing = {path for path in outputs if not os.path.exists(path)}
        self.names = {os.path.basename(path) for path in self.missing}
        self.by_folder: dict[str, list[str]] = {}
        for path in outputs:
            self.by_folder.setdefault(os.path.dirname(path), []).append(os.path.basename(path))
        # The missing outputs that look built. None stands for all.
        self.pretended: Optional[set[str]] = None
        # The missing outputs that were looked for, and the outputs that were started.
        self.probed: list[str] = []
        self.started: set[str] = set()
        self.patch_files(scratch)
        self.patch_processes()

    def pretends(self, path: Any) -> bool:
        if not isinstance(path, (str, os.PathLike)) or os.path.basename(path) not in self.names:
            return False
        path = os.path.abspath(path)
        if path not in self.missing:
            return False
        self.probed.append(path)
        return self.pretended is None or path in self.pretended

    def patch_files(self, scratch: str) -> None:
        for name in ("stat", "access"):
            setattr(os, name, self.with_stand_in(getattr(os, name)))
        listdir, mkstemp = os.listdir, tempfile.mkstemp

        def with_outputs(folder: Any = ".") -> list[Any]:
            built = self.by_folder.get(os.path.abspath(folder), []) if isinstance(folder, str) else []
            return sorted({*listdir(folder), *built})

        def in_scratch(suffix: Any = None, prefix: Any = None, dir: Any = None, text: bool = False) -> Any:
            return mkstemp(suffix, prefix, scratch, text)

        vars(os)["listdir"] = with_outputs
        # Listing leaves the build tree as it is.
        vars(tempfile)["mkstemp"] = in_scratch

    def with_stand_in(self, ask: Any) -> Any:
        def asking(path: Any, *args: Any, **options: Any) -> Any:
            return ask(sys.executable if self.pretends(path) else path, *args, **options)

        return asking

    def patch_processes(self) -> None:
        start: Any = subprocess.Popen.__init__

        def starting(process: Any, args: Any, *more: Any, **options: Any) -> None:
            words = args.split() if isinstance(args, str) else args
            first = words if isinstance(words, os.PathLike) else next(iter(words), "")
            program = self.find(os.fsdecode(first), options.get("env") or os.environ)
            if program:
                self.started.add(program)
            if program and self.pretends(program):
                args, options["shell"] = ["/bin/sh", "-c", f"echo '{UNKNOWN}'"], False
            start(process, args, *more, **options)

        popen: Any = subprocess.Popen
        popen.__init__ = starting

    def find(self, program: str, environment: Any) -> Optional[str]:
        """The build output that a command starts, if it starts one."""
        folders = [""] if "/" in program else environment.get("PATH", "").split(os.pathsep)
        paths = (os.path.abspath(os.path.join(folder, program.strip("'\""))) for folder in folders)
        return next((path for path in paths if path in self.outputs), None)
