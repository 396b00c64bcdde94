"""Adjusts how lit loads configurations, for listing and running alike."""

import importlib
import os
import re
from typing import Any

Request = dict[str, Any]


def lit(module: str) -> Any:
    """One of lit's modules, which have no type annotations."""
    return importlib.import_module(f"lit.{module}")


def prepare(request: Request) -> None:
    forward(request["forwarded"])
    if request["moves"]:
        relocate(dict(request["moves"]))


def forward(names: list[str]) -> None:
    """Lets variables through lit's filter."""
    config_class = lit("TestingConfig").TestingConfig
    defaults = config_class.fromdefaults

    def with_forwarded(lit_config: Any) -> Any:
        config = defaults(lit_config)
        for name in names:
            if name in os.environ:
                config.environment.setdefault(name, os.environ[name])
        return config

    config_class.fromdefaults = staticmethod(with_forwarded)


def relocate(moves: dict[str, str]) -> None:
    """Corrects the paths in the configurations of a tree that was configured somewhere else."""
    folders = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, moves))})(?![\w.+-])")

    def compile_moved(source: Any, *args: Any, **options: Any) -> Any:
        if isinstance(source, str):
            source = folders.sub(lambda found: moves[found.group()], source)
        return compile(source, *args, **options)

    lit("TestingConfig").compile = compile_moved
