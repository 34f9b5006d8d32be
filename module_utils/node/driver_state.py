"""Before and after a restart: are the installed drivers the ones in use?"""

from __future__ import annotations

import time
from typing import Any

from ..core.refusal import Refusal
from ..plan import restart
from ..plan.model import Host
from ..system import links
from ..system.ledger import Ledger
from . import facts, gpu_drivers, rdma_drivers

_SECONDS_FOR_THE_FABRIC = 90


def _addresses(ports: list[dict[str, Any]], rails: list[str] | None = None) -> list[str]:
    return [
        each
        for port in ports
        if port["up"] and (rails is None or port["name"] in rails)
        for each in port["addresses"]
    ]


def _look(plan: dict[str, Any]) -> dict[str, Any]:
    stack = plan["drivers"]
    found = {**facts.drivers(bool(stack["firmware"])), "ssh_addresses": links.ssh_addresses()}
    host = Host(
        "", found, {"cluster_allow": plan["consents"], "ansible_host": plan["ansible_host"]}
    )
    reasons = restart.reasons(found, stack)
    connectx = [port["name"] for port in found["ports"] if port["driver"] == "mlx5_core"]
    # A port whose link type is changing does not come back as it was.
    rails = [] if any("LINK_TYPE" in each for each in reasons) else plan.get("rails", connectx)
    return {
        "reasons": reasons,
        **restart.way(host, reasons, stack["is_controller"]),
        "addresses": _addresses(found["ports"], rails),
    }


def advance(ledger: Ledger, plan: dict[str, Any], reload: bool) -> dict[str, Any]:
    state = _look(plan)
    if not state["reasons"]:
        gpu_drivers.start(ledger)
    elif reload and state["how"] == "reload" and ledger.did("~ the RDMA driver, reloaded"):
        rdma_drivers.reload()
    return state


def confirm(ledger: Ledger, plan: dict[str, Any], before: dict[str, Any]) -> dict[str, Any]:
    """A failure here keeps the other nodes from being restarted into the same trouble."""
    end = time.monotonic() + _SECONDS_FOR_THE_FABRIC
    while lost := sorted(
        set(before["addresses"]) - set(_addresses(links.ports(links.ip_json("address"))))
    ):
        if time.monotonic() > end:
            raise Refusal(
                f"After the {before['how']}, no port with a link has {', '.join(lost)}, so no other node was restarted",
                "Make the address persistent, as fabric_ports does, and run the same command",
            )
        time.sleep(2)
    state = _look(plan)
    if state["reasons"]:
        raise Refusal(
            f"The {before['how']} did not help, so no other node was restarted: {'; '.join(state['reasons'])}",
            "Firmware settings may need the power cut. For a driver, read `dmesg`",
        )
    gpu_drivers.start(ledger)
    return state
