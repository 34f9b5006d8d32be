"""What makes a folder of packages a repository. A bare node has neither apt-ftparchive nor createrepo."""

from __future__ import annotations

import json
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from ..core.files import sha256_of, write_text
from ..packages.model import PackageRecord

RECORD = ".record"
_METADATA = "http://linux.duke.edu/metadata"
_FLAGS = {"=": "EQ", "<": "LT", ">": "GT", "<=": "LE", ">=": "GE"}


def _for_apt(folder: Path, records: list[PackageRecord], label: str | None) -> None:
    index = folder / "Packages"
    write_text(
        index,
        "".join(
            f"{each['control']}\nFilename: ./{each['file']}\nSize: {each['size']}\nSHA256: {each['sha256']}\n\n"
            for each in records
        ),
    )
    if label is not None:
        # Only a request's own preferences lift it. The date is one that no node's clock is behind.
        write_text(
            folder / "Release",
            f"Label: {label}\nNotAutomatic: yes\nDate: Thu, 01 Jan 1998 00:00:00 UTC\n"
            f"SHA256:\n {sha256_of(index)} {index.stat().st_size} Packages\n",
        )


def _version(text: str) -> dict[str, str]:
    epoch, _, rest = text.rpartition(":")
    version, _, release = rest.partition("-")
    return {"epoch": epoch or "0", "ver": version, **({"rel": release} if release else {})}


def _dependency(line: str) -> dict[str, str]:
    if found := re.fullmatch(r"([^(\s]\S*) ([<>=]+) (\S+)", line):
        return {"name": found[1], "flags": _FLAGS[found[2]], **_version(found[3])}
    return {"name": line}  # also one like (a if b)


def _for_dnf(folder: Path, records: list[PackageRecord]) -> None:
    count = str(len(records))
    spaces = {"xmlns": f"{_METADATA}/common", "xmlns:rpm": f"{_METADATA}/rpm"}
    primary = Element("metadata", spaces, packages=count)
    lists = Element("filelists", xmlns=f"{_METADATA}/filelists", packages=count)
    for each in records:
        package = SubElement(primary, "package", type="rpm")
        SubElement(package, "name").text = each["name"]
        SubElement(package, "arch").text = each["arch"]
        SubElement(package, "version", _version(each["version"]))
        SubElement(package, "checksum", type="sha256", pkgid="YES").text = each["sha256"]
        SubElement(package, "size", package=str(each["size"]))
        SubElement(package, "location", href=each["file"])
        details = SubElement(package, "format")
        for kind, lines in each["relations"].items():
            entries = SubElement(details, f"rpm:{kind}")
            for line in (line for line in lines if not line.startswith("rpmlib(")):
                SubElement(entries, "rpm:entry", _dependency(line))
        listed = SubElement(
            lists, "package", pkgid=each["sha256"], name=each["name"], arch=each["arch"]
        )
        SubElement(listed, "version", _version(each["version"]))
        for path in each["files"]:
            SubElement(listed, "file").text = path
            if "bin/" in path or path.startswith("/etc/"):  # dnf looks for these here alone
                SubElement(details, "file").text = path
    contents = Element("repomd", xmlns=f"{_METADATA}/repo")
    for kind, tree in (("primary", primary), ("filelists", lists)):
        write_text(folder / f"repodata/{kind}.xml", tostring(tree, "unicode"))
        data = SubElement(contents, "data", type=kind)
        SubElement(data, "checksum", type="sha256").text = sha256_of(
            folder / f"repodata/{kind}.xml"
        )
        SubElement(data, "location", href=f"repodata/{kind}.xml")
    write_text(folder / "repodata/repomd.xml", tostring(contents, "unicode"))


def write(system: Path, family: str, labels: dict[str, str]) -> dict[Path, PackageRecord]:
    """For a system's folder, and each vendor's in it. Returns each package's record."""
    found = {}
    for folder in (system, *filter(Path.is_dir, sorted(system.iterdir()))):
        records = []
        for path in sorted(folder.glob(f"*{RECORD}")):
            records.append(json.loads(path.read_text()))
            found[path.with_suffix("")] = records[-1]
            path.unlink()
        if family == "deb":
            _for_apt(folder, records, None if folder == system else labels[folder.name])
        else:
            _for_dnf(folder, records)
    return found
