"""The comparisons that have a target, drawn as SVG bars on a logarithmic scale."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

import report
import targets
from results import Results

WIDTH, TOP, BOTTOM = 860, 92, 34
LEFT, RIGHT = 300, 800  # of the bars
BAR, ROW_GAP = 11, 12

# Colours that the colour-blind can tell apart. The scheme may not be the page's, so the chart
# brings its own background.
COLOURS = {"scratchfs": "#1f83d6", "overlayfs": "#8c959f", "fuse-overlayfs": "#e69f00"}
STYLE = """
text { font: 13px system-ui, "DejaVu Sans", sans-serif; fill: #1f2328 }
.small { font-size: 11px } .bold { font-weight: 600 } .missed { fill: #c4232b }
.paper { fill: #fff } .band { fill: #f3f5f7 } .grid { stroke: #d0d7de } .ink { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .missed { fill: #ff8078 } .paper { fill: #0d1117 }
  .band { fill: #171c24 } .grid { stroke: #353c45 } .ink { stroke: #e6edf3 }
}"""


@dataclass(frozen=True)
class Row:
    verdict: targets.Verdict
    ratios: dict[str, float]  # by contender, to what the target is set against

    @property
    def height(self) -> int:
        return max(len(self.ratios), 2) * (BAR + 1) + ROW_GAP


@dataclass(frozen=True)
class Axis:
    """From one power of two to another."""
    low: int
    high: int

    def x(self, ratio: float) -> float:
        share = (math.log2(ratio) - self.low) / (self.high - self.low)
        return round(LEFT + (RIGHT - LEFT) * share, 1)


def _rows(results: Results) -> Iterator[Row]:
    figures = results.rows()
    for verdict in targets.judge(results):
        target = verdict.target
        if verdict.measured and target.against in ("native", "overlayfs", "bwrap"):
            row = figures[target.work]
            yield Row(verdict, {name: row[name].median / row[target.against].median
                                for name in COLOURS if name in row and name != target.against})


def _text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def _line(x: float, top: float, bottom: float, style: str, width: int = 1) -> str:
    return f'<path d="M{x} {top}V{bottom}" class="{style}" stroke-width="{width}"/>'


def _box(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" {paint}/>'


def _legend() -> Iterator[str]:
    yield _text(16, 26, "Time as a multiple of native: further left is faster", "bold")
    x = 16
    for name, colour in COLOURS.items():
        yield _box(x, 41, BAR, BAR, f'fill="{colour}"')
        yield _text(x + BAR + 6, 51, name)
        x += 44 + 7 * len(name)
    yield _line(x + 4, 39, 54, "ink", 2)
    yield _text(x + 12, 51, "target for scratchfs")


def _draw(row: Row, axis: Axis, top: int) -> Iterator[str]:
    target, middle = row.verdict.target, top + row.height // 2
    notes = [] if target.against == "native" else [f"against {target.against}"]
    missed = row.verdict.outcome == "missed"
    notes += [f"misses its target of {target.limit:g}×"] if missed else []
    yield _text(16, middle + (-2 if notes else 4), target.work)
    if notes:
        yield _text(16, middle + 12, "; ".join(notes), "small missed" if missed else "small")

    one, limit = axis.x(1), axis.x(target.limit)
    for place, (name, ratio) in enumerate(row.ratios.items()):
        y, end = middle + (2 * place - len(row.ratios)) * (BAR + 1) // 2, axis.x(ratio)
        yield _box(min(one, end), y, max(abs(end - one), 1), BAR, f'fill="{COLOURS[name]}"')
        label, style = max(one, end) + 5, "small"
        if name == "scratchfs":
            yield _line(limit, y - 3, y + BAR, "ink", 2)
            label, style = limit + 5 if -5 < limit - label < 40 else label, "small bold"
        yield _text(label, y + BAR - 1, report.multiple(ratio), style)


def _conditions(results: Results) -> str:
    size = f", at {results.scale:g} of the sizes named" if results.scale != 1 else ""
    busy = ", beside other busy programs" if any(run.busy for run in results.runs.values()) else ""
    return f"Medians on {results.machine}{size}{busy}"


def draw(results: Results) -> str:
    rows = list(_rows(results))
    ratios = [1, 2, *(row.verdict.target.limit for row in rows),
              *(ratio for row in rows for ratio in row.ratios.values())]
    axis = Axis(math.floor(math.log2(min(ratios))), math.ceil(math.log2(max(ratios))))
    tops = [TOP + sum(row.height for row in rows[:place]) for place in range(len(rows) + 1)]
    height = tops[-1] + BOTTOM

    parts = [_box(0, 0, WIDTH, height, 'class="paper" rx="6"'), *_legend()]
    parts += [_box(8, top, WIDTH - 16, row.height, 'class="band"')
              for row, top in list(zip(rows, tops))[::2]]
    for power in range(axis.low, axis.high + 1):
        x = axis.x(2 ** power)
        parts += [_line(x, TOP - 4, tops[-1], "grid" if power else "ink"),
                  _text(x, TOP - 10, f"{2 ** power}×" if power >= 0 else f"1/{2 ** -power}",
                        "small", "middle")]
    for row, top in zip(rows, tops):
        parts += _draw(row, axis, top)
    parts.append(_text(16, height - 12, _conditions(results), "small"))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        f' viewBox="0 0 {WIDTH} {height}" role="img">',
        "<title>The time that scratchfs and other overlays take, as a multiple of native</title>",
        f"<style>{STYLE}\n</style>", *parts, "</svg>\n"])
