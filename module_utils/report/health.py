"""What `node_health` shows of a node: by itself, and beside the others."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterator, Sequence

from ..core.text import some_of
from ..system import pcie
from .evidence import Judgement, Node
from .model import Check

_MOST_DOWNS = 4  # a boot, a new MTU and PFC each bounce a link
_ALONE: Judgement = ("not_applicable", "there is no other node to compare it with", None)
_Faults = Iterator["tuple[str, str]"]


def _judged(
    faults: _Faults, otherwise: Judgement, unread: Sequence[tuple[str, str]] = ()
) -> Judgement:
    """A warning does not count against the verdict, so it must not hide what could not be read."""
    found = list(dict.fromkeys([*faults, *unread]))
    causes = some_of([cause for cause, _ in found], 4, "; ")
    remedies = ". ".join(dict.fromkeys(remedy for _, remedy in found))
    return ("untested" if unread else "warn", causes, remedies) if found else otherwise


def _unread(reading: dict[str, Any], *things: str) -> list[tuple[str, str]]:
    found = ((what, reading["unread"].get(what)) for what in things)
    return [
        (f"its {what} could not be read: {why['cause']}", why["remedy"])
        for what, why in found
        if why
    ]


def _unread_links(functions: list[dict[str, Any]]) -> list[tuple[str, str]]:
    names = dict.fromkeys(name for each in functions for name in each["unread_links"])
    return [
        (f"the PCIe link of {name} could not be read", "See `lspci -vv` and `dmesg`")
        for name in names
    ]


def _link_faults(function: dict[str, Any], title: str) -> _Faults:
    if 0 < function["width"] < function["full_width"]:
        cause = f"{title}'s PCIe link is x{function['width']}, not x{function['full_width']}"
        yield cause, "Reseat the card, or move it to a wider slot"
    if function["errors"]:
        yield f"{title} has had {function['errors']} uncorrected PCIe errors", "Read `dmesg`"


def nic_pcie(ports: list[dict[str, Any]], is_virtual: bool) -> Judgement:
    cards = [port for port in ports if port["pcie"] and port["pcie"]["gbps"]]
    unread = _unread_links([port["pcie"] for port in ports if port["pcie"]])
    unread += [
        (f"{port['name']} does not show its speed", "Check that its link is up")
        for port in cards
        if not port["megabits"]
    ]
    if is_virtual or not (cards or unread):
        return "not_applicable", "this machine does not see a real PCIe link for it", None

    def faults() -> _Faults:
        for port in cards:
            link, line = port["pcie"], (port["megabits"] or 0) / 1000
            yield from _link_faults(link, port["name"])
            if link["gbps"] < line:
                cause = f"PCIe carries {link['gbps']:g} Gbit/s at {link['narrowest']}, under {port['name']}'s {line:g}"
                yield cause, "Check the slot's generation in the BIOS"

    least = min((port["pcie"]["gbps"] for port in cards), default=0)
    return _judged(faults(), ("pass", f"PCIe carries {least:g} Gbit/s", None), unread)


def wire(ports: list[dict[str, Any]], is_virtual: bool) -> Judgement:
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

    # A guest's NIC may be a virtual function that does not say so, and is told nothing of the wire.
    things = ["flaps", "damaged frames", *["FEC errors", "optical power"] * (not is_virtual)]
    unread = [each for port in ports for each in _unread(port, *things)]
    read = ["flaps", "damaged frames"]
    read += (
        ["FEC errors"] if any(port.get("fec_uncorrectable") is not None for port in ports) else []
    )
    read += ["weak light"] if any("low_dbm" in port.get("optics", {}) for port in ports) else []
    return _judged(faults(), ("pass", f"no sign of {', '.join(read)}", None), unread)


def gpu_paths(node: Node, is_virtual: bool) -> Judgement:
    health = node["facts"]["health"]
    nics = [port["pcie"] for ports in health["rails"].values() for port in ports if port["pcie"]]
    if node["plan"]["drivers"]["driver"]["action"] == "none" or not health["gpus"] or not nics:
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

    unread = _unread_links(health["gpus"])
    if hidden := sorted({name for gpu in health["gpus"] for name in gpu["unread_acs"]}):
        unread.append(
            (f"ACS on {some_of(hidden, 3)} could not be read", "Verify as the machine's root")
        )
    apart = [gpu for gpu in health["gpus"] if distances[gpu["address"]]]
    if len(node["facts"]["numa_cores"]) > 1 and any(gpu["numa_node"] < 0 for gpu in apart):
        unread.append(("the firmware does not say on which socket each GPU is", "Update the BIOS"))
    farthest = pcie.DISTANCES[max(distances.values())]
    return _judged(faults(), ("pass", f"each GPU has a rail, at worst {farthest}", None), unread)


def firewall(node: Node) -> Judgement:
    if closed := node["facts"]["health"]["closed_rails"]:
        cause = (
            f"a firewall turns new connections away, and has no rule for all of {some_of(closed)}"
        )
        return "warn", cause, "Trust the rails: Gloo and NCCL listen on ports that they pick"
    unread = _unread(node["facts"]["health"], "firewall")
    return _judged(iter(()), ("pass", "no firewall closes a rail by default", None), unread)


def libraries(node: Node) -> Judgement:
    if missing := node["facts"]["health"]["missing_libraries"]:
        remedy = "Install the package that has it; `make deploy` does"
        return "fail", f"the loader does not find {some_of(missing)}", remedy
    found = "the loader finds what RDMA, the GPUs and the runtime need"
    return _judged(iter(()), ("pass", found, None), _unread(node["facts"]["health"], "libraries"))


def clock(node: Node) -> Judgement:
    source = node["facts"]["health"]["clock"]
    if source in ("hpet", "acpi_pm", "jiffies", "refined-jiffies"):
        cause = f"the kernel keeps time by {source}, which is slow to read, and polling loops read it all the time"
        return "warn", cause, "See in `dmesg` why it gave up the TSC, and reboot"
    if not source:
        return "untested", "its clock source could not be read", "Check that /sys is mounted"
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


def _versions(node: Node, own: dict[str, Any], tally: dict[str, Counter[Any]]) -> Judgement:
    ports = (port for ports in node["facts"]["health"]["rails"].values() for port in ports)
    unread = [each for port in ports for each in _unread(port, "firmware")]
    if own["OFED"] == "unknown":
        unread.append(("`ofed_info -s` gives no version", "Run it on the node"))
    oddities = _oddities(own, tally, "Bring it to the others' version")
    return _judged(oddities, ("pass", "as on most of the others", None), unread)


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
                _versions(node, own["versions"], tally) if nodes[1:] else _ALONE,
            ),
        ]
        for rail, ports in node["facts"]["health"]["rails"].items():
            judged.append(("host.pcie", rail, "a whole PCIe link", nic_pcie(ports, is_virtual)))
            judged.append(("host.wire", rail, "a clean, steady link", wire(ports, is_virtual)))
        found += [
            Check(name, node["name"], port, status, text, wanted, remedy)
            for name, port, wanted, (status, text, remedy) in judged
        ]
    return found
