"""Figures and verdicts as tables, for a terminal or for Markdown."""

from collections import Counter
from collections.abc import Iterable

from model import GIB, KIB, MIB, Unit
from results import Figure, Results, is_steady
from targets import Verdict

Table = list[list[str]]  # the first row is the heading

SCALES: dict[Unit, list[tuple[float, str]]] = {
    "seconds": [(1, " s"), (1e-3, " ms"), (1e-6, " µs")],
    "bytes": [(GIB, " GiB"), (MIB, " MiB"), (KIB, " KiB"), (1, " B")],
    "share": [(0.01, "%")],
}


def number(value: float) -> str:
    """About three digits, and never an exponent."""
    size = abs(value)
    decimals = 0 if size >= 100 or not size else 1 if size >= 10 else 2 if size >= 0.1 else 3
    return f"{value:,.{decimals}f}"


def amount(value: float | None, unit: Unit) -> str:
    if value is None:
        return ""
    size, name = next((scale for scale in SCALES[unit] if abs(value) >= scale[0] * 0.9995),
                      SCALES[unit][-1])
    return number(value / size) + name


def multiple(value: float | None) -> str:
    return "" if value is None else f"{number(value)}×"


def spread(figure: Figure) -> str:
    if len(figure.values) == 1:
        return ""
    return f"{amount(min(figure.values), figure.unit)} to {amount(max(figure.values), figure.unit)}"


def figures(listed: Iterable[Figure]) -> Table:
    table = [["Work", "Contender", "Rounds", "Median", "Range", "Ratio", "CPU", "Peak memory",
              "Requests/op"]]
    work = None
    for figure in listed:
        requests = figure.requests_per_operation
        table.append([figure.work if figure.work != work else "", figure.contender,
                      str(len(figure.values)), amount(figure.median, figure.unit), spread(figure),
                      multiple(figure.ratio), amount(figure.cpu_seconds, "seconds"),
                      amount(figure.peak_bytes, "bytes"),
                      "" if requests is None else number(requests)])
        work = figure.work
    return table


def verdicts(listed: Iterable[Verdict]) -> Table:
    table = [["Work", "At most", "Measured", "Target"]]
    for verdict in listed:
        target = verdict.target
        work = target.work + ("" if target.contender == "scratchfs" else f": {target.contender}")
        if target.against:
            against = target.against_name or target.against
            cells = [f"{target.limit:g}× {against}", multiple(verdict.measured)]
        else:
            cells = [amount(value, target.unit) for value in (target.limit, verdict.measured)]
        table.append([work, *cells, verdict.outcome])
    return table


def tally(listed: Iterable[Verdict]) -> str:
    counts = Counter(verdict.outcome for verdict in listed)
    parts = (f"{count} {outcome}" for outcome, count in sorted(counts.items()))
    return f"Targets: {', '.join(parts)}."


def caveats(results: Results) -> list[str]:
    """What a reader must know before believing the figures."""
    notes = []
    if results.scale != 1:
        notes.append(f"Sizes are {results.scale:g} of those named, and the tree is a generated one."
                     " The targets are meant for the full size.")
    if busy := [name for name, run in results.runs.items() if run.busy]:
        notes.append(f"Other programs were busy at the start of: {', '.join(busy)}.")
    if unsteady := [name for name, run in results.runs.items()
                    if not all(is_steady(each.values) for each in run.figures if each.ratio)]:
        notes.append(f"Some figures are unsteady in: {', '.join(unsteady)}.")
    if len({run.build for run in results.runs.values()}) > 1:
        notes.append("The workloads did not all run on the same build of scratchfs.")
    return notes


def as_text(table: Table) -> str:
    columns = [column for column in zip(*table) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded))


def as_markdown(table: Table) -> str:
    heading, *rows = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([heading, "|---" * len(table[0]) + "|", *rows])
