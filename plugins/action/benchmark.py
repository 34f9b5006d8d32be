"""Plans a benchmark, or refuses it; and afterwards writes its figures."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

from ..module_utils.benchmark import plan, render, results
from ..module_utils.core.files import write_text
from ..module_utils.core.text import aligned, some_of
from ..module_utils.report.render import BENCHMARK, write_page_again
from ..plugin_utils.action import Action, Result
from ..plugin_utils.specs import BY_ROLE, PROJECT

_OF_A_NODE = ("address", "consents", "trains_on_gpus", "line_gbps", "cores", "stand_in")
# How this machine reaches a model hub, without its token.
_HUB = ("ENDPOINT", "HUB_OFFLINE", "HUB_DISABLE_XET", "HUB_DOWNLOAD_TIMEOUT", "HUB_ETAG_TIMEOUT")


class ActionModule(Action):
    def _plan(self, nodes: list[dict[str, Any]]) -> Result:
        catalog = json.loads(
            (PROJECT / "runtime/benchmark/optireduce_bench/catalog.json").read_text()
        )
        given = {name.removeprefix("benchmark_"): self.own[name] for name in BY_ROLE["benchmark"]}
        planned = plan.make(given, nodes, catalog)
        hub = {f"HF_{name}": os.environ[f"HF_{name}"] for name in _HUB if os.getenv(f"HF_{name}")}
        return {**planned, "environment": {**hub, **planned["environment"]}}

    def _report(self, nodes: list[dict[str, Any]], planned: dict[str, Any]) -> Result:
        directory = Path(self.controller["report_dir"])
        stand_ins = [node["name"] for node in nodes if node["stand_in"]]
        cluster = {
            "date": time.strftime("%Y-%m-%d"),
            "nodes": [node["name"] for node in nodes],
            "cores": min(node["cores"] for node in nodes),
            "line_gbps": min(node["line_gbps"] or 0 for node in nodes) or None,
            "notes": planned["left_out"]
            + ([f"Stand-ins for real machines: {some_of(stand_ins)}."] if stand_ins else []),
        }
        log = (directory / "logs" / f"{nodes[0]['name']}.log").read_text(errors="replace")
        found = results.of(log, planned["plan"], cluster)
        write_text(directory / BENCHMARK, json.dumps(found, allow_nan=False) + "\n")
        for name, rows in (
            ("sweep", found["sweep"]),
            ("training", found["training"]),
            ("curves", render.curves(found["training"])),
        ):
            write_text(directory / f"{name}.csv", render.as_csv(rows))
        write_page_again(directory)
        tables = [
            line
            for table in render.tables(found)
            if table[1:]
            for line in (*aligned([row[:-1] for row in table]), "")
        ]
        return {
            "summary": [
                *tables,
                *render.description(found),
                "",
                *found["verdict"],
                f"Report: {directory}/report.html",
            ]
        }

    def act(self, planned: dict[str, Any] | None = None) -> Result:
        nodes = [
            {"name": host, **{name: own[name] for name in _OF_A_NODE}}
            for host, own in self.of_hosts("shorttail_plan").items()
        ]
        return self._report(nodes, planned) if planned else self._plan(nodes)
