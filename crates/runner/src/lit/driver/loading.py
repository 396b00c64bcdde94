"""Loads configurations past their errors, and notes all that they depend on."""

import ast
import builtins
import contextlib
import copy
import io
import os
import sys
from dataclasses import dataclass, field
from typing import Any, Optional

from .configs import lit
from .unbuilt import Unbuilt

# Stands around each top-level statement, so that the next one runs whatever this one does.
GUARD = "try:\n    pass\nexcept BaseException as rocsift_error:\n    rocsift_failed(rocsift_error)"


@dataclass
class Facts:
    """Kept on a configuration, so that local configurations inherit them."""

    configs: list[str] = field(default_factory=list)
    read: set[str] = field(default_factory=set)
    # The paths that it asks about, and the folders that it lists.
    asked: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    # What it imports, and the files that it hands to a program.
    modules: set[str] = field(default_factory=set)
    handed: set[str] = field(default_factory=set)
    # Outputs that it runs, or cannot load without.
    needs: set[str] = field(default_factory=set)
    # Features that it has only once certain outputs are built, and those outputs.
    features: set[str] = field(default_factory=set)
    feature_needs: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


def facts_of(config: Any) -> Facts:
    facts: Facts = vars(config).setdefault("rocsift_facts", Facts())
    return facts


class Loader:
    def __init__(self, unbuilt: Unbuilt) -> None:
        self.unbuilt = unbuilt
        # The facts of the configuration being loaded.
        self.facts: Optional[Facts] = None
        # How many outputs had been looked for at the first error.
        self.failed_after: Optional[int] = None
        module = lit("TestingConfig")
        self.load_plainly = module.TestingConfig.load_from_path
        self.compile_plainly = getattr(module, "compile", compile)
        self.import_plainly = builtins.__import__
        module.TestingConfig.load_from_path = lambda *args: self.load(*args)
        module.compile, module.rocsift_failed = self.compile, self.failed
        for name in ("fatal", "error"):
            setattr(lit("LitConfig").LitConfig, name, lambda _, message: self.refuse(message))
        vars(builtins)["__import__"] = self.import_module
        # These raise no audit event.
        for name in ("stat", "lstat", "access"):
            setattr(os, name, self.noting(getattr(os, name)))
        sys.addaudithook(self.audit)

    def noting(self, ask: Any) -> Any:
        def asking(path: Any, *args: Any, **options: Any) -> Any:
            if self.facts is not None and isinstance(path, (str, os.PathLike)):
                self.facts.asked.add(os.path.abspath(os.fsdecode(path)))
            return ask(path, *args, **options)

        return asking

    def load(self, config: Any, path: str, lit_config: Any) -> None:
        if self.facts is not None:
            self.facts.configs.append(os.path.abspath(path))
            self.load_plainly(config, path, lit_config)
            return
        before = copy.deepcopy(config)
        self.attempt(config, path, lit_config, None)
        if not self.unbuilt.probed or self.failed_after is not None:
            return
        needs, features, feature_needs = self.find_needs(before, config, path, lit_config)
        # lit.llvm holds on to the configuration that was loaded last, so that must be the real one.
        config.__dict__ = before.__dict__
        self.attempt(config, path, lit_config, None)
        facts = facts_of(config)
        facts.needs |= needs
        facts.features |= features
        facts.feature_needs |= feature_needs

    def find_needs(
        self, before: Any, whole: Any, path: str, lit_config: Any
    ) -> tuple[set[str], set[str], set[str]]:
        """Grants missing outputs one by one, until the configuration is as it is with all."""
        looked_for = set(self.unbuilt.probed)

        def load_with(granted: set[str]) -> Any:
            trial = copy.deepcopy(before)
            self.attempt(trial, path, lit_config, granted)
            return trial if self.failed_after is None and shape(trial) == shape(whole) else None

        needs: set[str] = set()
        while (least := load_with(needs)) is None:
            lacking = [probe for probe in self.unbuilt.probed[: self.failed_after] if probe not in needs]
            if not lacking:
                return looked_for, set(), set()
            needs.add(lacking[-1])
        features = set(whole.available_features) ^ set(least.available_features)
        return needs, features, looked_for if features else set()

    def attempt(self, config: Any, path: str, lit_config: Any, granted: Optional[set[str]]) -> None:
        unbuilt, facts = self.unbuilt, facts_of(config)
        unbuilt.pretended, unbuilt.probed, unbuilt.started = granted, [], set()
        self.facts, self.failed_after = facts, None
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                self.load(config, path, lit_config)
        except SystemExit as error:
            self.failed(error)
        finally:
            self.facts, unbuilt.pretended = None, None
        facts.needs |= unbuilt.started

    def compile(self, source: Any, path: Any, mode: Any, *args: Any, **options: Any) -> Any:
        if self.facts is None or path is None or os.path.abspath(path) != self.facts.configs[-1]:
            return self.compile_plainly(source, path, mode, *args, **options)
        module: Any = self.compile_plainly(source, path, mode, ast.PyCF_ONLY_AST)
        guard: Any = ast.parse(GUARD).body[0]
        for index, statement in enumerate(module.body):
            if getattr(statement, "module", None) != "__future__":
                module.body[index] = copy.copy(guard)
                module.body[index].body = [statement]
        return compile(module, path, mode)

    def refuse(self, message: str) -> None:
        raise SystemExit(message)

    def failed(self, error: BaseException) -> None:
        if isinstance(error, SystemExit) and not error.args:
            raise error  # A configuration may end early in this way.
        if self.failed_after is None and self.facts is not None:
            self.failed_after = len(self.unbuilt.probed)
            self.facts.problems.append(describe(error, self.facts.configs))

    def import_module(self, name: str, *args: Any, **options: Any) -> Any:
        module = self.import_plainly(name, *args, **options)
        if self.facts is not None:
            members = (args[2] if len(args) > 2 else None) or ()
            for dotted in (name, *(f"{name}.{member}" for member in members)):
                self.note_module(dotted)
        return module

    def note_module(self, dotted: str) -> None:
        while dotted and self.facts is not None:
            file = getattr(sys.modules.get(dotted), "__file__", None)
            if file:
                self.facts.modules.add(os.path.abspath(file))
            dotted = dotted.rpartition(".")[0]

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self.facts is None:
            return
        if event == "open" and isinstance(args[0], (str, os.PathLike)):
            path = os.path.abspath(os.fsdecode(args[0]))
            if args[2] & os.O_ACCMODE == os.O_RDONLY and not path.endswith(".pyc"):
                self.facts.read.add(path)
        elif event in ("os.listdir", "os.scandir") and isinstance(args[0], (str, os.PathLike)):
            # An import lists each folder of the search path.
            if "importlib" not in sys._getframe(1).f_code.co_filename:
                self.facts.listed.add(os.path.abspath(os.fsdecode(args[0])))
        elif event in ("subprocess.Popen", "os.system"):
            command, folder = ([args[0]], None) if event == "os.system" else args[1:3]
            paths = set(files_in(command, folder))
            self.facts.handed |= paths - self.unbuilt.outputs


def files_in(command: Any, folder: Any) -> list[str]:
    """The files that the words of a command name."""
    arguments = command if isinstance(command, (list, tuple)) else [command]
    words = (word.strip("'\"") for argument in arguments for word in os.fsdecode(argument).split())
    paths = (os.path.abspath(os.path.join(os.fsdecode(folder or "."), word)) for word in words)
    return [path for path in paths if os.path.lexists(path) and not os.path.isdir(path)]


def shape(config: Any) -> tuple[Any, ...]:
    """What decides which tests there are, and whether they run."""
    return config.name, bool(config.unsupported), set(config.suffixes), set(config.excludes)


def describe(error: BaseException, configs: list[str]) -> str:
    place, trace = configs[-1], error.__traceback__
    while trace:
        if os.path.abspath(trace.tb_frame.f_code.co_filename) in configs:
            place = f"{trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}"
        trace = trace.tb_next
    kind = "" if isinstance(error, SystemExit) else f"{type(error).__name__}: "
    return f"{place}: {kind}{' '.join(str(error).split())[-400:]}"
