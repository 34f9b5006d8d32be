"""A node's packages for a bundle: all that its orders need, whatever it has installed."""

from __future__ import annotations

import json
import tarfile
import tempfile
from pathlib import Path

from ..core.files import replacing, sha256_of
from ..packages import orders
from ..packages.model import Order
from ..system.ledger import Ledger
from .indexes import RECORD


def _folder(url: str, order: Order) -> str:
    """A vendor's packages are kept apart, so that they reach only the nodes that ask for them."""
    return next(
        (
            f"{each['name']}/"
            for each in order.repositories
            if f"{each['url'].partition('://')[2].rpartition('@')[2]}/" in url
        ),
        "",
    )


def collect(wanted: list[Order], target: Path) -> None:
    """`target` becomes an archive of packages, each with its record for an index."""
    # What a later order needs may have to come from an earlier one's vendor.
    general = [name for order in wanted if not order.name for name in order.support]
    with tempfile.TemporaryDirectory(prefix="shorttail-", dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o755)
        into = Path(scratch, "packages")
        (into / "partial").mkdir(parents=True)
        with replacing(target) as partial, tarfile.open(partial, "w") as packed:
            for order in wanted:
                with orders.on_paper(Ledger(check_mode=True), order) as tool:
                    changes = orders.resolve(tool, Ledger(check_mode=True), order)[1]
                    support = filter(tool.available, dict.fromkeys([*order.support, *general]))
                    names = {**dict.fromkeys(support, ""), **changes.install}
                    for path, url in tool.download(order, names, into).items():
                        # apt spells an epoch's colon with a percent sign, which it would decode in a URL.
                        name = path.name.replace("%", "_")
                        known = {
                            "file": name,
                            "size": path.stat().st_size,
                            "sha256": sha256_of(path),
                        }
                        record = Path(scratch, "record")
                        record.write_text(json.dumps({**tool.record(path), **known}))
                        packed.add(path, _folder(url, order) + name)
                        packed.add(record, _folder(url, order) + name + RECORD)
