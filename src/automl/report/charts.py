"""The geometry of the report's charts. The template draws them, and escapes their text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 360, 230
LEFT, RIGHT, TOP, BOTTOM = 50, 346, 10, 190


@dataclass
class Axis:
    low: float
    high: float
    start: float
    end: float

    @classmethod
    def spanning(cls, values: Sequence[float], start: float, end: float) -> Axis:
        low, high = min(values), max(values)
        margin = 0.03 * (high - low) or 0.05 * abs(low) or 1.0
        return cls(low - margin, high + margin, start, end)

    def __call__(self, value: float) -> float:
        return round(
            self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start), 1
        )

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """About five round values, each with its place."""
        rough = (self.high - self.low) / 5.5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        values = [
            n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]
        return [(self(value), _short(value)) for value in values]


@dataclass
class Chart:
    x: Axis
    y: Axis
    series: list[tuple[str, list[tuple[float, float]]]]
    """Each with its name, and its points as drawn."""


def chart(
    series: Sequence[tuple[str, Sequence[float], Sequence[float]]], square: bool = False
) -> Chart:
    """Named series of xs and ys. A `square` chart has the same range on both axes."""
    xs = [value for _, own, _ in series for value in own]
    ys = [value for _, _, own in series for value in own]
    x = Axis.spanning(xs + ys if square else xs, LEFT, RIGHT)
    y = Axis.spanning(xs + ys if square else ys, BOTTOM, TOP)
    return Chart(
        x,
        y,
        [
            (name, [*zip(map(x, own_xs), map(y, own_ys), strict=True)])
            for name, own_xs, own_ys in series
        ],
    )


def _short(value: float) -> str:
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.5g}{letter}"
    return f"{value:.5g}"
