"""Runs inside the project's own lit, which loads it as a site configuration and never returns.

lit has read its arguments by then, and `llvm-lit` has added its parameters, so the driver works
with whatever program the project uses to start lit.
"""

import gc
import json
import os
import sys
import traceback
from typing import Any, NoReturn

from . import configs, listing, serving


def main(lit_config: Any, folder: str) -> NoReturn:
    status = 1
    try:
        with open(os.path.join(folder, "request.json"), "rb") as file:
            request = json.loads(file.read().decode(errors="surrogateescape"))
        configs.prepare(request)
        if request["task"] == "list":
            # Nothing is freed before the end, and collecting would take a third of the time.
            gc.disable()
            answer = json.dumps(listing.describe(lit_config, request, folder), ensure_ascii=False)
            with open(os.path.join(folder, "answer.json"), "wb") as out:
                out.write(answer.encode(errors="surrogateescape"))
        else:
            serving.serve(lit_config, request, folder)
        status = 0
    except SystemExit:
        pass  # lit has said why.
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
