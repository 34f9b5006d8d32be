"""What a platform has to supply: a parser, a renderer, and its way of applying."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Iterator

from ..core.refusal import Refusal
from ..model.intent import Marking
from . import limits, names, systems
from .connection import Dialect, Login, Shell, Terminal, open_connection
from .model import OUR_NAME, Audit, Buffers, Design, Key, Neighbour, Port, Settings, Traits, Wanted

OWN, SWITCH_WIDE = "(own)", "(switch-wide)"
_BINDING = re.compile(r"(?i)service-p|qos|queue|class-of-service|trust-map")
_NOISE = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|\ufeff|( )?(?<!-)--+ ?\(?[Mm]ore[^-\n]*--+(?(1) ?)|\x08+( +\x08+)?"
)
# The command that printed a configuration, and the prompt after it, as a terminal's log has them.
_PROMPT = re.compile(
    r"(?m)^[\w.@:-]+(?:~|\([\w -]*\)| \[[^\]\n]*\] )?[$#>](?: *(?:sudo )?(?:sho?w?|nv config|cat|exit|sonic-\S+)\b.*| *)$"
)


class Platform:
    name = title = ""
    network_os: tuple[str, ...] = ()  # its values of ansible_network_os
    suffix, comment = "cfg", "!"
    port_form, port_example = "", ""  # a front-panel port, as the configuration names it
    dialect: Dialect | None = None  # None: a shell
    applies = True
    reverts = False  # whether a change that is not confirmed undoes itself
    saves_all = True  # whether saving also saves what others have changed
    has_watchdog = has_dcbx = True
    largest_mtu = 9216
    longest_cable = 100_000.0  # in metres, that it can be given headroom for

    # Pure.

    def parse(self, text: str) -> Settings:
        """All of the configuration, so that others' changes show too."""
        raise NotImplementedError

    def audit(self, settings: Settings) -> Audit:
        raise NotImplementedError

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        """`theirs` is the switch without our changes. It is empty when there is no device."""
        raise NotImplementedError

    def commands(self, found: Settings, target: Settings) -> list[str]:
        raise NotImplementedError

    def overridden(self, design: Design, theirs: Settings, audit: Audit) -> list[str]:
        """Someone's settings that `wanted` leaves in place, but takes the effect from."""
        return [each for name in design.ports for each in audit.ports[name].inherits]

    def foreseen(self, found: Settings, target: Settings) -> Settings:
        """`target`, with what the switch will write by itself on the way there."""
        return target

    def reach(self, key: Key) -> str:
        """The port that a setting is on, or OWN, or SWITCH_WIDE."""
        raise NotImplementedError

    def default(self, key: Key) -> str | None:
        """The value that means the same as none, and that the switch may leave out of its listing."""
        return None

    def unlisted(self, settings: Settings, ports: list[str]) -> dict[str, Port]:
        """Ports that exist, where a configuration names only those that have a setting."""
        return {}

    def is_ours(self, key: Key, value: str) -> bool:
        """By its name, so that this holds without a journal too."""
        names_ours = value.rpartition(" ")[2].upper().startswith(OUR_NAME)
        return self.reach(key) == OWN or (names_ours and bool(_BINDING.search(" ".join(key))))

    def is_derived(self, key: Key, value: str) -> bool:
        """Whether the switch writes it by itself."""
        return False

    def to_save(self, settings: Settings, ours: set[Key]) -> Settings:
        """What a save stores, given the keys that we have set."""
        return settings

    def can_restore(self, key: Key, value: str) -> bool:
        return True

    def is_free(self, key: Key, theirs: Settings) -> bool:
        """Whether a value that is there is the vendor's or ours, and so displaces no one's work."""
        return self.is_ours(key, theirs[key]) or "mtu" in key[-1]

    def flaps(self, key: Key) -> bool:
        """Whether changing it interrupts the port, or all ports."""
        return "mtu" in key[-1]

    def marking(self, design: Design, megabits: int) -> tuple[Marking, str]:
        """The ECN thresholds that a port of that speed should have, and their unit."""
        return design.intent.marking(megabits), "bytes"

    def canonical(self, port: str) -> str:
        """A port's name with its abbreviation written out."""
        return port

    def render(self, settings: Settings) -> str:
        return "".join(f"{line}\n" for line in self.commands({}, settings))

    def remarks(self, design: Design) -> list[str]:
        return []

    # On the device. `link` is a Terminal or a Shell.

    def running(self, link: Any) -> str:
        raise NotImplementedError

    def saved(self, link: Any) -> str | None:
        """None where what runs is what starts."""
        raise NotImplementedError

    def speeds(self, link: Any) -> dict[str, int | None]:
        """Mbit/s for ports that exist, where the configuration does not tell."""
        return {}

    def traits(self, link: Any, ports: list[str]) -> Traits:
        return {}

    def buffers(self, link: Any, ports: dict[str, Port]) -> Buffers:
        """What it has made for these ports, which have PFC. ValueError if its listing does not say."""
        return Buffers()

    def neighbours(self, link: Any) -> list[Neighbour]:
        raise NotImplementedError

    def counters(self, link: Any, ports: list[str]) -> dict[str, dict[str, int]]:
        return {}

    def settle(self, link: Any, ours_may_be_pending: bool) -> None:
        """Drops what an attempt of ours has left pending, and refuses if someone else's is."""

    def stage(self, link: Any, found: Settings, target: Settings, label: str, seconds: int) -> None:
        """Makes the change. Where it can, the switch undoes it after `seconds`; 0 is for good."""
        raise NotImplementedError

    def confirm(self, link: Any, label: str) -> None:
        """Keeps the change, and removes what `stage` needed."""

    def save(self, link: Any, settings: Settings) -> None:
        """Makes the change outlast a reboot."""

    # For all platforms.

    @contextlib.contextmanager
    def connect(self, login: Login) -> Iterator[Terminal | Shell]:
        recognise = systems.check_for(self.name)
        with contextlib.closing(open_connection(login)) as connection:
            if self.dialect:
                yield Terminal(connection, self.dialect, login, recognise)
            else:
                yield Shell(connection, login, recognise)

    def port(self, name: object) -> str | None:
        """The one way for a name from outside to get into a command."""
        full = self.canonical(str(name).strip())
        return full if re.fullmatch(self.port_form, full, re.ASCII) else None

    def settings(self, text: str) -> Settings:
        limits.check_size(text)
        text = _NOISE.sub("", re.sub(r"\r+\n?", "\n", text)).replace("\xa0", " ")
        systems.check_supported(text, self.title)
        try:
            return self.plain(self.parse(_PROMPT.sub("", text)))
        except RecursionError:  # how a JSON parser meets deep nesting
            raise limits.TooLarge(f"{limits.DEPTH} levels of nesting") from None
        except systems.Unreadable as refusal:
            raise systems.with_likely_platform(refusal, text, self.name) from None

    def plain(self, settings: Settings | Wanted) -> Settings:
        return {
            key: value
            for key, value in settings.items()
            if value is not None and value != self.default(key)
        }

    def cannot(self, what: str, remedy: str) -> Refusal:
        return Refusal(f"{self.title} cannot be given {what}", remedy)

    def unreadable(self, what: str) -> Refusal:
        return systems.Unreadable(self.title, names.printable(what))

    def carrier(self, port: str, design: Design, audit: Audit) -> str:
        """Where a port's QoS is set: a member of a LAG takes it from there."""
        bundle = audit.ports[port].bundle if port in audit.ports else None
        members = audit.members.get(bundle or "", [])
        if others := [name for name in members if name not in design.ports]:
            raise Refusal(
                f"{port} takes its QoS from {bundle}, as do {', '.join(others)}, which are not fabric ports",
                "Add those to switch_qos_ports",
            )
        return bundle or port

    def is_too_small(self, port: str, design: Design, audit: Audit) -> bool:
        """An MTU is only ever raised."""
        return ((audit.ports[port].mtu if port in audit.ports else None) or 1500) < design.mtu
