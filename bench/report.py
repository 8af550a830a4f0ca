"""Samples summed up, as a table and as JSON."""

import json
import os
import platform
import re
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from model import Sample


@dataclass(frozen=True)
class Figure:
    work: str
    contender: str
    median_seconds: float
    ratio: float  # of medians, to the baseline's
    seconds: list[float]
    peak_kib: int | None


def summarise(work: str, samples: dict[str, list[Sample]]) -> list[Figure]:
    """The first contender is the baseline."""
    times = {name: [sample.seconds for sample in group] for name, group in samples.items()}
    medians = {name: statistics.median(group) for name, group in times.items()}
    baseline = next(iter(medians.values()))
    return [Figure(work, name, medians[name], medians[name] / baseline if baseline else 1,
                   times[name], max(sample.peak_kib or 0 for sample in group) or None)
            for name, group in samples.items()]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()},"
            f" Linux {platform.release()}")


def table(figures: list[Figure]) -> str:
    lines = [f"{figures[0].work:34}{'median ms':>10}{'range':>20}{'ratio':>8}"]
    for figure in figures:
        spread = f"{min(figure.seconds) * 1000:.1f} - {max(figure.seconds) * 1000:.1f}"
        peak = f"   peak {figure.peak_kib / 1024:.1f} MiB" if figure.peak_kib else ""
        lines.append(f"  {figure.contender:32}{figure.median_seconds * 1000:10.1f}{spread:>20}"
                     f"{figure.ratio:8.2f}{peak}")
    return "\n".join(lines)


def write_json(path: Path, figures: list[Figure]) -> None:
    document = {"version": 1, "machine": machine(), "figures": list(map(asdict, figures))}
    path.write_text(json.dumps(document, indent=1) + "\n")
