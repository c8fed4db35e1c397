"""What was measured, and whether it met its target."""

import statistics
from dataclasses import dataclass

_VERDICTS = {True: "met", False: "**missed**", None: ""}


@dataclass(frozen=True)
class Sample:
    label: str
    values: list[float]

    @property
    def median(self):
        return statistics.median(self.values)

    @property
    def quartiles(self):
        low, _, high = statistics.quantiles(self.values * 2, n=4, method="inclusive")
        return low, high

    def __str__(self):
        if len(self.values) == 1:
            return f"{self.label}: {number(self.median)}"
        spread = " to ".join(map(number, self.quartiles))
        return f"{self.label}: {number(self.median)} ({spread}, n={len(self.values)})"


@dataclass(frozen=True)
class Figure:
    measure: str
    samples: list[Sample]
    result: str
    target: str
    met: bool | None


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(figures):
    rows = [
        f"| {each.measure} | {'<br>'.join(map(str, each.samples))} | {each.result} | {each.target} "
        f"| {_VERDICTS[each.met]} |"
        for each in figures
    ]
    return "\n".join(
        ["| Measure | Median (quartiles) | Result | Target | |", "|---" * 5 + "|", *rows]
    )


def plot(figures, path):
    from matplotlib import pyplot

    chart, panels = pyplot.subplots(len(figures), figsize=(8, 1.6 * len(figures)), layout="tight")
    for panel, figure in zip(panels, figures, strict=True):
        samples = figure.samples[::-1]
        bars = panel.barh(
            [each.label for each in samples],
            [each.median for each in samples],
            xerr=[[abs(each.quartiles[end] - each.median) for each in samples] for end in (0, 1)],
            color=[
                "#2f6fde" if each.label.startswith("hgateway") else "#b4bcc8" for each in samples
            ],
        )
        panel.bar_label(bars, [number(each.median) for each in samples], padding=4)
        panel.set_title(figure.measure, loc="left", fontsize=11, fontweight="bold")
        panel.margins(x=0.12)
        panel.spines[["top", "right"]].set_visible(False)
    chart.savefig(path, dpi=110)
