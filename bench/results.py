"""Samples summed up as figures, and the JSON file that keeps them by workload."""

import json
import math
import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from model import BenchError, Sample, Unit

VERSION = 2
STEADY_ERROR = 0.03  # of a median, as a share of it


@dataclass(frozen=True)
class Figure:
    work: str
    contender: str
    unit: Unit
    median: float
    values: list[float]  # one for each round
    ratio: float | None  # of medians, to the baseline's
    cpu_seconds: float | None
    peak_bytes: int | None
    requests_per_operation: float | None
    requests: dict[str, int] | None  # by kind, in the median round


@dataclass(frozen=True)
class Run:
    """One workload's figures. They are replaced together, so a ratio never spans two runs."""
    build: str  # a digest of the executable
    date: str
    seconds: float
    busy: bool  # other programs were using the processors just before
    figures: list[Figure]


@dataclass(frozen=True)
class Results:
    machine: str
    scale: float
    runs: dict[str, Run] = field(default_factory=dict)

    def rows(self) -> dict[str, dict[str, Figure]]:
        """By work, then by contender, the baseline first."""
        rows: dict[str, dict[str, Figure]] = {}
        for run in self.runs.values():
            for figure in run.figures:
                rows.setdefault(figure.work, {})[figure.contender] = figure
        return rows

    def merge(self, path: Path) -> None:
        """Takes in the workloads of that file, in place of any of the same name."""
        other = load(path)
        if (other.machine, other.scale) != (self.machine, self.scale):
            raise BenchError(f"{path} is from {other.machine} at scale {other.scale:g}, not"
                             f" {self.machine} at scale {self.scale:g}: use another file")
        self.runs.update(other.runs)


def is_steady(values: list[float]) -> bool:
    """Whether the median's standard error, as far as its typical deviation tells, is small."""
    median = statistics.median(values)
    deviation = statistics.median(abs(value - median) for value in values)
    # For normal noise, 1.86 turns that deviation into the error of one value's worth of median.
    return 1.86 * deviation / math.sqrt(len(values)) <= STEADY_ERROR * median


def summarise(work: str, samples: dict[str, list[Sample]]) -> Iterator[Figure]:
    """The first contender is the baseline."""
    baseline = statistics.median(sample.value for sample in next(iter(samples.values())))
    for contender, group in samples.items():
        values = [sample.value for sample in group]
        median = statistics.median(values)
        middle = sorted(group, key=lambda sample: sample.value)[len(group) // 2]
        cpu = [sample.cpu_seconds for sample in group if sample.cpu_seconds is not None]
        yield Figure(
            work, contender, middle.unit, median, values,
            ratio=median / baseline if baseline > 0 and len(samples) > 1 else None,
            cpu_seconds=statistics.median(cpu) if cpu else None,
            peak_bytes=max(sample.peak_bytes or 0 for sample in group) or None,
            requests_per_operation=(None if middle.requests is None
                                    else sum(middle.requests.values()) / middle.operations),
            requests=middle.requests)


def load(path: Path) -> Results:
    try:
        document = json.loads(path.read_text())
        if document["version"] != VERSION:
            raise ValueError(f"its version is not {VERSION}")
        return Results(document["machine"], document["scale"], {
            name: Run(**run | {"figures": [Figure(**figure) for figure in run["figures"]]})
            for name, run in document["runs"].items()})
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise BenchError(f"cannot read results from {path} ({error}): use another file") from error


def save(path: Path, results: Results, verdicts: list[dict[str, object]]) -> None:
    """The verdicts are for other readers. Ours judge the figures afresh."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(json.dumps({"version": VERSION, **asdict(results), "targets": verdicts},
                                  indent=1) + "\n")
    partial.replace(path)
