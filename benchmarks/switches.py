"""How much CPU time 64 switches of 64 ports take to render and to compare, with no device."""

from __future__ import annotations

import time
from pathlib import Path

from module_utils.model.intent import Intent
from module_utils.switches import planning, platforms
from module_utils.switches.connection import Login
from module_utils.switches.journal import Journal
from module_utils.switches.platform import Platform
from module_utils.switches.switch import Reading, Switch, audit_of

SWITCHES = PORTS = 64


def seconds_for(platform: Platform) -> tuple[float, float]:
    """Each is rendered; then that text is parsed and audited, and the change to another intent is listed."""
    stem = platform.port_example.rstrip("01")
    ports: dict[str, int | None] = {
        f"{stem}{each}": 400_000 if each > 48 else 100_000 for each in range(1, PORTS + 1)
    }
    first, second = (
        Switch("leaf", platform, Login(""), Journal(Path), intent, ports, replace=True)
        for intent in (
            Intent(),
            Intent(
                cable_metres=40, ecn=((0, {"probability": 100 if platform.name == "onyx" else 20}),)
            ),
        )
    )
    rendering = comparing = 0.0
    for _ in range(SWITCHES):
        start = time.process_time()
        text = planning.rendered(platform, planning.design_for(first, ports, {}))
        middle = time.process_time()
        reading = Reading(platform.settings(text))
        audit = audit_of(platform, reading.settings)
        design = planning.live_design(second, reading, audit, ports, None, [])
        planning.differences(platform, audit, design)
        planning.present(second, reading, design, [], "").listed()
        rendering, comparing = rendering + middle - start, comparing + time.process_time() - middle
    return rendering, comparing


def main() -> None:
    print("platform  render  compare  total (s)")
    for name, platform in platforms.BUILT_IN.items():
        rendering, comparing = seconds_for(platform)
        print(
            f"{name:<8} {rendering:7.1f} {comparing:8.1f} {rendering + comparing:6.1f}", flush=True
        )


if __name__ == "__main__":
    main()
