"""The manual's links lead somewhere, and it names the commands that there are."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

from mirrorrig.ground.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_in(page):
    """As GitHub makes them from headings."""
    tokens = tokens_of(page)
    titles = [tokens[index + 1] for index, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ("".join(piece.content for piece in title.children) for title in titles)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


def broken_links(page):
    pieces = (piece for token in tokens_of(page) for piece in token.children or ())
    for target in filter(None, (piece.attrGet("href") or piece.attrGet("src") for piece in pieces)):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if "://" not in name and not (path.exists() and (not anchor or anchor in anchors_in(path))):
            yield target


def commands_under(group):
    """With their words, as in "calibrate thrust"."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from (f"{name} {part}" for part in commands_under(command))
        elif not command.hidden:
            yield name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n\n[1](#a-b-c) [2](page.md#d) ![3](gone.png)\n\n```\n# d\n[4](code)\n```\n")
    assert list(broken_links(page)) == ["page.md#d", "gone.png"]


def test_the_page_of_commands_has_a_row_for_each_and_for_no_other():
    text = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8").partition("## What they share")[0]
    rows = re.findall(r"^\| `([a-z]+(?: [a-z]+)?)[ `]", text, re.MULTILINE)
    assert sorted(rows) == sorted(commands_under(get_command(app)))


def test_help_lists_each_command_once():
    shown = CliRunner().invoke(app, ["--help"]).output
    names = {words.split()[0] for words in commands_under(get_command(app))}
    assert sorted(re.findall(r"^  ([a-z]+)  ", shown, re.MULTILINE)) == sorted(names)
