"""Runs one test at a time with lit's own code, on orders from rocsift.

An order and its answer are each one line of JSON. What a test printed goes to standard output.
"""

import contextlib
import fcntl
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from .configs import Request, lit

Answer = dict[str, Any]

CONDITION = re.compile(r"(?:REQUIRES:|UNSUPPORTED:|XFAIL:|%if\s)(.*)")


def serve(lit_config: Any, request: Request, folder: str) -> None:
    channel = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    server = Server(lit_config, dict(request["forced"]), folder)
    with open(channel, "rb", closefd=False) as orders, open(channel, "wb", closefd=False) as answers:
        for line in orders:
            answer = server.obey(json.loads(line.decode(errors="surrogateescape")))
            sys.stdout.flush()
            sys.stderr.flush()
            answers.write(json.dumps(answer, ensure_ascii=False).encode(errors="surrogateescape") + b"\n")
            answers.flush()


class Server:
    def __init__(self, lit_config: Any, forced: dict[str, str], folder: str) -> None:
        self.lit_config = lit_config
        self.options = lit("cl_arguments").parse_args()
        lit_config.noExecute = False
        self.suites: dict[str, Any] = {}
        self.local_configs: dict[Any, Any] = {}
        self.folders: dict[Any, dict[tuple[str, ...], Any]] = {}
        self.variables = dict(forced)
        if "LIT_PRESERVES_TMP" not in os.environ:
            temporary = os.path.join(folder, "tmp")
            os.makedirs(temporary, exist_ok=True)
            self.variables.update(dict.fromkeys(["TMP", "TMPDIR", "TEMP", "TEMPDIR"], temporary))
        self.test: Any = None

    def obey(self, order: dict[str, Any]) -> Answer:
        if order["do"] == "load":
            answer = self.load(order["home"], tuple(order["path"].split("/")), order["google"])
            is_narrow = (
                answer["code"] == "READY" and order["unpinned"] and self.lacks_gpus(**order["unpinned"])
            )
            return {"code": "NARROW"} if is_narrow else answer
        if order["do"] == "cases":
            return self.cases()
        return self.run_case(order["case"]) if order["case"] else self.run_test()

    def load(self, home: str, parts: tuple[str, ...], google: bool) -> Answer:
        """Finds the next test. Loading configurations does not count against its time limit."""
        suite, _ = lit("discovery").getTestSuite(home, self.lit_config, self.suites)
        if google:
            self.test = lit("Test").Test(suite, parts, self.config_of(suite, parts[:-2]))
        else:
            self.test = self.find(suite, parts)
        if self.lit_config.numErrors:
            sys.exit(2)
        with hushed():
            if self.test is None or google and not os.path.exists(self.test.getFilePath()):
                return {"code": "MISSING"}
        self.test.config.environment.update(self.variables)
        return {"code": "READY"}

    def lacks_gpus(self, features: list[str], unsupported: bool) -> bool:
        """Whether the test asks for something that holds only where every GPU is visible."""
        config = self.test.config
        if config.unsupported:
            return not unsupported
        lost = set(features) - set(map(str, config.available_features))
        if not lost or not os.path.isfile(self.test.getSourcePath()):
            return False
        with open(self.test.getSourcePath(), errors="replace") as file:
            conditions = " ".join(CONDITION.findall(file.read().replace("\\\n", " ")))
        patterns = re.findall(r"(?:\{\{.+?\}\}|[-+=.\w])+", conditions)
        return any(stands_for(pattern, feature) for pattern in patterns for feature in lost)

    def config_of(self, suite: Any, parts: tuple[str, ...]) -> Any:
        return lit("discovery").getLocalConfig(suite, parts, self.lit_config, self.local_configs)

    def find(self, suite: Any, parts: tuple[str, ...]) -> Any:
        # A format may make up paths below the folder that it was asked about.
        for depth in reversed(range(len(parts))):
            above = parts[:depth]
            if (suite, above) not in self.folders and os.path.isdir(suite.getSourcePath(above)):
                config = self.config_of(suite, above)
                form = None if config.standalone_tests else config.test_format
                with hushed() if type(form).__module__.startswith("lit.") else contextlib.nullcontext():
                    tests = form.getTestsInDirectory(suite, above, self.lit_config, config) if form else []
                    self.folders[suite, above] = {test.path_in_suite: test for test in tests}
            # A test object keeps its result, so a retry needs a new one.
            if test := self.folders.get((suite, above), {}).get(parts):
                fresh = object.__new__(type(test))
                vars(fresh).update({k: list(v) if type(v) is list else v for k, v in vars(test).items()})
                return fresh
        if not os.path.isfile(suite.getSourcePath(parts)):
            return None
        return lit("Test").Test(suite, parts, self.config_of(suite, parts[:-1]))

    def run_test(self) -> Answer:
        main, limit = lit("main"), self.options.maxIndividualTestTime
        main.mark_xfail([self.test], self.options)
        if hasattr(main, "mark_unsupported"):
            main.mark_unsupported([self.test], self.options)
        if limit and self.lit_config.maxIndividualTestTime != limit:
            self.lit_config.maxIndividualTestTime = limit
        with own_temporaries(self.test):
            result = lit("worker")._execute(self.test, self.lit_config)
        self.test.setResult(result)
        output = result.output or ""
        if result.code.name != "PASS":
            show(output.encode(errors="replace"))
        status = re.match(r"(?:Script:.*?\n--\n)?Exit Code: (-?\d+)", output, re.DOTALL)
        return {
            "code": result.code.name,
            "failure": bool(result.code.isFailure),
            "exit": int(status.group(1)) if status else None,
            "message": output.partition("\n")[0][:300].encode(errors="replace").decode(),
        }

    def start(self, arguments: list[str], **options: Any) -> "subprocess.CompletedProcess[bytes]":
        config = self.test.config
        command = config.test_format.prepareCmd([self.test.getSourcePath(), *arguments])
        return subprocess.run(command, env=config.environment, check=False, **options)

    def cases(self) -> Answer:
        """The cases of a GoogleTest program."""
        enabled = "--gtest_filter=-DISABLED_*:*/DISABLED_*:*.DISABLED_*"
        listed = self.start(["--gtest_list_tests", enabled], stdout=subprocess.PIPE)
        if listed.returncode:
            show(listed.stdout)
            return {"code": "FAIL", "failure": True, "exit": listed.returncode}
        cases, suite = [], ""
        for line in listed.stdout.decode(errors="replace").splitlines():
            name = line.partition("#")[0].strip()
            if not line.startswith("  "):
                suite = name if name.endswith(".") else ""
            elif suite and name:
                cases.append(suite + name)
        return {"code": "CASES", "cases": cases}

    def run_case(self, case: str) -> Answer:
        """rocsift reads the verdict from what the program prints."""
        return {
            "code": "EXITED",
            "exit": self.start([f"--gtest_filter={case}", "--gtest_color=no"]).returncode,
        }


def stands_for(pattern: str, feature: str) -> bool:
    """A feature's name may hold regular expressions in double braces."""
    parts = re.split(r"\{\{(.+?)\}\}", pattern)
    expression = "".join(f"(?:{part})" if at % 2 else re.escape(part) for at, part in enumerate(parts))
    with contextlib.suppress(re.error):
        return re.fullmatch(expression, feature) is not None
    return False


def show(output: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(output)


@contextlib.contextmanager
def hushed() -> Iterator[None]:
    """Tells a watcher that the tests do not depend on what lit finds while it looks for them."""
    os.access("/proc/rocsift/hush", os.F_OK)
    try:
        yield
    finally:
        os.access("/proc/rocsift/resume", os.F_OK)


@contextlib.contextmanager
def own_temporaries(test: Any) -> Iterator[None]:
    """Gives `%t` another name while a second copy of the same test is running."""
    runner = lit("TestRunner")
    usual = runner.getTempPaths
    with contextlib.ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(open(test.getSourcePath(), "rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            runner.getTempPaths = lambda test: (usual(test)[0], f"{usual(test)[1]}.{os.getpid()}")
            stack.callback(setattr, runner, "getTempPaths", usual)
        except OSError:
            pass  # The test has no file, or the file system no locks.
        yield
