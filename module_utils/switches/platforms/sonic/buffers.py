"""SONiC: whether a port's lossless priorities have a pool, headroom and a lossless queue."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...buffers import NOT_SHOWN
from ...model import speed_name
from .parse import COMPUTED, LEFT_TO_SWITCH, Rows, Tables, name_in

POOL = "ingress_lossless_pool"  # buffermgrd makes no headroom without one of this name
TABLE_LENGTHS = (5, 40, 300)  # a SKU's table of headroom has only these
RELOAD = (
    "run `sudo config qos reload` and `sudo config save -y` on it, which load its model's buffers"
)


@dataclass
class Room:
    flaws: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    lengths: list[float] = field(default_factory=list)  # where the switch has worked the size out


class BufferTables:
    def __init__(self, tables: Tables) -> None:
        self.pools, self.profiles = (tables.get(e, {}) for e in ("BUFFER_POOL", "BUFFER_PROFILE"))
        self.ports = tables.get("PORT", {})
        metadata = tables.get("DEVICE_METADATA", {}).get("localhost", {})
        self.is_dynamic = metadata.get("buffer_model") == "dynamic"
        # The QoS tables are often kept in a file of their own.
        self.is_whole = bool(
            metadata or self.pools or any("speed" in e for e in self.ports.values())
        )
        self.has_run = any(each.startswith(COMPUTED) for each in self.profiles)
        self._lengths = {
            port: length
            for row in tables.get("CABLE_LENGTH", {}).values()
            for port, length in row.items()
        }

    def metres(self, port: str) -> float:
        return float(self._lengths.get(port, "0m").rstrip("m"))

    def _pool_flaws(self, name: str) -> list[str]:
        if name not in self.pools:
            return [f"there is no buffer pool {name} ({RELOAD})"]
        return [f"the buffer pool {name} has the size 0"] * (self.pools[name].get("size") == "0")

    def _given(self, port: str, name: str, room: Room) -> None:
        profile = self.profiles.get(name, {})
        pool = name_in(profile.get("pool", POOL))
        room.flaws += self._pool_flaws(pool)
        xoff, size = int(profile.get("xoff", 0)), int(profile.get("size", 0))
        # Headroom that is not in the profile's size is in the pool's xoff.
        is_backed = size >= xoff or self.pools.get(pool, {}).get("xoff") != "0" or self.is_dynamic
        room.sizes.append(xoff if is_backed else 0)
        if size < xoff and not self.is_dynamic and "xoff" not in self.pools.get(pool, {"xoff": ""}):
            room.doubts.append(
                f"neither the size of {name} nor an xoff of {pool} holds its headroom"
            )
        if made := re.match(rf"{COMPUTED}(\d+)_(\d+)m", name):
            room.lengths.append(int(made[2]))
            if int(made[1]) < int(self.ports.get(port, {}).get("speed", 0)):
                room.flaws.append(
                    f"its headroom is for {speed_name(int(made[1]))}, {self._no_row(port)}"
                )

    def _no_row(self, port: str) -> str:
        speed = self.ports.get(port, {}).get("speed", "its speed")
        return f"as its model's pg_profile_lookup.ini needs a row for {speed} and {self.metres(port):g}m"

    def _computed(self, port: str, room: Room) -> None:
        room.flaws += self._pool_flaws(POOL)
        room.lengths.append(self.metres(port))
        if not self.metres(port):
            room.flaws.append("it has no CABLE_LENGTH, without which no headroom is made")
            room.lengths.pop()

    def room(self, port: str, groups: list[int], bound: Rows, egress: list[str]) -> Room:
        """For its lossless priority groups, with their rows of BUFFER_PG, and their queues' profiles."""
        room = Room()
        if not groups:
            return room
        if not self.is_whole:
            return Room(doubts=["this text has no buffer tables, so its headroom is not known"])
        if self.ports.get(port, {}).get("admin_status") == "down":  # it gets headroom when it is up
            return Room(self._pool_flaws(POOL))
        for group in groups:
            name = name_in(bound[group][1].get("profile", "")) if group in bound else ""
            profile = self.profiles.get(name, {})
            if name == LEFT_TO_SWITCH or profile.get("headroom_type") == "dynamic":
                self._computed(port, room)
            elif "xoff" in profile:
                self._given(port, name, room)
            elif name or self.is_dynamic:
                room.flaws += self._pool_flaws(POOL) or [
                    f"priority {group} has no headroom in BUFFER_PG"
                ]
            else:
                self._computed(port, room)
                if self.has_run or self.metres(port) not in TABLE_LENGTHS:
                    room.flaws[:] = room.flaws or [
                        f"priority {group} has no headroom, {self._no_row(port)}"
                    ]
                elif not room.flaws:
                    room.doubts.append(NOT_SHOWN)
        for name in filter(None, egress):
            pool = name_in(self.profiles.get(name, {}).get("pool", ""))
            room.flaws += self._pool_flaws(pool) if pool else []
            room.flaws += [f"its lossless queue has the lossy profile {name}"] * ("lossy" in name)
        return room
