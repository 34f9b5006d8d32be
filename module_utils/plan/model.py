"""What the planner is given, and how it objects."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..core.text import some_of, words

# What a whole deploy installs. Each is also a tag.
PARTS = ["rdma", "cuda", "ports", "dpdk", "conda", "runtime", "hadamard", "qos"]
_LISTS = {"fabric_rails", "cluster_allow", "optireduce_users", "dpdk_extra_drivers"}


@dataclass
class Host:
    name: str
    facts: dict[str, Any]
    settings: dict[str, Any]
    selected: bool = True  # False outside --limit: a peer, but not to be changed
    is_unmanaged: bool = False  # someone else set it up, and it is only to be verified

    def __post_init__(self) -> None:
        self.settings = {
            name: words(wish) if name in _LISTS else wish for name, wish in self.settings.items()
        }

    def port(self, name: str) -> dict[str, Any] | None:
        return next((port for port in self.facts["ports"] if port["name"] == name), None)

    def allows(self, consent: str) -> bool:
        return consent in self.settings["cluster_allow"]

    def with_settings(self, **changes: Any) -> Host:
        return replace(self, settings={**self.settings, **changes})

    def management_ports(self) -> list[str]:
        """Those that carry SSH or the default route, and all that they are built on."""
        ways_in = {self.settings.get("ansible_host"), *self.facts.get("ssh_addresses", [])}
        ports = self.facts["ports"]
        names = list(self.facts["default_route_ports"])
        for port in ports:
            own = {each.partition("/")[0] for each in (*port["addresses"], *port["global_ipv6"])}
            names += [port["name"]] if own & ways_in else []
        return self.with_lower_ports(names)

    def with_lower_ports(self, upper: list[str]) -> list[str]:
        """These ports, and all that they are built on."""
        names = list(dict.fromkeys(upper))
        for name in names:  # grows as it goes: a VLAN on a bond of two ports
            below = [port["name"] for port in self.facts["ports"] if port["master"] == name]
            below += filter(None, [(self.port(name) or {}).get("parent")])
            names += [each for each in dict.fromkeys(below) if each not in names]
        return names

    def has_rdma(self, name: str) -> bool:
        """A ConnectX counts before its RDMA driver is installed."""
        ports = filter(None, map(self.port, self.with_lower_ports([name])))
        return any(port["rdma_devices"] or port["driver"] == "mlx5_core" for port in ports)


@dataclass
class Notes:
    """Every reason to refuse, and every warning. One that is true of many hosts is said once."""

    problems: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    warnings: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def refuse(self, host: str, cause: str, remedy: str) -> None:
        self.problems.setdefault((cause, remedy), []).append(host)

    def warn(self, host: str, cause: str, remedy: str) -> None:
        self.warnings.setdefault((cause, remedy), []).append(host)

    def add(self, other: Notes) -> None:
        for ours, theirs in ((self.problems, other.problems), (self.warnings, other.warnings)):
            for note, hosts in theirs.items():
                ours.setdefault(note, []).extend(hosts)


def listed(notes: dict[tuple[str, str], list[str]]) -> list[dict[str, Any]]:
    return [
        {"hosts": list(dict.fromkeys(hosts)), "cause": cause, "remedy": remedy}
        for (cause, remedy), hosts in notes.items()
    ]


def sentence(note: dict[str, Any]) -> str:
    return f"{some_of(note['hosts'])}: {note['cause']}. {note['remedy']}."
