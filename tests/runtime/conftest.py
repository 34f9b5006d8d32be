import sys

import pytest


@pytest.fixture(autouse=True)
def pythons_own_intern(monkeypatch):
    """Other tests import Ansible, which replaces sys.intern. torch._dynamo then fails to load."""
    monkeypatch.setattr(sys, "intern", getattr(sys.intern, "unpatched_implementation", sys.intern))
