"""The man pages, as a reader sees them."""

import re

import pytest

from support import BUILD, CHECKOUT
from support.reference import read_help

pytestmark = [pytest.mark.user_only, pytest.mark.plain_only]


def read_page(box, name):
    """The page's text on one line."""
    text = box.exec(["mandoc", "-Tutf8", "-Wwarning", "-Owidth=1000",
                     BUILD / f"packaging/man{name[-1]}/{name}"]).stdout
    return " ".join(re.sub(".\b", "", text).split())


def test_each_command_has_a_page_that_agrees_with_its_help(box):
    commands, index = read_help(box), read_page(box, "scratchfs.1")
    assert {page.stem for page in (BUILD / "packaging/man1").iterdir()} == {
        "scratchfs", *(f"scratchfs-{name}" for name in commands)}
    for name, command in commands.items():
        page = read_page(box, f"scratchfs-{name}.1")
        options = " ".join(f"{flag.spelling} {flag.help}" for flag in command.flags)
        examples = " ".join(" ".join(command.examples).split())
        assert f"scratchfs-{name}(1) {command.summary}" in index
        assert f"SYNOPSIS {command.usage} DESCRIPTION {command.summary}." in page
        assert f"OPTIONS {options} EXAMPLES {examples} SEE ALSO" in page


@pytest.mark.parametrize("name, document", [
    ("scratchfs-config.5", "reference/policy.md"), ("scratchfs-store.5", "internals/store.md"),
    ("scratchfs.7", "reference/filesystem.md")])
def test_a_topic_has_every_piece_of_code_in_its_document(box, name, document):
    page = read_page(box, name)
    text = re.sub(r"(?ms)^## Tests\n.*?(?=^## |\Z)|^```.*?^```$", "",
                  (CHECKOUT / "docs" / document).read_text())
    pieces = [" ".join(piece.replace("\\|", "|").split()) for piece in text.split("`")[1::2]]
    assert len(pieces) > 10
    assert [piece for piece in pieces if piece not in page and "test_" not in piece] == []
    assert not re.search(r"\]\(|\|---", page)
