"""Puts OptiReduce under the `gloo` backend. PyTorch calls install() as it is imported."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import os
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from . import old_gloo


def _wanted() -> bool:
    # A misspelt value counts as wanted, so that the runtime gets to refuse it.
    return os.environ.get("GLOO_ALGO", "").strip().lower() not in ("", "ring")


def _is_linked() -> bool:
    """Whether PyTorch's own Gloo is the patched one. A library's handle searches all that it needs."""
    import torch

    return hasattr(ctypes.CDLL(torch._C.__file__), "optireduce_statistics")


@contextlib.contextmanager
def _our_groups(timeout: timedelta, devices: set[str]) -> Iterator[None]:
    """PyTorch builds and registers its next group as always, but from our subclass."""
    import torch.distributed

    from .process_group import OptiReduceGroup

    c10d: Any = torch.distributed.distributed_c10d
    stock_class = c10d.ProcessGroup

    def construct(store: Any, rank: int, size: int) -> OptiReduceGroup:
        c10d.ProcessGroup = stock_class
        return OptiReduceGroup(store, rank, size, timeout, devices)

    c10d.ProcessGroup = construct
    try:
        yield
    finally:
        c10d.ProcessGroup = stock_class


def install() -> None:
    """Wrap the one function that creates process groups.

    Registering a backend named `gloo` would be simpler, but PyTorch ignores that before 2.14.
    GLOO_ALGO is read when a group is created, since scripts may set it after importing torch.
    """
    import torch.distributed

    if not torch.distributed.is_available():
        return
    c10d: Any = torch.distributed.distributed_c10d
    stock = c10d._new_process_group_helper
    if getattr(stock, "serves_optireduce", False):
        return

    @functools.wraps(stock)
    def create_group(*args: Any, **kwargs: Any) -> Any:
        if not _wanted():
            return stock(*args, **kwargs)
        given = inspect.signature(stock).bind(*args, **kwargs).arguments
        backends = c10d.BackendConfig(given["backend"]).get_device_backend_map()
        devices = {device for device, backend in backends.items() if backend == "gloo"}
        if not devices:
            return stock(*args, **kwargs)

        from . import ddp, native, teardown

        native.settings()
        teardown.report_at_exit(given["group_rank"])
        # A PyTorch that is linked to us keeps its own group.
        with contextlib.nullcontext() if _is_linked() else _our_groups(given["timeout"], devices):
            group, store = stock(*args, **kwargs)
        if isinstance(group, c10d.ProcessGroup):  # else this rank is no member
            ddp.serve(group, devices)
        return group, store

    vars(create_group)["serves_optireduce"] = True
    c10d._new_process_group_helper = create_group
    old_gloo.install()
