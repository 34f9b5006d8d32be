import os
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def state_home(tmp_path_factory):
    """So that no test keeps a switch's journal in the real home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session")
def project():
    return Path(__file__).resolve().parent.parent


@pytest.fixture
def reference():
    """Captures from real hardware, which are not ours to ship."""
    directory = os.environ.get("SHORTTAIL_REFERENCE", "")
    if not directory or not Path(directory).is_dir():
        pytest.skip("SHORTTAIL_REFERENCE names no directory of captures")
    return Path(directory)


@pytest.fixture
def table(project):
    return yaml.safe_load((project / "files/versions.yml").read_text())
