"""The version table, with an inventory's additions."""

from __future__ import annotations

from ..core.shapes import checked
from ..model.version_table import VersionTable


def _merged(ours: object, theirs: object) -> object:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return {**ours, **{key: _merged(ours.get(key), value) for key, value in theirs.items()}}
    return theirs


def extended(table: object, additions: object) -> VersionTable:
    """Mappings are merged. Anything else, a list too, takes the place of ours."""
    ours = checked(VersionTable, table, "files/versions.yml", closed=True)
    return checked(VersionTable, _merged(ours, additions or {}), "shorttail_versions", closed=True)
