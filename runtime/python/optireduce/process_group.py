"""A process group that is stock Gloo in all but large floating-point sums and averages."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from . import native, skipping, staging
from .proxy import Proxy, untraced
from .reducer import ELEMENT_TYPES, Reducer

_PROCESS_GROUP: Any = dist.ProcessGroup
_SET_UP_CALLS = ("_register_backend", "_set_default_backend", "_set_group_name", "_set_group_desc")


class OptiReduceGroup(Proxy):
    """Behind it is a plain group with the same backends."""

    def __init__(
        self, store: Any, rank: int, size: int, timeout: timedelta, devices: set[str]
    ) -> None:
        super().__init__(_PROCESS_GROUP(store, rank, size))
        self._store = store
        self._timeout = timeout
        self._devices = devices
        self._context = native.Context(dist.PrefixStore("optireduce", store), rank, size, timeout)
        self._reducer = Reducer(self._context)
        weakref.finalize(self, self._reducer.close)

    def get_group_store(self) -> Any:
        return self._store

    @untraced
    def allreduce(self, *args: Any, **kwargs: Any) -> Any:
        return self.sum(*_read_call(*args, **kwargs))

    def sum(
        self, tensors: list[torch.Tensor], options: Any, on_skip: Callable[[], None] | None = None
    ) -> Any:
        """`on_skip` makes it a sum of gradients, which may have a deadline."""
        if not tensors or tensors[0].device.type not in self._devices:
            return self._behind.allreduce(tensors, options)
        tensor, settings = tensors[0], native.settings()
        timeout = options.timeout if options.timeout > timedelta(0) else self._timeout
        average = options.reduceOp == dist.ReduceOp.AVG
        is_sum = average or options.reduceOp == dist.ReduceOp.SUM
        if not (
            is_sum
            and len(tensors) == 1
            and tensor.layout == torch.strided
            and tensor.dtype in ELEMENT_TYPES
            and tensor.nbytes >= settings.min_bytes
        ):
            kind = str(tensor.dtype).removeprefix("torch.")
            call = f"{'a sum' if is_sum else 'an all-reduce'} of {tensor.numel()} {kind}"
            return self._left_to_gloo(call, tensors, options, timeout)

        if on_skip is None and settings.approximate == "all":
            on_skip = functools.partial(skipping.note_skipped_tensor, tensor)
        in_order, context, ranks = staging.after_pending_kernels(tensor), self._context, self.size()

        def job(tag: int) -> None:
            with in_order, staging.on_host(tensor) as values:
                address, kind = values.data_ptr(), ELEMENT_TYPES[values.dtype]
                with skipping.marked(address, on_skip):
                    context.allreduce(address, values.numel(), kind, tag, timeout)
                if average:
                    values.div_(ranks)

        return self._kept(self._reducer.submit(job, tensors))

    def _left_to_gloo(
        self, call: str, tensors: list[torch.Tensor], options: Any, timeout: timedelta
    ) -> Any:
        """A peer with another size or type may be in OptiReduce, so all ranks compare notes."""
        if self.size() == 1 or not native.settings().uses_engine:
            return self._behind.allreduce(tensors, options)
        compare = functools.partial(self._context.compare, call, timeout=timeout)
        if not getattr(options, "asyncOp", True):  # the caller would wait anyway
            self._reducer.run(compare)
            return self._behind.allreduce(tensors, options)
        # Gloo pairs its collectives by their order, so this one cannot wait for the comparison.
        in_order = staging.after_pending_kernels(tensors[0])
        begun = self._behind.allreduce(tensors, options)

        def job(tag: int) -> None:
            compare(tag)
            with in_order:
                begun.wait()

        return self._kept(self._reducer.submit(job, tensors))

    @untraced
    def barrier(self, *args: Any, **kwargs: Any) -> Any:
        self._reducer.drain()  # Gloo's barrier also waits for earlier operations
        return self._behind.barrier(*args, **kwargs)

    def shutdown(self) -> None:
        self._reducer.drain()
        self._reducer.close()
        super().shutdown()

    def abort(self) -> None:
        self._reducer.close(patience=0)
        super().abort()


def _on_both(name: str) -> Callable[..., None]:
    def call(self: OptiReduceGroup, *args: Any, **kwargs: Any) -> None:
        for group in (self._behind, self):  # ours last: it knows the backend's bound device
            getattr(_PROCESS_GROUP, name)(group, *args, **kwargs)

    return call


for _name in _SET_UP_CALLS:
    setattr(OptiReduceGroup, _name, _on_both(_name))


def _read_call(
    tensors: Any = None,
    opts: Any = None,
    timeout: timedelta | None = None,
    *,
    tensor: Any = None,
    op: Any = None,
) -> tuple[list[torch.Tensor], Any]:
    """Take any of ProcessGroup.allreduce's three signatures."""
    tensors = tensor if tensors is None else tensors
    listed = [tensors] if isinstance(tensors, torch.Tensor) else list(tensors)
    op = op if opts is None else opts
    if isinstance(op, dist.AllreduceOptions):
        return listed, op
    options = dist.AllreduceOptions()
    if op is not None:
        options.reduceOp = op
    if timeout is not None:
        options.timeout = timeout
    return listed, options
