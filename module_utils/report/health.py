"""What `node_health` shows of a node: by itself, and beside the others."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator

from ..host import pcie
from ..plan.model import some_of
from .evidence import Judgement, Node
from .model import Check

_MOST_DOWNS = 4  # a boot, a new MTU and PFC each bounce a link
_Faults = Iterator["tuple[str, str]"]


def _judged(faults: _Faults, otherwise: Judgement) -> Judgement:
    found = list(faults)
    remedies = ". ".join(dict.fromkeys(remedy for _, remedy in found))
    return (
        ("warn", some_of([cause for cause, _ in found], 4, "; "), remedies) if found else otherwise
    )


def _link_faults(function: dict[str, Any], title: str) -> _Faults:
    if 0 < function["width"] < function["full_width"]:
        cause = f"{title}'s PCIe link is x{function['width']}, not x{function['full_width']}"
        yield cause, "Reseat the card, or move it to a wider slot"
    if function["errors"]:
        yield f"{title} has had {function['errors']} uncorrected PCIe errors", "Read `dmesg`"


def nic_pcie(ports: list[dict[str, Any]], is_virtual: bool) -> Judgement:
    cards = [port for port in ports if port["pcie"] and port["pcie"]["gbps"]]
    if is_virtual or not cards:
        return "not_applicable", "this machine does not see a real PCIe link for it", None

    def faults() -> _Faults:
        for port in cards:
            link, line = port["pcie"], (port["megabits"] or 0) / 1000
            yield from _link_faults(link, port["name"])
            if link["gbps"] < line:
                cause = f"PCIe carries {link['gbps']:g} Gbit/s at {link['narrowest']}, under {port['name']}'s {line:g}"
                yield cause, "Check the slot's generation in the BIOS"

    return _judged(faults(), ("pass", f"PCIe carries {cards[0]['pcie']['gbps']:g} Gbit/s", None))


def wire(ports: list[dict[str, Any]]) -> Judgement:
    def faults() -> _Faults:
        for port in ports:
            light, cable = port.get("optics", {}), "Clean or replace the cable and its optics"
            if port["downs"] > _MOST_DOWNS:
                yield f"its link has gone down {port['downs']} times since boot", cable
            if port["errors"]:
                yield f"{port['errors']} frames have arrived damaged since boot", cable
            if port.get("fec_uncorrectable"):
                yield f"FEC could not correct {port['fec_uncorrectable']} blocks since boot", cable
            if light.get("weakest_dbm", 99) < light.get("low_dbm", -99):
                yield f"it receives {light['weakest_dbm']} dBm, under {light['low_dbm']}", cable
            if light.get("strongest_dbm", -99) > light.get("high_dbm", 99):
                cause = f"it receives {light['strongest_dbm']} dBm, over {light['high_dbm']}"
                yield cause, "Use optics for a shorter reach, or an attenuator"

    if any(port["pcie"] and "optics" not in port for port in ports):
        unread = ("untested", "FEC errors and optical power were not read", "Install ethtool")
        return _judged(faults(), unread)
    read = ["flaps", "damaged frames"]
    read += (
        ["FEC errors"] if any(port.get("fec_uncorrectable") is not None for port in ports) else []
    )
    read += ["weak light"] if any("low_dbm" in port.get("optics", {}) for port in ports) else []
    return _judged(faults(), ("pass", f"no sign of {', '.join(read)}", None))


def gpu_paths(node: Node, is_virtual: bool) -> Judgement:
    health = node["facts"]["health"]
    nics = [port["pcie"] for ports in health["rails"].values() for port in ports if port["pcie"]]
    if node["plan"]["stack"]["driver"]["action"] == "none" or not health["gpus"] or not nics:
        return "not_applicable", "no GPU is in use beside a PCIe NIC", None
    if is_virtual:
        return "not_applicable", "a virtual machine does not see the real PCIe tree", None
    distances = {
        gpu["address"]: pcie.distance(gpu, pcie.nearest(gpu, nics)) for gpu in health["gpus"]
    }

    def faults() -> _Faults:
        for gpu in health["gpus"]:  # only the width: an idle GPU lowers its speed
            yield from _link_faults(gpu, f"the GPU {gpu['address']}")
        if far := [name for name, each in distances.items() if each == 2]:
            cause = f"the GPU {some_of(far)} reaches a rail only across CPU sockets"
            yield cause, "Add that socket's NIC to fabric_rails, or move a card"
        if bridges := node["facts"]["acs_bridges"]:
            cause = f"ACS on {some_of(bridges, 3)} sends GPU-to-NIC traffic through the CPU"
            yield cause, "Turn ACS off in the BIOS"

    farthest = pcie.DISTANCES[max(distances.values())]
    return _judged(faults(), ("pass", f"each GPU has a rail, at worst {farthest}", None))


def firewall(node: Node) -> Judgement:
    if closed := node["facts"]["health"]["closed_rails"]:
        cause = (
            f"a firewall turns new connections away, and has no rule for all of {some_of(closed)}"
        )
        return "warn", cause, "Trust the rails: Gloo and NCCL listen on ports that they pick"
    return "pass", "no firewall closes a rail by default", None


def libraries(node: Node) -> Judgement:
    if missing := node["facts"]["health"]["missing_libraries"]:
        remedy = "Install the package that has it; `make deploy` does"
        return "fail", f"the loader does not find {some_of(missing)}", remedy
    return "pass", "the loader finds what RDMA, the GPUs and the runtime need", None


def clock(node: Node) -> Judgement:
    source = node["facts"]["health"]["clock"]
    if source in ("hpet", "acpi_pm", "jiffies", "refined-jiffies"):
        cause = f"the kernel keeps time by {source}, which is slow to read, and polling loops read it all the time"
        return "warn", cause, "See in `dmesg` why it gave up the TSC, and reboot"
    if not source:
        return "not_applicable", "the kernel does not show its clock source", None
    return "pass", f"the kernel keeps time by {source}", None


def _traits(node: Node) -> dict[str, dict[str, Any]]:
    facts = node["facts"]
    versions = {
        "system": facts["system"],
        "kernel": facts["kernel"],
        "OFED": facts["rdma"]["version"] or "in-box",
        "GPU driver": facts["gpu_driver"].get("version"),
        "runtime": facts["releases"].get("runtime"),
        "PyTorch environment": facts["releases"].get("conda"),
    }
    rails = {}
    numbers = {each["name"]: each["rail"] for each in node["plan"]["rail_ports"]}
    for name, ports in facts["health"]["rails"].items():
        number = numbers.get(name)
        mtu = next((port["mtu"] for port in facts["ports"] if port["name"] == name), None)
        rails[f"MTU on rail {number}"] = mtu
        rails[f"speed in Mbit/s on rail {number}"] = ports[0]["megabits"]
        versions.update(
            {f"firmware of the NIC {port.get('model')}": port.get("firmware") for port in ports}
        )
    return {"versions": versions, "rails": rails}


def _oddities(own: dict[str, Any], tally: dict[str, Counter[Any]], remedy: str) -> _Faults:
    for name, value in own.items():
        if value is not None and len(tally[name]) > 1:
            usual = next(each for each, _ in tally[name].most_common() if each != value)
            if tally[name][usual] >= tally[name][value]:  # in a tie, both sides are told
                yield f"its {name} is {value}, and {usual} on {tally[name][usual]} others", remedy


def _address_faults(node: Node, own: dict[str, Any], tally: dict[str, Counter[Any]]) -> _Faults:
    yield from _oddities(own, tally, "Give a rail's ports one MTU and one speed")
    subnets = Counter(each["subnet"] for each in node["plan"]["rail_ports"])
    if flux := [
        each["name"]
        for each in node["plan"]["rail_ports"]
        if subnets[each["subnet"]] > 1
        and each["name"] in node["facts"]["health"]["answers_any_arp"]
    ]:
        cause = f"{some_of(flux)} share a subnet and answer ARP for each other, so RDMA may take the wrong one"
        yield cause, "Set arp_ignore=1 and source routes, as `make deploy` does"


def checks(nodes: list[Node]) -> list[Check]:
    traits = {node["name"]: _traits(node) for node in nodes}
    tally: dict[str, Counter[Any]] = {}
    for name, value in (
        pair for own in traits.values() for kind in own.values() for pair in kind.items()
    ):
        tally.setdefault(name, Counter()).update([] if value is None else [value])
    found = []
    for node in nodes:
        own, is_virtual = traits[node["name"]], "hypervisor" in node["facts"]["cpu_flags"]
        versions = _oddities(own["versions"], tally, "Bring it to the others' version")
        judged: list[tuple[str, str | None, str, Judgement]] = [
            ("host.gpu_paths", None, "a rail near each GPU", gpu_paths(node, is_virtual)),
            ("host.firewall", None, "the rails open between the nodes", firewall(node)),
            ("host.clock", None, "a clock that is quick to read", clock(node)),
            ("host.libraries", None, "every library in its place", libraries(node)),
            (
                "host.addresses",
                None,
                "one MTU and speed on a rail, and an address to each port",
                _judged(
                    _address_faults(node, own["rails"], tally),
                    ("pass", "its rails are like the others'", None),
                ),
            ),
            (
                "host.versions",
                None,
                "the other nodes' versions",
                _judged(versions, ("pass", "as on most of the others", None)),
            ),
        ]
        for rail, ports in node["facts"]["health"]["rails"].items():
            judged.append(("host.pcie", rail, "a whole PCIe link", nic_pcie(ports, is_virtual)))
            judged.append(("host.wire", rail, "a clean, steady link", wire(ports)))
        found += [
            Check(name, node["name"], port, status, text, wanted, remedy)
            for name, port, wanted, (status, text, remedy) in judged
        ]
    return found
