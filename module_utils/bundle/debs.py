"""A node's packages for a bundle: all that its orders need, whatever it has installed."""

from __future__ import annotations

import tarfile
import tempfile
from pathlib import Path

from ..files import replacing
from ..host.ledger import Ledger
from ..packages import orders
from ..packages.apt import Apt
from ..packages.model import Order


def collect(wanted: list[Order], target: Path) -> None:
    """`target` becomes an archive of .deb files, each with its record for an index."""
    with tempfile.TemporaryDirectory(prefix="shorttail-", dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o755)
        debs = Path(scratch, "debs")
        (debs / "partial").mkdir(parents=True)
        for order in wanted:
            with orders.on_paper(Ledger(check_mode=True), order) as packages:
                assert isinstance(packages, Apt)
                changes = orders.resolve(packages, Ledger(check_mode=True), order)[1]
                support = [name for name in order.support if packages.available(name)]
                packages.download(order, {**dict.fromkeys(support, ""), **changes.install}, debs)
        with replacing(target) as partial, tarfile.open(partial, "w") as packed:
            for named in sorted(debs.glob("*.deb")):
                # apt spells an epoch's colon with a percent sign, which it would decode in a URL.
                each = named.rename(named.with_name(named.name.replace("%", "_")))
                record = each.with_suffix(".record")
                record.write_text(Apt.record(each))
                packed.add(each, each.name)
                packed.add(record, record.name)
