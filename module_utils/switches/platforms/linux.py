"""A Linux switch, with switchdev or without: `dcb` and `tc`, a timer that reverts, and a unit for the next boot.

Its configuration is the commands that would set it up, whether we wrote them or read them from the kernel.
"""

from __future__ import annotations

import json
import math
import re
import shlex
from typing import Any, Iterable, Iterator

from ...core.commands import run_later
from ...core.refusal import Refusal
from ...model import headroom, quantities
from ...model.intent import Marking
from .. import limits, listings, model
from ..connection import FILE, Shell
from ..model import DSCPS, PRIORITIES, Audit, Design, Key, Lane, Neighbour, Settings, Wanted
from ..outline import blocks_of, last_word, number_in
from ..platform import Platform

_HANDLE = "5717"  # marks a qdisc as ours
_QUANTUM = 200  # bytes for each percent of a share
_SCRIPT, _UNIT = "/etc/shorttail/switch-qos.sh", "shorttail-switch-qos.service"
_REVERT, _TIMER = "/run/shorttail-switch-revert.sh", "shorttail-switch-revert"
_UNIT_TEXT = f"""# Written by Shorttail.
[Unit]
Description=PFC, ECN and DCB on the switch's ports
After=network.target network-online.target
[Service]
Type=oneshot
ExecStart=/bin/sh {_SCRIPT}
[Install]
WantedBy=multi-user.target
"""
_ORDER = ("mtu", "pause", "dscp", "queues", "prio-buffer", "pfc", "buffer-size")
_KINDS = {
    r"ip link set .* mtu ": "mtu",
    r"ethtool (-A|--pause) ": "pause",
    r"dcb app .* dscp-prio ": "dscp",
    r"dcb pfc set ": "pfc",
    r"dcb ets set ": "ets",
    r"dcb buffer set .* prio-buffer ": "prio-buffer",
    r"dcb buffer set .* buffer-size ": "buffer-size",
    r"tc qdisc .* root handle \S+ tbf": "shaper",
    r"tc (qdisc|filter) (add|replace) ": "queues",
    r"ip link set .* master ": "master",
}
# A driver without DCB, or without pause frames, fails those commands; its port then lacks the setting.
_SURVEY = r"""
one() { printf '%s\t%s\t' "$1" "$port"; shift; echo $("$@" 2>/dev/null); }
devices=$(echo /sys/class/net/*/device); set -f
port=; one ethtool command -v ethtool; one host hostname; one links ip -j -d link show; one qdiscs tc -j -d qdisc show
for device in $devices; do
  port=${device%/device}; port=${port##*/}
  for kind in pfc app buffer; do one $kind dcb -j -N $kind show dev "$port"; done
  one pause ethtool -a "$port"; one filters tc -j filter show dev "$port" parent HANDLE:
done
""".replace("HANDLE", _HANDLE)


def _pairs(values: Iterable[object]) -> str:
    return " ".join(f"{key}:{value}" for key, value in enumerate(values))


def _patiently(line: str) -> str:
    """`dcb` fails if the clock's second changes between its two requests. What it sets may be set again."""
    return " || ".join([line] * (4 if line.startswith("dcb ") else 1))


def _red(port: str, parent: str, limit: int, marking: Marking, marks: bool = True) -> str:
    # tc overflows at a probability of exactly 1.
    chance = min(marking.probability / 100, 0.9999)
    return f"tc qdisc replace dev {port} parent {parent} red limit {limit} min {marking.minimum} max {marking.maximum} avpkt 4096 bandwidth 10gbit probability {chance:g}{' ecn' * marks}"


def _filter(port: str, protocol: str, dscp: int, band: str) -> str:
    rank = 1 if protocol == "ip" else 2
    return f"tc filter add dev {port} parent {_HANDLE}: protocol {protocol} prio {rank} flower skip_hw ip_tos {dscp << 2:#x}/0xfc classid {band}"


def _queue_lines(
    port: str, qdiscs: list[dict[str, Any]], filters: list[dict[str, Any]]
) -> Iterator[str]:
    children = []
    for each in qdiscs:
        options = each.get("options", {})
        place = "root" if each.get("root") else f"parent {each.get('parent')}"
        start = f"tc qdisc replace dev {port} {place} handle {each['handle']} {each['kind']}"
        if each["kind"] in ("ets", "prio"):
            quanta = (
                f" quanta {' '.join(map(str, options['quanta']))}" if options.get("quanta") else ""
            )
            strict = f" strict {options['strict']}" if options.get("strict") else ""
            yield f"{start} bands {options['bands']}{strict}{quanta} priomap {' '.join(map(str, options['priomap'][:8]))}"
        elif each["kind"] == "red":
            marking = Marking(options["min"], options["max"], round(options["probability"] * 100))
            parent = each.get("parent", "root")
            children.append(_red(port, parent, options["limit"], marking, options["ecn"]))
        elif each["handle"] != "0:" and each["kind"] not in ("ingress", "clsact"):
            yield start
    yield from sorted(children)
    matches = []
    for each in filters:
        if "ip_tos" in (keys := each.get("options", {}).get("keys", {})):
            dscp = int(str(keys["ip_tos"]).partition("/")[0], 0) >> 2
            matches.append(_filter(port, each["protocol"], dscp, each["options"]["classid"]))
    yield from sorted(matches)


def _listing(survey: str) -> Iterator[str]:
    rows = (line.split("\t", 2) for line in survey.splitlines() if line.count("\t") > 1)
    found = {(kind, port): text for kind, port, text in rows}
    qdiscs: dict[str, list[dict[str, Any]]] = {}
    for qdisc in json.loads(found["qdiscs", ""]):
        qdiscs.setdefault(qdisc["dev"], []).append(qdisc)
    yield f"hostname {found['host', '']}"
    for link in json.loads(found["links", ""]):
        if ("pfc", port := link["ifname"]) not in found:
            continue
        pfc, app, buffer = (
            json.loads(found[kind, port] or "{}") for kind in ("pfc", "app", "buffer")
        )
        dcb = {**pfc, **app, **buffer}
        if "prio_pfc" in dcb and not found["ethtool", ""].strip():
            raise Refusal(
                f"it has no ethtool, so nothing tells whether link-level pause rules out PFC on {port}",
                "Install ethtool on it",
            )
        yield f"ip link set dev {port} mtu {link['mtu']}"
        yield from [f"ip link set dev {port} master {link.get('master')}"] * ("master" in link)
        if pause := re.search(
            r"Autonegotiate: (on|off) RX: (on|off) TX: (on|off)", found["pause", port]
        ):
            yield f"ethtool -A {port} autoneg {pause[1]} rx {pause[2]} tx {pause[3]}"
        if entries := sorted(dcb.get("dscp_prio", [])):
            yield f"dcb app replace dev {port} dscp-prio {' '.join(f'{dscp}:{priority}' for dscp, priority in entries)}"
        if "prio_pfc" in dcb:
            yield f"dcb pfc set dev {port} prio-pfc {_pairs('on' if each else 'off' for each in dcb['prio_pfc'])}"
        if "prio_buffer" in dcb:
            yield f"dcb buffer set dev {port} prio-buffer {_pairs(dcb['prio_buffer'])}"
            yield f"dcb buffer set dev {port} buffer-size {_pairs(dcb['buffer_size'])}"
        yield from _queue_lines(
            port, qdiscs.get(port, []), json.loads(found["filters", port] or "[]")
        )


def _table(line: str, after: str, usual: list[str]) -> list[str]:
    """From `all:off 3:on`. A DSCP may go by its name."""
    table = list(usual)
    for found in re.finditer(rf"{after}((?: \w+:\w+)+)", line):
        for key, value in (pair.split(":") for pair in found[1].split()):
            if key == "all":
                table = [value] * len(table)
            else:
                table[int(key) if key.isdigit() else quantities.dscp(key)] = value
    return table


def _size(line: str, name: str) -> int:
    found = re.search(rf" {name} ([\d.]+)([kKmM]?)", line)
    return round(float(found[1]) * 1024 ** " km".index(found[2].lower() or " ")) if found else 0


def _marking(red: str) -> Marking | None:
    chance = re.search(r"probability ([\d.]+)", red)
    percent = round(float(chance[1] if chance else 0.02) * 100)
    return Marking(_size(red, "min"), _size(red, "max"), percent) if red else None


def _port(lines: dict[str, str]) -> model.Port:
    queues, ets = lines.get("queues", ""), lines.get("ets", "")
    states = _table(lines.get("pfc", ""), "prio-pfc", ["off"] * 8)
    pfc = [each for each in PRIORITIES if states[each] == "on"]
    root = re.search(r"handle (\w+):\S* (ets|prio)\b(.*)", queues)
    handle, kind, options = root.groups() if root else ("", "", "")
    lists = {
        name: [int(each) for each in values.split()]
        for name, values in re.findall(r"(quanta|priomap)((?: \d+)+)", options)
    }
    quanta = lists.get("quanta", [])
    strict_bands = 8 if kind == "prio" else number_in(options, "strict") or 0
    bands = (lists.get("priomap", []) + [strict_bands + len(quanta) - 1] * 8)[:8]
    of_dscp = [int(each) for each in _table(lines.get("dscp", ""), "dscp-prio", ["0"] * len(DSCPS))]
    weights = {
        band: quanta[band - strict_bands]
        for band in {bands[each] for each in (of_dscp if "dscp" in lines else PRIORITIES)}
        if 0 <= band - strict_bands < len(quanta)
    }
    reds = {
        found[1]: line
        for line in queues.split("\n")
        if re.search(r" ecn\b", line.partition("red ")[2])
        and (found := re.search(r"(?:parent (\S+)|root) ", line))
    }

    def lane(priority: int) -> Lane:
        marking = _marking(reds.get(f"{handle}:{bands[priority] + 1:x}" if root else None, ""))
        pause = priority if priority in pfc else None
        if not root:
            queue = int(_table(ets, "prio-tc", ["0"] * 8)[priority])
            share = int(_table(ets, "tc-bw", ["0"] * 8)[queue])
            strict = _table(ets, "tc-tsa", [""] * 8)[queue] == "strict"
            return Lane(queue, pause, marking, "bytes", strict, share or None)
        band = bands[priority]
        share = round(100 * weights[band] / sum(weights.values())) if band in weights else 0
        return Lane(7 - band, pause, marking, "bytes", band < strict_bands, share or None)

    buffers = _table(lines.get("prio-buffer", ""), "prio-buffer", ["0"] * 8)
    lossy = {buffers[each] for each in PRIORITIES if each not in pfc}
    shared = root and "prio-buffer" in lines and any(buffers[each] in lossy for each in pfc)
    flaws = ["a lossless priority shares its buffer with a lossy one"] * bool(shared)
    flaws += [model.LINK_PAUSE] * bool(pfc and re.search(r"[rt]x on", lines.get("pause", "")))
    trust = "dscp" if "dscp" in lines else "pcp"
    policy = model.policy(trust, of_dscp, PRIORITIES, lane, pfc, marks=bool(reds), flaws=flaws)
    bridge = last_word(lines.get("master"))
    return model.Port(policy, number_in(lines.get("mtu"), "mtu"), segment=bridge)


class Linux(Platform):
    name, title = "linux", "A Linux switch"
    network_os = ("linux", "switchdev")
    suffix, comment = "sh", "#"
    port_form, port_example = r"[A-Za-z][\w]{0,14}", "swp1"
    reverts, saves_all, has_watchdog, has_dcbx = True, False, False, False

    def parse(self, text: str) -> Settings:
        listed: dict[Key, list[str]] = {}
        tally = limits.Tally()
        for raw in filter(str.strip, text.replace("\\\n", " ").split("\n")):
            tally.add(1)
            limits.check_line(raw)
            line = " ".join(re.sub(r"^\s*sudo |#.*|\|\|.*", "", raw).split())
            kind = next((kind for form, kind in _KINDS.items() if re.match(form, line)), None)
            port = re.search(r"(?: dev|^ethtool \S+|^ip link set(?! dev)) (\S+)", line)
            if line.startswith("hostname "):
                listed["", "hostname"] = [line]
            elif kind and port and not re.fullmatch(r"[\w.-]+", port[1]):
                raise self.unreadable(f"'{line}' names its port by a variable")
            elif kind and port:
                if kind not in ("queues", "dscp", "pfc", "ets"):  # it replaces, where those add
                    listed.pop((port[1], kind), None)
                listed.setdefault((port[1], kind), []).append(line)
        if not listed:
            raise self.unreadable("it has no dcb, tc or ip command")
        limits.ports(port for port, _ in listed if port)
        return {key: "\n".join(lines) for key, lines in listed.items()}

    def audit(self, settings: Settings) -> Audit:
        ports = {
            key[0]: _port(lines) for key, lines in blocks_of(settings).items() if key and key[0]
        }
        return Audit(ports, settings.get(("", "hostname"), "").rpartition(" ")[2])

    def _queues(self, design: Design, port: str, shaper: str | None) -> str:
        """Band b is traffic class 7 - b, and the strict bands come first. A port's shaper stays above them."""
        intent, marking = design.intent, design.intent.marking(design.ports[port])
        ordered = sorted(intent.classes, key=lambda each: (not each.strict, -each.priority))
        band = {each.priority: at for at, each in enumerate(ordered)}
        strict = sum(each.strict for each in ordered)
        above = re.search(r"handle (\w+):", shaper or "")
        lines = [
            f"tc qdisc replace dev {port} {f'parent {above[1]}:1' if above else 'root'} handle {_HANDLE}: ets bands {len(ordered)}{f' strict {strict}' * bool(strict)}"
            f" quanta {' '.join(str(each.share * _QUANTUM) for each in ordered[strict:])}"
            f" priomap {' '.join(str(band.get(each, band[intent['default'].priority])) for each in PRIORITIES)}"
        ]
        lines += sorted(
            _red(port, f"{_HANDLE}:{band[each.priority] + 1}", 2 * marking.maximum, marking)
            for each in design.marked
        )
        # A chip sets the priority from the DSCP table. Whatever the kernel forwards itself needs these.
        named = [each for each in ordered if each.dscp is not None and intent.trust == "dscp"]
        lines += sorted(
            _filter(port, protocol, each.dscp or 0, f"{_HANDLE}:{band[each.priority] + 1}")
            for each in named
            for protocol in ("ip", "ipv6")
        )
        return "\n".join(lines)

    def _buffers(self, design: Design, port: str, theirs: Settings) -> Wanted:
        lossless = design.intent.lossless_priorities
        buffers = [1 + lossless.index(each) if each in lossless else 0 for each in PRIORITIES]
        mtu = max(number_in(theirs.get((port, "mtu")), "mtu") or 0, design.mtu)
        room = 2 * mtu + headroom.headroom(
            design.ports[port], mtu, design.intent.cable_metres, headroom.SPECTRUM
        )
        # Whole cells on each chip, of 96, 144 or 192 bytes, so that it reads back as it was set.
        size = math.ceil(room / 1152) * 1152
        sizes = _table(theirs.get((port, "buffer-size"), ""), "buffer-size", ["0"] * 8)
        # Where the lossy buffer has all of a port's memory, the room comes out of it.
        spare = int(sizes[0]) - size * len(lossless)
        sizes[0] = str(spare) if spare >= size else sizes[0]
        sizes[1 : 1 + len(lossless)] = [str(size)] * len(lossless)
        return {
            (port, "prio-buffer"): f"dcb buffer set dev {port} prio-buffer {_pairs(buffers)}",
            (port, "buffer-size"): f"dcb buffer set dev {port} buffer-size {_pairs(sizes)}",
        }

    def wanted(self, design: Design, theirs: Settings, audit: Audit) -> Wanted:
        intent = design.intent
        # The chip rewrites each DSCP to the highest that shares its priority, so the default class has only 0.
        entries = sorted((each.dscp or 0, each.priority) for each in intent.matched)
        if intent["default"].priority:
            entries = list(enumerate(intent.priority_by_dscp()))
        table = " ".join(f"{dscp}:{priority}" for dscp, priority in entries)
        pfc = _pairs("on" if each in intent.lossless_priorities else "off" for each in PRIORITIES)
        wanted: Wanted = {}
        for port in design.ports:
            lacks_dcb = theirs and (port, "pfc") not in theirs
            if lacks_dcb and (intent.lossless_priorities or intent.trust == "pcp"):
                raise self.cannot(
                    f"PFC or trust on {port}, whose driver has no DCB", "Use the lossy profile"
                )
            if self.is_too_small(port, design, audit):
                wanted[port, "mtu"] = f"ip link set dev {port} mtu {design.mtu}"
            if re.search(r"[rt]x on", theirs.get((port, "pause"), "")):
                wanted[port, "pause"] = f"ethtool -A {port} autoneg off rx off tx off"
            wanted[port, "queues"] = self._queues(design, port, theirs.get((port, "shaper")))
            if lacks_dcb:
                continue
            dscp = f"dcb app replace dev {port} dscp-prio {table}"
            wanted[port, "dscp"] = dscp if intent.trust == "dscp" else None
            wanted[port, "pfc"] = f"dcb pfc set dev {port} prio-pfc {pfc}"
            if intent.lossless_priorities and (not theirs or (port, "prio-buffer") in theirs):
                wanted |= self._buffers(design, port, theirs)
        return wanted

    def commands(self, found: Settings, target: Settings) -> list[str]:
        lines = []
        ours = (key for key in {**target, **found} if key[1] in _ORDER)
        changed = [key for key in ours if found.get(key) != target.get(key)]
        place = {port: at for at, port in enumerate(dict.fromkeys(key[0] for key in changed))}
        # mlxsw takes buffers only while a qdisc is there.
        changed.sort(key=lambda key: (place[key[0]], _ORDER.index(key[1]) if key in target else 99))
        for port, kind in changed:
            if kind == "dscp" and (port, kind) in found:
                lines.append(f"dcb app flush dev {port} dscp-prio")
            top = re.search(r"dev \S+ (root|parent \S+)", found.get((port, kind), ""))
            if kind == "queues" and top:
                lines.append(f"tc qdisc del dev {port} {top[1]}")
            lines += target.get((port, kind), "").splitlines()
        return lines

    def reach(self, key: Key) -> str:
        return key[0]

    def is_ours(self, key: Key, value: str) -> bool:
        return f"handle {_HANDLE}:" in value

    def is_free(self, key: Key, theirs: Settings) -> bool:
        has_our_queues = self.is_ours(key, theirs.get((key[0], "queues"), ""))
        is_off = key[1] == "pfc" and ":on" not in theirs[key]
        return has_our_queues or is_off or key[1] in ("mtu", "pause", "prio-buffer", "buffer-size")

    def to_save(self, settings: Settings, ours: set[Key]) -> Settings:
        ports = {key[0] for key, value in settings.items() if self.is_ours(key, value)}
        return {key: value for key, value in settings.items() if key in ours and key[0] in ports}

    def is_derived(self, key: Key, value: str) -> bool:
        return key[1] == "hostname"

    def can_restore(self, key: Key, value: str) -> bool:
        return key[1] != "queues" or all(
            re.search(r" (ets|prio|red|flower) ", line) for line in value.splitlines()
        )

    def flaps(self, key: Key) -> bool:
        return key[1] in ("mtu", "pause", "pfc")

    def running(self, link: Shell) -> str:
        try:
            survey = link.run("sh", "-c", _SURVEY, root=True, title="ip, tc and dcb", seconds=300)
            return "\n".join(_listing(survey))
        except (ValueError, KeyError, TypeError) as error:
            raise Refusal(
                f"what ip, tc and dcb print cannot be read ({error!r})",
                "Install iproute2 5.12 or later",
            ) from None

    def saved(self, link: Shell) -> str:
        script = (
            f"echo hostname -; ! systemctl is-enabled --quiet {_UNIT} 2>/dev/null || cat {_SCRIPT}"
        )
        return link.run("sh", "-c", f"{script} || true", title=f"reading {_SCRIPT}")

    def speeds(self, link: Shell) -> dict[str, int | None]:
        script = "for each in /sys/class/net/*/device; do each=${each%/device}; echo ${each##*/} $(cat $each/speed 2>/dev/null); done"
        listing = link.run("sh", "-c", script, title="reading the ports' speeds")
        rows = (line.partition(" ") for line in listing.splitlines())
        return {name: listings.megabits(speed) for name, _, speed in rows if self.port(name)}

    def neighbours(self, link: Shell) -> list[Neighbour]:
        return listings.lldpd_neighbours(link.run("lldpctl", "-f", "json0", root=True))

    def counters(self, link: Shell, ports: list[str]) -> dict[str, dict[str, int]]:
        found: dict[str, dict[str, int]] = {port: {} for port in ports}
        for each in json.loads(link.run("tc", "-j", "-s", "qdisc", "show")):
            own = found.get(each["dev"], {})
            if "marked" in each:
                own["ecn_marks"] = own.get("ecn_marks", 0) + each["marked"]
            if each.get("root") and "drops" in each:
                own["queue_drops"] = each["drops"]
        script = "".join(
            f"echo {port} $(dcb -j -s pfc show dev {port} 2>/dev/null)\n" for port in ports
        )
        listing = link.run("sh", "-c", script, root=True, title="dcb -s pfc show")
        for port, _, shown in (line.partition(" ") for line in listing.splitlines()):
            pfc = json.loads(shown or "{}")
            for name, field in (("pauses_sent", "requests"), ("pauses_received", "indications")):
                if field in pfc:
                    found[port][name] = sum(pfc[field])
        return found

    def settle(self, link: Shell, ours_may_be_pending: bool) -> None:
        if ours_may_be_pending:
            script = f"systemctl stop {_TIMER}.timer 2>/dev/null; rm -f {_REVERT}"
            link.run("sh", "-c", script, root=True, title="stopping the timer")
        elif link.run("find", "/run", "-maxdepth", "1", "-path", _REVERT):
            raise Refusal(
                "another run's change is waiting to be confirmed", "Wait until that is over"
            )

    def stage(
        self, link: Shell, found: Settings, target: Settings, label: str, seconds: int
    ) -> None:
        if seconds:
            # Without -e: after half a change, some of the way back is not needed, and fails.
            way_back = "\n".join(
                [*map(_patiently, self.commands(target, found)), f"rm {_REVERT}", ""]
            )
            link.run("install", "-m", "600", FILE, _REVERT, file=way_back, root=True)
            link.run(*run_later(_TIMER, seconds), "sh", _REVERT, root=True)
        script = "".join(
            f"{_patiently(line)} || {{ echo {shlex.quote(f'error at: {line}')} >&2; exit 1; }}\n"
            for line in self.commands(found, target)
        )
        link.run(
            "sh", FILE, file=script, root=True, title="the dcb and tc commands", seconds=seconds
        )

    def confirm(self, link: Shell, label: str) -> None:
        script = f"systemctl stop {_TIMER}.timer; rm {_REVERT}"
        link.run("sh", "-ec", script, root=True, title="stopping the timer")

    def save(self, link: Shell, settings: Settings) -> None:
        """`settings` are ours alone. Without -e, so that a port that is gone spoils no other."""
        unit, lines = f"/etc/systemd/system/{_UNIT}", self.commands({}, settings)
        if lines:
            script = [
                "# Written by Shorttail. Format 1.",
                "failed=0",
                *(f"{_patiently(line)} || failed=1" for line in lines),
                "exit $failed",
                "",
            ]
            link.run("install", "-D", "-m", "644", FILE, _SCRIPT, file="\n".join(script), root=True)
            link.run("install", "-m", "644", FILE, unit, file=_UNIT_TEXT, root=True)
            link.run("systemctl", "enable", "--quiet", _UNIT, root=True)
        else:
            script_text = (
                f"[ ! -e {unit} ] || systemctl disable --quiet {_UNIT}; rm -f {unit} {_SCRIPT}"
            )
            link.run("sh", "-ec", script_text, root=True, title="removing the unit")
