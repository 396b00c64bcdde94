"""Starts rocsift's watch, and then steps aside for the interpreter's own sitecustomize.

Any Python may load this, so it uses no newer syntax than Python 2's.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)

try:
    if sys.version_info[:2] >= (3, 11) and sys.implementation.name == "cpython":
        __import__("rocsift_code").start(FOLDER)
    elif hasattr(sys, "addaudithook"):
        __import__("rocsift_label").start()
finally:
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    sys.path_importer_cache.pop(FOLDER, None)
    # Python 2 empties a module to which nothing refers.
    THIS = sys.modules.pop("sitecustomize")

# If there is no other, the error is the one that `site` expects.
__import__("sitecustomize")
