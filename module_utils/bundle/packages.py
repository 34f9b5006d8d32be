"""A node's packages for a bundle: all that its requests need, whatever it has installed."""

from __future__ import annotations

import json
import tarfile
import tempfile
from pathlib import Path

from ..core.files import replacing, sha256_of
from ..model.plan import PackageRequest
from ..packages import transactions
from ..system.ledger import Ledger
from .indexes import RECORD


def _folder(url: str, request: PackageRequest) -> str:
    """A vendor's packages are kept apart, so that they reach only the nodes that ask for them."""
    for each in request["repositories"]:
        if f"{each['url'].partition('://')[2].rpartition('@')[2]}/" in url:
            return f"{each['name']}/"
    return ""


def collect(wanted: list[PackageRequest], target: Path) -> None:
    """`target` becomes an archive of packages, each with its record for an index."""
    # What a later request needs may have to come from an earlier one's vendor.
    general = [name for request in wanted if not request["name"] for name in request["support"]]
    with tempfile.TemporaryDirectory(prefix="shorttail-", dir="/var/tmp") as scratch:
        Path(scratch).chmod(0o755)
        into = Path(scratch, "packages")
        (into / "partial").mkdir(parents=True)
        with replacing(target) as partial, tarfile.open(partial, "w") as packed:
            for request in wanted:
                with transactions.in_scratch(Ledger(check_mode=True), request) as tool:
                    changes = transactions.resolve(tool, Ledger(check_mode=True), request)[1]
                    support = filter(tool.available, dict.fromkeys([*request["support"], *general]))
                    names = {**dict.fromkeys(support, ""), **changes.install}
                    for path, url in tool.download(request, names, into).items():
                        # apt writes an epoch's colon with a percent sign, which it would decode in a URL.
                        name = path.name.replace("%", "_")
                        known = {
                            "file": name,
                            "size": path.stat().st_size,
                            "sha256": sha256_of(path),
                        }
                        record = Path(scratch, "record")
                        record.write_text(json.dumps({**tool.record(path), **known}))
                        packed.add(path, _folder(url, request) + name)
                        packed.add(record, _folder(url, request) + name + RECORD)
