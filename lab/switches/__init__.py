"""Stand-ins for switches' operating systems. They keep a configuration, and it shapes no packet.

They share no code with the product, and refuse every command that they do not know.
"""

from __future__ import annotations

from .cumulus import Cumulus
from .device import Device
from .eos import Eos
from .junos import Junos
from .nxos import Nxos
from .read_only import Onyx, Os10
from .sonic import Sonic

DEVICES: dict[str, type[Device]] = {
    "eos": Eos,
    "nxos": Nxos,
    "junos": Junos,
    "sonic": Sonic,
    "cumulus": Cumulus,
    "onyx": Onyx,
    "os10": Os10,
}
