"""Draws series against two axes, with leather."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal
from xml.etree.ElementTree import Element, tostring

import leather  # type: ignore[import-untyped]
from markupsafe import Markup

_WIDTH, _HEIGHT = 300, 140
_LARGEST = 1e15
_LONG_FRACTION = re.compile(r"(\.\d)\d+(?![\dE])")
_THEMED = ("font-family", "font-size", "stroke-width")


@dataclass
class Trace:
    """One series. The style sheet gives each `style` its own dashes or marks, as well as a colour."""

    name: str
    style: Literal["data", "dots", "reference", "limit", "wrong"]
    points: Sequence[tuple[float, float]]


@dataclass
class Chart:
    title: str
    caption: str
    """What the chart shows, in words, for those who cannot see it too."""
    x_name: str
    y_name: str
    traces: list[Trace]
    from_zero: bool = True

    @property
    def legend(self) -> list[Trace]:
        drawn = [trace for trace in self.traces if trace.points]
        return drawn if len(drawn) > 1 else []

    def svg(self) -> Markup:
        layers = [(trace.style, [(_clamp(x), _clamp(y)) for x, y in trace.points]) for trace in self.traces]
        xs, ys = zip(*(point for _, points in layers for point in points), strict=True)
        x_scale, y_scale = scale(xs), scale([*ys, 0] if self.from_zero else ys)
        x_axis, y_axis = leather.Axis(tick_formatter=tick_label), leather.Axis(tick_formatter=tick_label)
        root = Element("svg", viewBox=f"-52 -10 {_WIDTH + 72} {_HEIGHT + 32}", role="img")
        root.set("aria-label", f"{self.title}. {self.caption}")
        root.append(x_axis.to_svg(_WIDTH, _HEIGHT, x_scale, "bottom"))
        root.append(y_axis.to_svg(_WIDTH, _HEIGHT, y_scale, "left"))
        for style, points in layers:
            if points:
                dots = style in ("dots", "wrong")
                shape = leather.Dots("currentColor", 1.5) if dots else leather.Line("currentColor")
                group = shape.to_svg(_WIDTH, _HEIGHT, x_scale, y_scale, leather.Series(points), iter(()))
                group.set("class", style)
                if style == "wrong":
                    for dot in group:
                        dot.set("r", "4")
                root.append(group)
        for element in root.iterfind(".//*"):
            element.attrib = {
                name: _LONG_FRACTION.sub(r"\1", value)
                for name, value in element.items()
                if name not in _THEMED
            }
        return Markup(tostring(root, encoding="unicode"))


def scale(values: Iterable[float]) -> leather.Linear:
    """A scale with round ends that holds `values`, even if they are all the same."""
    clamped = [_clamp(value) for value in values]
    low, high = min(clamped), max(clamped)
    least_range = max(abs(low), abs(high)) * 1e-6 or 1
    # Without the rounding, 0.1 is a little more than a tenth and costs the axis a further tick.
    return leather.Linear(Decimal(f"{low:.9g}"), Decimal(f"{max(high, low + max(least_range, 1e-12)):.9g}"))


def tick_label(value: Decimal, index: int, count: int) -> str:
    """A crowded axis has a label on every other tick."""
    if count > 7 and index % 2:
        return ""
    number = float(value) + 0.0
    label = f"{number:,.7g}" if number == 0 or 1e-4 <= abs(number) < 1e6 else f"{number:.3g}"
    return label.replace("-", "\N{MINUS SIGN}")


def _clamp(value: float) -> float:
    return max(-_LARGEST, min(float(value), _LARGEST))
