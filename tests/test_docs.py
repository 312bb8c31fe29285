"""The manual names every setting and every public name, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
import yaml

import asc

ROOT = Path(__file__).parents[1]
CONF, DOCS = ROOT / "conf", ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def code_spans(text):
    return set(re.findall(r"`([^`\n]+)`", text))


def leaves(tree, prefix):
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, [*prefix, key])
        else:
            yield ".".join([*prefix, key])


def settings_of(file):
    text = file.read_text(encoding="utf-8")
    package = [] if text.startswith("# @package _global_") else file.parent.relative_to(CONF).parts
    names = leaves({key: value for key, value in yaml.safe_load(text).items() if key != "defaults"}, package)
    # The page explains `_target_` once, and the sweeper's grid as a default of `cropping`.
    return {name for name in names if not name.endswith("._target_") and not name.startswith("hydra.sweeper.")}


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


@pytest.mark.parametrize("command", ["train", "ensemble", "compare", "tune", "evaluate", "distill"])
def test_every_setting_is_in_its_commands_section(command):
    [section] = [part for part in prose(DOCS / "settings.md").split("\n## ") if part.startswith(f"`asc {command}`")]
    files = [CONF / f"{command}.yaml", *(CONF.glob("*/**/*.yaml") if command == "train" else [])]
    settings = set().union(*(settings_of(file) for file in files if file.parent.name != "space"))  # those are ranges
    assert settings and not settings - code_spans(section)


def test_every_public_name_is_in_the_python_page():
    spans = code_spans(prose(DOCS / "python.md"))
    assert [name for name in asc.__all__ if f"asc.{name}" not in spans] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(links_of(ROOT / "README.md"))
