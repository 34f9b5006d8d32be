"""Every link in the manual, and every mention of a page elsewhere, leads somewhere."""

import re
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]
SOURCES = "benchmarks files inventories lab library module_utils molecule playbooks plugins roles runtime tools"


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def links():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            yield page, page.parent / path if path else page, anchor
    for folder in SOURCES.split():
        for source in (PROJECT / folder).rglob("*"):
            if source.is_file() and source.suffix != ".pyc":
                text = source.read_text(errors="replace")
                for path, anchor in re.findall(r"\b(docs/[\w-]+\.md)(?:#([\w-]+))?", text):
                    yield source, PROJECT / path, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    found = list(links())
    broken = [
        f"{source.relative_to(PROJECT)}: {target.name}#{anchor}"
        for source, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert {".md", ".py"} <= {source.suffix for source, _, _ in found}
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = {target for source, target, _ in links() if source == PROJECT / "README.md"}
    assert set(PAGES) - linked == {PROJECT / "README.md"}
