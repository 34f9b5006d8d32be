"""A run's name, under which NICs and switches note their changes, so that one rollback undoes them together."""

from __future__ import annotations

from datetime import datetime, timezone


def new_run() -> str:
    """Later runs sort later."""
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
