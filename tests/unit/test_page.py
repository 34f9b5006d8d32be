"""The report in a real browser."""

import json
import re
import shutil
import subprocess

import pytest

from module_utils.rdma import diagnose, probes
from tests.unit import fabrics
from tests.unit.fabrics import Fault
from tests.unit.test_rdma import probed, report_of
from tests.unit.test_report import page_of

MEASURE = """<script>document.title = JSON.stringify({
  overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  findings_top: document.querySelector("ol").getBoundingClientRect().top,
  maps: [...document.querySelectorAll("svg, .map")].map(each => each.getBoundingClientRect().width),
  requests: performance.getEntriesByType("resource").length, images: document.images.length})</script>"""


def faulty_page(nodes, directory):
    faults = [
        Fault("node", ("node1",), "mtu"),
        Fault("port", (f"node{nodes - 1}/eth0",), "slow"),
        Fault("port", ("node2/eth1",), way="to"),
    ]
    listed = list(fabrics.probes(nodes, 2, faults))
    findings = [
        *diagnose.findings(probes.of(listed)),
        {"scope": "node", "where": ["<img src=x>"], "cause": "x" * 400, "remedy": "</ol>"},
    ]
    report = {**report_of(probed()), "verdict": "fail", "findings": findings}
    return page_of(report, directory, listed)


@pytest.mark.slow
@pytest.mark.parametrize("nodes", [5, 256])
def test_it_fits_the_window_with_the_findings_first_and_asks_for_nothing(tmp_path, nodes):
    assert shutil.which("chromium"), "`make test-all` installs chromium"
    (tmp_path / "report.html").write_text(faulty_page(nodes, tmp_path) + MEASURE)
    browser = [
        "chromium",
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        "--window-size=1280,800",
        f"--user-data-dir={tmp_path}",
    ]
    shown = subprocess.run(
        [*browser, "--dump-dom", (tmp_path / "report.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=300,
        check=True,
    )
    found = json.loads(re.search("<title>(.*?)</title>", shown.stdout)[1])
    assert (found["overflow"], found["requests"], found["images"]) == (0, 0, 0)
    assert found["findings_top"] < 200 and len(found["maps"]) == 2 and min(found["maps"]) > 300
