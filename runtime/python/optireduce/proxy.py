"""The base of our process groups: one that behaves as another, until a subclass says otherwise."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import torch
import torch.distributed as dist

Function = TypeVar("Function", bound=Callable[..., Any])

_FRAMES: Any = torch._C._dynamo.eval_frame


def untraced(function: Function) -> Function:
    """Keep torch.compile out of a function that PyTorch calls, and out of all that it calls."""
    if not hasattr(_FRAMES, "set_code_exec_strategy"):  # PyTorch 2.6; this way imports Dynamo
        return torch._disable_dynamo(function)  # type: ignore[no-any-return]
    skip = _FRAMES._FrameAction.SKIP
    _FRAMES.set_code_exec_strategy(function.__code__, _FRAMES._FrameExecStrategy(skip, skip))
    return function


class Proxy(dist.ProcessGroup):  # type: ignore[misc]
    """Hands every collective to `_behind`.

    Inheriting them would deadlock: for a subclass PyTorch holds the GIL while it queues the work,
    and Gloo's threads hold that queue's lock while they wait for the GIL to free a tensor.
    """

    def __init__(self, behind: Any) -> None:
        super().__init__(behind.rank(), behind.size())  # the form with a store cannot be subclassed
        self._behind = behind


def _handed_on(name: str) -> Callable[..., Any]:
    return untraced(lambda self, *args, **kwargs: getattr(self._behind, name)(*args, **kwargs))


# Found by their signatures, since each release renames some and adds others.
for _name in vars(dist.ProcessGroup):
    _signature = getattr(dist.ProcessGroup, _name).__doc__ or ""
    if re.search(r"-> \S*Work\b", _signature) or _name in ("split_group", "merge_remote_group"):
        setattr(Proxy, _name, _handed_on(_name))
