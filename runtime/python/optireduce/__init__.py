"""Transpose AllReduce with a deadline, under PyTorch's `gloo` backend.

A training script need not import this package: PyTorch loads it, and GLOO_ALGO turns it on.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from . import native
from .native import OptiReduceError

__all__ = ["OptiReduceError", "exact", "stats"]


def stats() -> dict[str, Any]:
    """Return this process's counters. `datapath` is None until a group has been set up."""
    return native.statistics()


@contextlib.contextmanager
def exact() -> Iterator[None]:
    """Sums that this process starts and finishes in here, gradients too, are exact on every rank."""
    native.demand_exact(1)
    try:
        yield
    finally:
        native.demand_exact(-1)
