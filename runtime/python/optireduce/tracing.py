"""Shows our collectives to PyTorch's tools: its sequence numbers, flight recorder and profiler.

Only Gloo itself can take a sequence number and write to the recorder. So it is given an all-reduce
of no elements, which touches no network, and the recorder's dumps are corrected as they are read.
"""

from __future__ import annotations

import collections
import functools
import json
import os
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .collectives import Collective, Pieces, flat

_C10D: Any = torch._C._distributed_c10d
_RECORDED = int(os.environ.get("TORCH_FR_BUFFER_SIZE") or 2000)
# By the group's name and the sequence number.
_traces: collections.OrderedDict[tuple[str, int], Trace] = collections.OrderedDict()


class Trace:
    """Make it as the collective is called, and end it before its caller is told."""

    def __init__(self, group_name: str, gloo: Any, call: Collective) -> None:
        self._name = f"gloo:{call.name}"
        self._inputs, self._outputs = _described(call.inputs), _described(call.outputs)
        self._ended = False
        self._profiled: Any = None
        inputs = flat(call.inputs)
        if torch.autograd._profiler_enabled():
            record = torch.autograd._record_function_with_args_enter(self._name, *inputs)
            self._profiled = torch.futures.Future()
            torch.ops.profiler._call_end_callbacks_on_jit_fut._RecordFunction(
                record, self._profiled
            )
            torch.autograd._enable_record_function(False)
        try:
            gloo.allreduce([torch.empty(0, inputs[0].numel(), device="cpu")])
        finally:
            if self._profiled:
                torch.autograd._enable_record_function(True)
        _traces[group_name, gloo._get_sequence_number_for_group()] = self
        if len(_traces) > _RECORDED:
            _traces.popitem(last=False)

    def end(self) -> None:
        self._ended = True
        if self._profiled:
            self._profiled.set_result(None)

    def correct(self, entry: dict[str, Any]) -> None:
        entry.update(profiling_name=self._name, retired=self._ended)
        for side, tensors in (("input", self._inputs), ("output", self._outputs)):
            entry[f"{side}_sizes"] = [list(shape) for shape, _ in tensors]
            kinds = (torch.empty(0, dtype=dtype, device="cpu").type() for _, dtype in tensors)
            entry[f"{side}_dtypes"] = [each[len("torch.") : -len("Tensor")] for each in kinds]


def _described(many: Sequence[Pieces]) -> list[tuple[Sequence[int], torch.dtype]]:
    return [
        (each.shape, each.dtype)
        if isinstance(each, torch.Tensor)
        else ((len(each), *each[0].shape), each[0].dtype)
        for each in many
    ]


def _corrected(dump: dict[str, Any], only_active: bool | None) -> dict[str, Any]:
    for entry in dump.get("entries", ()):
        number = entry["collective_seq_id"]
        trace = _traces.get((entry["process_group"][0], number))
        if trace is None or [sizes[:1] for sizes in entry["input_sizes"]] != [[0]]:
            continue
        trace.correct(entry)
        status = dump["pg_status"][str(entry["pg_id"])]
        if not entry["retired"]:
            completed = status["last_completed_collective"]  # in JSON, it is text
            status["last_completed_collective"] = type(completed)(min(int(completed), number - 1))
    if only_active and "entries" in dump:
        dump["entries"] = [entry for entry in dump["entries"] if not entry["retired"]]
    return dump


@functools.cache
def install() -> None:
    if not hasattr(_C10D, "_dump_fr_trace"):  # Gloo has had a recorder since PyTorch 2.8
        return
    as_pickle: Callable[..., bytes] = _C10D._dump_fr_trace
    as_json: Callable[..., bytes] = _C10D._dump_fr_trace_json

    def dump(
        includeCollectives: bool | None = None,
        includeStackTraces: bool | None = None,
        onlyActive: bool | None = None,
    ) -> bytes:
        raw = pickle.loads(as_pickle(includeCollectives, includeStackTraces, False))
        return pickle.dumps(_corrected(raw, onlyActive))

    def dump_json(includeCollectives: bool | None = None, onlyActive: bool | None = None) -> bytes:
        raw = json.loads(as_json(includeCollectives, False))
        return json.dumps(_corrected(raw, onlyActive)).encode()

    _C10D._dump_fr_trace, _C10D._dump_fr_trace_json = dump, dump_json
