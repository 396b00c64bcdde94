"""Reduces a substitution's regular expression to plain text and conditions on its neighbours."""

import functools
import importlib
import re
import sys
from typing import Any, Optional

from .unbuilt import UNKNOWN

PARSER = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")


def substitution(pattern: Any, value: Any) -> dict[str, Any]:
    text = UNKNOWN if callable(value) else str(value)
    return {**reduce(getattr(pattern, "pattern", pattern)), "value": text}


@functools.cache
def reduce(pattern: str) -> dict[str, Any]:
    """If the expression says more than these fields can, `exact` is false and `text` a part of it."""
    runs = [""]
    fields: dict[str, Any] = {"word": [False, False], "never": ["", ""], "exact": True}
    try:
        items = list(PARSER.parse(pattern))
    except (re.error, TypeError):
        return {**fields, "text": "", "exact": False}
    for index, (operation, argument) in enumerate(items):
        kind, side = str(operation), int(bool(runs[-1]))
        at_edge = not side or all(str(later) != "LITERAL" for later, _ in items[index:])
        if kind == "LITERAL":
            runs[-1] += chr(argument)
        elif kind == "AT" and str(argument) == "AT_BOUNDARY":
            fields["word"][side] |= at_edge
        elif kind == "ASSERT_NOT" and at_edge and (never := characters(argument[1])):
            fields["never"][int(argument[0] > 0)] += never
        else:
            fields["exact"] = False
            runs.append("")
    if not fields["exact"] or not runs[0]:
        return {"word": [False, False], "never": ["", ""], "exact": False, "text": max(runs, key=len)}
    return {**fields, "text": runs[0]}


def characters(items: Any) -> Optional[str]:
    """The characters of an expression that matches any one of them."""
    if len(items) != 1:
        return None
    kind, argument = str(items[0][0]), items[0][1]
    if kind == "SUBPATTERN":
        return characters(argument[-1])
    if kind == "IN" and all(str(operation) == "LITERAL" for operation, _ in argument):
        return "".join(chr(code) for _, code in argument)
    return chr(argument) if kind == "LITERAL" else None
