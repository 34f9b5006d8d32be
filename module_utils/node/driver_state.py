"""Before and after a restart: are the installed drivers the ones in use?"""

from __future__ import annotations

import time

from ..core.refusal import Refusal
from ..model.facts import Port
from ..model.plan import BasePlan, Restart, on_fabric
from ..plan import restart
from ..plan.model import management_ports
from ..system import links
from ..system.ledger import Ledger
from . import facts, gpu_drivers, rdma_drivers

_SECONDS_FOR_THE_FABRIC = 90


class State(Restart):
    addresses: list[str]  # of the fabric, which must be back after a restart


def _addresses(ports: list[Port]) -> list[str]:
    return [each for port in ports if port["up"] for each in port["addresses"]]


def _look(plan: BasePlan) -> State:
    drivers, attached = plan["drivers"], on_fabric(plan)
    found = facts.drivers(bool(drivers["firmware"]))
    reasons = restart.reasons(found, drivers)
    management = management_ports(found, plan["ansible_host"])
    rails = [
        port
        for port in found["ports"]
        if (port["name"] in attached["rails"] if attached else port["driver"] == "mlx5_core")
    ]
    # A port whose link type is changing does not come back as it was.
    is_changing = any("LINK_TYPE" in each for each in reasons)
    return {
        **restart.way(found, reasons, plan["consents"], management, drivers["is_controller"]),
        "addresses": [] if is_changing else _addresses(rails),
    }


def advance(ledger: Ledger, plan: BasePlan, reload: bool) -> State:
    state = _look(plan)
    if not state["reasons"]:
        gpu_drivers.start(ledger)
    elif reload and state["how"] == "reload" and ledger.did("~ the RDMA driver, reloaded"):
        rdma_drivers.reload()
    return state


def confirm(ledger: Ledger, plan: BasePlan, before: State) -> State:
    """A failure here keeps the other nodes from being restarted into the same trouble."""
    end = time.monotonic() + _SECONDS_FOR_THE_FABRIC
    while lost := sorted(
        set(before["addresses"]) - set(_addresses(links.ports(links.ip_json("address"))))
    ):
        if time.monotonic() > end:
            cause = f"After the {before['how']}, no port with a link has {', '.join(lost)}, so no other node was restarted"
            remedy = "Make the address persistent, as fabric_ports does, and run the same command"
            raise Refusal(cause, remedy)
        time.sleep(2)
    state = _look(plan)
    if state["reasons"]:
        cause = f"The {before['how']} did not help, so no other node was restarted: {'; '.join(state['reasons'])}"
        raise Refusal(cause, "Firmware settings may need the power cut. For a driver, read `dmesg`")
    gpu_drivers.start(ledger)
    return state
