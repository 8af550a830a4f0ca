"""Puts results into the manual: docs/benchmark.json, the chart, and the tables.

A table goes between the lines <!-- bench:NAME --> and <!-- /bench --> in README.md or
docs/reference/performance.md.
"""

import argparse
import re
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import chart
import report
import results
import targets
from model import BenchError
from results import Figure, Results
from workloads import WORKLOADS

PAGES = ["README.md", "docs/reference/performance.md"]
REGION = re.compile(r"^(<!-- bench:(\S+) -->\n).*?^(<!-- /bench -->)", re.M | re.S)

HEADLINE = ["make -j2 mm/", "npm ci, 22,000 files", "git status, again",
            "compile one file, its own run", "300 SQLite transactions"]
HEADLINE_LOSSES = 3


def _beside_native(row: dict[str, Figure], names: list[str]) -> list[str]:
    return [report.amount(row["native"].median, row["native"].unit),
            *(report.multiple(row[name].median / row["native"].median) if name in row else ""
              for name in names)]


def machine(found: Results) -> str:
    return textwrap.fill(" ".join([f"Measured on {found.machine}.", *report.caveats(found)]), 100)


def _target(verdict: targets.Verdict) -> str:
    target = verdict.target
    who = "" if target.contender == "scratchfs" else f"{target.contender} "
    against = target.against_name or target.against
    limit = report.amount(target.limit, target.unit) if not against else f"{target.limit:g}×"
    text = f"{who}{limit}" if against in (None, "native") else f"{who}{limit} {against}"
    return text if verdict.outcome == "met" else f"**{text}**"


def _targets(found: Results, work: str) -> str:
    """Those that were missed are bold."""
    return ", ".join(_target(verdict) for verdict in targets.judge(found)
                     if verdict.target.work == work and verdict.measured is not None)


def _others(row: dict[str, Figure], shown: list[str]) -> str:
    return ", ".join(f"{name} {report.multiple(figure.ratio)}"
                     for name, figure in row.items() if name not in shown)


def tally(found: Results) -> str:
    return report.tally(targets.judge(found))


def filesystems(found: Results) -> str:
    names = ["scratchfs", "overlayfs", targets.PEER]
    return report.as_markdown([["Work", "Native", *names, "Variants", "Targets"], *(
        [work, *_beside_native(row, names), _others(row, ["native", *names]), _targets(found, work)]
        for work, row in found.rows().items() if "native" in row)])


def commands(found: Results) -> str:
    def line(work: str, row: dict[str, Figure]) -> list[str]:
        name, first = next(iter(row.items()))
        label = "" if name == "scratchfs" else f"{name} "
        return [work, label + report.amount(first.median, first.unit), _others(row, [name]),
                _targets(found, work)]

    return report.as_markdown([["Work", "Figure", "Beside it", "Targets"], *(
        line(work, row) for work, row in found.rows().items() if "native" not in row)])


def headline(found: Results) -> str:
    """Everyday work, and then the rows furthest from native."""
    rows, names = found.rows(), ["scratchfs", targets.PEER]
    ratios = {work: row["scratchfs"].median / row["native"].median for work, row in rows.items()
              if {"native", "scratchfs"} <= row.keys()}
    losses = sorted(set(ratios) - set(HEADLINE), key=lambda work: (ratios[work], work))
    return report.as_markdown([["Work", "Native", *names], *(
        [work, *_beside_native(rows[work], names)]
        for work in HEADLINE + losses[-HEADLINE_LOSSES:] if work in ratios)])


TABLES: dict[str, Callable[[Results], str]] = {
    "machine": machine, "tally": tally, "filesystems": filesystems, "commands": commands,
    "headline": headline,
}


def fill(page: Path, found: Results) -> str:
    def table(region: re.Match[str]) -> str:
        if region[2] not in TABLES:
            raise BenchError(f"{page}: no table is called '{region[2]}': use {', '.join(TABLES)}")
        return f"{region[1]}\n{TABLES[region[2]](found)}\n\n{region[3]}"

    text = page.read_text()
    if len(re.findall("^<!-- bench:", text, re.M)) != len(REGION.findall(text)):
        raise BenchError(f"{page}: a table lacks its closing <!-- /bench -->")
    return REGION.sub(table, text)


def publish(top: Path, sources: list[Path]) -> None:
    found = results.load(sources[0])
    for source in sources[1:]:
        found.merge(source)
    if found.runs.keys() - WORKLOADS.keys() or not found.runs:
        raise BenchError("these are not results of the benchmark's own workloads")
    found = Results(found.machine, found.scale,
                    {name: found.runs[name] for name in WORKLOADS if name in found.runs})

    texts = {top / page: fill(top / page, found) for page in PAGES}
    texts[top / "docs/images/benchmark.svg"] = chart.draw(found)
    (top / "docs/images").mkdir(exist_ok=True)
    for path, text in texts.items():
        path.write_text(text)
    judged = list(targets.judge(found))
    results.save(top / "docs/benchmark.json", found, [verdict.as_json() for verdict in judged])
    print(report.tally(judged), *report.caveats(found), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --publish", description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, metavar="JSON",
                        help="a later file's workload replaces an earlier's")
    parser.add_argument("--into", type=Path, default=Path(__file__).resolve().parent.parent,
                        metavar="DIR", help="the checkout")
    args = parser.parse_args()
    try:
        publish(args.into, args.sources)
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
