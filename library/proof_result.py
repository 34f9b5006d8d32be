#!/usr/bin/python
from __future__ import annotations

import contextlib
import json
import time
from pathlib import Path

from ..module_utils.core.files import read_text
from ..module_utils.core.module import run
from ..module_utils.core.refusal import Refusal

DOCUMENTATION = r"""
module: proof_result
short_description: Internal to Shorttail. Wait for a proof that was started with async
description:
  - Returns its C(evidence), and removes its record. Waiting on the node takes no CPU from the proof, as polling would.
"""


def act(record: Path, timeout: int = 300) -> dict[str, object]:
    end = time.monotonic() + timeout
    result: dict[str, object] = {}
    while not {"evidence", "failed"} & set(result):
        if time.monotonic() > end:
            raise Refusal("The proof never reported back", "Run `make verify` again")
        time.sleep(0.2)
        with contextlib.suppress(ValueError):  # it is not there yet
            result = json.loads(read_text(record))
    record.unlink()
    if "evidence" not in result:
        said = str(result.get("msg") or result.get("stderr") or "it was ended").strip(". \n")
        raise Refusal(f"The proof broke off: {said}", "Run `make verify` again")
    return {"changed": False, "evidence": result["evidence"]}


if __name__ == "__main__":
    run(act)
