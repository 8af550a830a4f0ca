#!/usr/bin/python3
"""Writes the man pages: section 1 from the command table, and the others from docs/.

Each page is put together as Markdown, and lowdown turns that into roff.
"""

import argparse
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypedDict


class Flag(TypedDict):
    name: str
    letter: str
    value: str
    help: str


class Command(TypedDict):
    name: str
    group: str
    operands: str
    summary: str
    description: str
    examples: str
    flags: list[Flag]


class Table(TypedDict):
    description: str
    examples: str
    commands: list[Command]


class Page(NamedTuple):
    name: str
    section: int
    summary: str

    def __str__(self) -> str:
        return f"**{self.name}**({self.section})"


MAIN = Page("scratchfs", 1, "run a command on a copy-on-write overlay of the whole machine")
TOPICS = {
    Page("scratchfs-config", 5, "a session's policy, configuration files and profiles"):
        ["reference/policy.md"],
    Page("scratchfs-store", 5, "how a session's layer is stored"):
        ["internals/store.md"],
    Page("scratchfs", 7, "the model and its limits"):
        ["internals/architecture.md", "reference/security.md", "reference/filesystem.md"],
}
PAGE_OF_DOCUMENT = {"reference/cli.md": MAIN} | {
    name: page for page in TOPICS for name in TOPICS[page]}

# Sections of docs/ that are about the source code.
LEFT_OUT = re.compile(r"Tests|Folders|Three paths through them|The tree|Few requests")
CODE_BLOCK = re.compile(r"(^```.*?^```\n)", re.M | re.S)


def literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#|~^]", r"\\\g<0>", text)


def definition(term: str, text: str) -> str:
    return f"{term}\n: {text}\n\n"


# From docs/

def table_as_definitions(table: re.Match[str]) -> str:
    """Tables of prose do not fit a terminal's width. A column of tests' names is left out."""
    heads, _, *rows = ([cell.strip().replace("\\|", "|")
                        for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
                       for line in table[0].splitlines())
    columns = [index for index, head in enumerate(heads) if index and not head.startswith("Test")]
    if not columns:
        return f"{heads[0]}:\n\n" + "".join(f"- {row[0]}\n" for row in rows)
    if len(columns) == 1:
        titles = [f"*{head}*" for head in heads]
        return "".join(definition(row[0], row[columns[0]]) for row in (titles, *rows))
    return "".join(
        definition(f"{heads[0]}: {row[0]}",
                   "  \n".join(f"{heads[i]}: {row[i]}" for i in columns if row[i]))
        for row in rows)


def link_as_text(link: re.Match[str], folder: str, page: Page, doc_dir: str) -> str:
    text, target = link[1], link[2].partition("#")[0]
    document = os.path.normpath(f"{folder}/{target}") if target and "://" not in target else target
    other = PAGE_OF_DOCUMENT.get(document)
    if not document or (other == page and text != target):
        return text
    if other:
        place = str(other)
    else:
        place = literal(document if "://" in document else f"{doc_dir}/{document}")
    return place if text == target else f"{text} ({place})"


def read_document(path: Path, page: Page, doc_dir: str) -> str:
    def adapt(prose: str) -> str:
        prose = re.sub(r"!\[[^]]*\]\([^)]*\)", "", prose)
        prose = re.sub(r"\[([^][]+)\]\(([^)\s]+)\)",
                       lambda link: link_as_text(link, path.parent.name, page, doc_dir), prose)
        return re.sub(r"(?:^\|.*\n)+", table_as_definitions, prose, flags=re.M)

    sections = re.split(r"^(?=## )", path.read_text(encoding="utf-8"), flags=re.M)
    text = "".join(section for section in sections
                   if not LEFT_OUT.fullmatch(section.partition("\n")[0].removeprefix("## ")))
    return "".join(part if CODE_BLOCK.match(part) else adapt(part)
                   for part in CODE_BLOCK.split(text)) + "\n"


def raise_headings(text: str) -> str:
    return re.sub(r"^#(#+ )", r"\1", text, flags=re.M)


def topic_body(page: Page, docs: Path, doc_dir: str) -> str:
    texts = [read_document(docs / name, page, doc_dir) for name in TOPICS[page]]
    if len(texts) > 1:
        return "".join(texts)
    return "# Description\n" + raise_headings(texts[0].partition("\n")[2])


# From the command table

def command_page(command: Command) -> Page:
    summary = command["summary"]
    return Page(f"scratchfs-{command['name']}", 1, summary[0].lower() + summary[1:])


def flag_term(flag: Flag) -> str:
    letter = f"**-{flag['letter']}**, " if flag["letter"] else ""
    value = f" *{literal(flag['value'])}*" if flag["value"] else ""
    return f"{letter}**--{flag['name']}**{value}"


def command_body(command: Command) -> Iterator[str]:
    usage = literal(f"[OPTIONS] {command['operands']}".strip())
    yield f"# Synopsis\n\n**scratchfs {command['name']}** {usage}\n\n"
    yield f"# Description\n\n{literal(command['summary'])}.\n\n{literal(command['description'])}\n"
    yield "# Options\n\n"
    for flag in command["flags"]:
        yield definition(flag_term(flag), literal(flag["help"]))
    yield f"# Examples\n\n```\n{command['examples']}```\n\n"


def main_body(table: Table, docs: Path, doc_dir: str) -> Iterator[str]:
    yield "# Synopsis\n\n**scratchfs** *COMMAND* \\[OPTIONS\\]\n\n"
    yield f"# Description\n\n{literal(table['description'])}\n# Commands\n\n"
    for title, commands in groupby(table["commands"], lambda command: command["group"]):
        yield f"## {title}\n\n"
        for command in commands:
            yield definition(str(command_page(command)), literal(command["summary"]))
    reference = read_document(docs / "reference/cli.md", MAIN, doc_dir)
    yield raise_headings(reference[reference.index("\n## "):])
    yield f"# Examples\n\n```\n{table['examples']}```\n\n"


def to_roff(markdown: str, lowdown: str) -> str:
    roff = subprocess.run(
        [lowdown, "-Tman", "--out-no-smarty", "--parse-no-metadata", "--parse-no-autolink",
         "--parse-no-super"],
        input=markdown, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    roff = re.sub(r"(?m)^\.SH\s[^\\\n]*$", lambda heading: heading[0].upper(), roff)
    roff = re.sub(r"(?m)^(\.S[HS]\s.*\n)\.[LP]P\n", r"\1", roff)
    # A terminal has no fixed-width font to set code apart, and code must survive being copied.
    roff = re.sub(r"\\f(C|\(C[RBI]|\[C[RBI]*\])", r"\\fB", roff)
    return re.sub(r"(?m)^[^.].*", lambda line: re.sub(r"(?<!\\)-", r"\\-", line[0])
                  .replace("'", r"\(aq"), roff)


def write_page(page: Page, body: str, args: argparse.Namespace) -> None:
    others = ", ".join(str(other) for other in (MAIN, *TOPICS) if other != page)
    now = time.gmtime(float(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    path = Path(args.output, f"man{page.section}", f"{page.name}.{page.section}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'.TH {page.name.upper()} {page.section} {time.strftime("%F", now)} '
        f'"scratchfs {args.version}" "scratchfs manual"\n.nr HY 0\n.nh\n.ad l\n'
        f".SH NAME\n{page.name} \\- {page.summary}\n"
        + to_roff(f"{body}# See also\n\n{others}\n", args.lowdown), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, meaning in {"lowdown": "the program", "helper": "the built scratchfs-helper",
                          "version": "of scratchfs", "docs": "the source's docs/",
                          "doc_dir": "where that is installed", "output": "a directory"}.items():
        parser.add_argument(name, help=meaning)
    args = parser.parse_args()
    table: Table = json.loads(subprocess.check_output([args.helper, "command-table"]))
    docs = Path(args.docs)

    for stale in Path(args.output).glob("man?/scratchfs*"):
        stale.unlink()
    write_page(MAIN, "".join(main_body(table, docs, args.doc_dir)), args)
    for command in table["commands"]:
        write_page(command_page(command), "".join(command_body(command)), args)
    for page in TOPICS:
        write_page(page, topic_body(page, docs, args.doc_dir), args)


if __name__ == "__main__":
    main()
