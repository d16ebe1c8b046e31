"""Line charts, scatter plots and histograms as self-contained SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from veu.arrays import Floats, Integers

_COLOURS = ("#1d4ed8", "#d97706", "#047857", "#be185d")
_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 270, 58, 16, 28, 44
_HISTOGRAM_SIZE = 740, 380
_HISTOGRAM_PLOT_AREA = 70, 700, 70, 320  # Left, right, top and bottom, in pixels.


@dataclass(frozen=True)
class Series:
    """The points of one line, or of one scatter plot if `joined` is false."""

    name: str
    x: ArrayLike
    y: ArrayLike
    joined: bool = True


@dataclass(frozen=True)
class Axis:
    """The title of an axis, and whether its scale is logarithmic."""

    title: str
    log: bool = False


class _Scale:
    """A mapping from values to pixels, between round tick values that enclose `values`."""

    def __init__(self, axis: Axis, values: Sequence[ArrayLike], start: int, end: int) -> None:
        self._log, self._pixels = axis.log, (start, end)
        flat = self._linearize(np.concatenate([np.asarray(array, float) for array in values]))
        low, high = float(flat.min()), float(flat.max())
        min_step = (high - low or 1) / 5
        unit = 10 ** math.floor(math.log10(min_step))
        step = 1 if axis.log else next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= min_step)
        steps = np.arange(math.floor(low / step), max(math.ceil(high / step), math.floor(low / step) + 1) + 1)
        self.ticks = 10.0**steps if axis.log else steps * step

    def __call__(self, values: ArrayLike) -> list[float]:
        return list(
            np.interp(self._linearize(values), self._linearize(self.ticks[[0, -1]]), self._pixels).round(1)
        )

    def _linearize(self, values: ArrayLike) -> Floats:
        return np.asarray(np.log10(values) if self._log else values, float)


def draw_chart(series: Sequence[Series], x_axis: Axis, y_axis: Axis, *, width: int = 328) -> str:
    """Return an SVG chart of up to four `series`, `width` pixels wide."""
    right, bottom = width - _RIGHT, _HEIGHT - _BOTTOM
    x = _Scale(x_axis, [line.x for line in series], _LEFT, right)
    y = _Scale(y_axis, [line.y for line in series], bottom, _TOP)
    elements = []
    for tick, pixel in zip(y.ticks, y(y.ticks), strict=True):
        elements += [
            f'<path d="M{_LEFT} {pixel}H{right}" stroke="#e5e7eb"/>',
            _draw_text(_LEFT - 6, pixel + 4, f"{tick:.6g}", "end"),
        ]
    elements += [
        *(
            _draw_text(pixel, bottom + 16, f"{tick:.6g}")
            for tick, pixel in zip(x.ticks, x(x.ticks), strict=True)
        ),
        _draw_text((_LEFT + right) / 2, _HEIGHT - 8, x_axis.title),
        f'<g transform="translate(14 {(_TOP + bottom) / 2}) rotate(-90)">{_draw_text(0, 0, y_axis.title)}</g>',
    ]

    for index, (line, colour) in enumerate(zip(series, _COLOURS, strict=False)):
        points = [f"{a} {b}" for a, b in zip(x(line.x), y(line.y), strict=True)]
        path = "M" + "L".join(points) if line.joined else "".join(f"M{point}h0" for point in points)
        stroke = (
            f'stroke="{colour}" stroke-width="{2 if line.joined else 4}" stroke-linecap="round" fill="none"'
        )
        legend_x = _LEFT + 100 * index
        elements += [
            f'<path d="{path}M{legend_x} 12h10" {stroke}/>',
            _draw_text(legend_x + 16, 16, line.name, "start"),
        ]
    label = escape(f"{y_axis.title} against {x_axis.title}")
    attributes = (
        f'width="{width}" height="{_HEIGHT}" role="img" aria-label="{label}" font-size="12" fill="#374151"'
    )
    return _build_svg(elements, width, _HEIGHT, attributes)


def draw_histogram(
    groups: Sequence[tuple[str, str, Integers]],
    *,
    title: str,
    x_title: str,
    y_title: str,
    x_ticks: Sequence[str],
    markers: Mapping[str, float],
    format_count: Callable[[int], str],
) -> str:
    """Return an SVG histogram with a logarithmic count axis.

    `groups` holds the label, colour and bin counts of each group of bars. `x_ticks` are spaced evenly. `markers` maps
    the label of each dashed vertical line to its position, as a fraction of the x axis.
    """
    left, right, top, bottom = _HISTOGRAM_PLOT_AREA
    decades = max(1, math.ceil(math.log10(max(1, *(int(counts.max()) for _, _, counts in groups)))))

    def to_y(count: int) -> float:
        """The scale starts below 1, so that a count of 1 is visible."""
        return bottom - (math.log10(count) + 0.3) / (decades + 0.3) * (bottom - top)

    elements = [f'<text x="20" y="31" font-size="15" font-weight="bold">{escape(title)}</text>']
    for count in (10**power for power in range(decades + 1)):
        elements += [
            _draw_rectangle(left, to_y(count), right - left, 1, "#e3e3e3"),
            _draw_text(left - 8, to_y(count) + 4, format_count(count), "end"),
        ]
    tick_pixels = np.linspace(left, right, len(x_ticks))
    elements += [
        _draw_rectangle(left, bottom, right - left, 1, "#222"),
        *(_draw_text(x, bottom + 20, label) for x, label in zip(tick_pixels, x_ticks, strict=True)),
        _draw_text(left - 8, top - 14, y_title, "end"),
        _draw_text((left + right) / 2, bottom + 45, x_title),
    ]

    for index, (label, colour, counts) in enumerate(groups):
        bin_width = (right - left) / len(counts)
        bar_width = (bin_width - 2) / len(groups)
        for bin_index in np.flatnonzero(counts):
            x, y = left + bin_index * bin_width + 1 + index * bar_width, to_y(counts[bin_index])
            elements.append(_draw_rectangle(x, y, bar_width, bottom - y, colour))
        elements += [
            _draw_rectangle(490 + 110 * index, 20, 12, 12, colour),
            _draw_text(508 + 110 * index, 31, label, "start"),
        ]
    for label, fraction in markers.items():
        marker_x = left + fraction * (right - left)
        elements += [
            f'<path d="M{marker_x:.1f} {top - 22}V{bottom}" stroke="#222" stroke-dasharray="5 4"/>',
            _draw_text(marker_x + 8, top - 10, label, "start"),
        ]
    return _build_svg(elements, *_HISTOGRAM_SIZE, 'font-size="13" fill="#222"') + "\n"


def _build_svg(elements: Sequence[str], width: int, height: int, attributes: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        f"{attributes}>{_draw_rectangle(0, 0, width, height, '#fff')}{''.join(elements)}</svg>"
    )


def _draw_rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def _draw_text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'
