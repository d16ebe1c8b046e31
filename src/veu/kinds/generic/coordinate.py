"""Latitudes, longitudes and projected metres, alone or in pairs, rounded to about ten kilometres."""

import numpy as np
import polars as pl

from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.columns import apply_where
from veu.text.ragged import RaggedArray
from veu.text.spans import find_spans

_NUMBER = r"\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?"
_COMPONENT = rf"[-+]?{_NUMBER}°? ?[NSEWO]?"


def _round_numbers(numbers: pl.Series) -> pl.Series:
    """Round degrees to one decimal and metres to about ten kilometres, preserving the decimal separator."""
    values = numbers.str.replace(",", ".", literal=True).cast(pl.Float64).to_numpy().clip(max=1e18)
    degrees = pl.Series(values.round(1)).cast(pl.String)
    # Past 360 they are metres, or degrees times a million or more.
    magnitude = np.floor(np.log10(values + 1))
    step = 10 ** np.maximum(np.clip(magnitude - 1, 4, 6), magnitude - 3)
    metres = pl.Series((values / step).round() * step).cast(pl.Int64).cast(pl.String)
    text = RaggedArray.from_utf8(numbers)
    has_point, has_comma = (text.count_per_row(text.items == separator) > 0 for separator in b".,")
    rounded = degrees.zip_with(pl.Series(has_point | has_comma), numbers).zip_with(
        pl.Series(values <= 360), metres
    )
    return apply_where(has_comma, rounded, lambda subset: subset.str.replace(".", ",", literal=True))


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    numbers = find_spans(values, _NUMBER)
    return numbers.replace(_round_numbers(numbers.text))


COORDINATE = Kind(
    name="coordinate",
    category=Category.COORDINATE,
    label="coordinate",
    examples=("-23.550520", "-46,633308", "37.5665, 126.9780", "POINT(-46.6333 -23.5505)", "953712.4"),
    headers="""
        latitude longitude lat lon lng latlng latlon lat_long coordinates coordinate coords coordenadas
        coordenada geolocation geolocalizacao 위도 경도 좌표 위경도 geohash plus_code mgrs
    """,
    ambiguous_headers="long coord geo gps geom geometry location localizacao easting northing utm 위치",
    loose_pattern=r"(?i:point ?)?[(\[]?[-+]?(?:\d{1,3}[.,]\d{2,}|\d{6,}|\d{1,3}°|\d{1,3}(?:\.\d{3}){2,}).*",
    distinctive_pattern=r"(?i:point ?)\(.*\d\)|[(\[]?-?[1-9]\d{0,2}\.\d{4,}(?:[,;] ?| )-?\d{1,3}\.\d{4,}[)\]]?",
    pattern=rf"(?i:point ?)?[(\[]?{_COMPONENT}(?:[,; ] ?{_COMPONENT})?[)\]]?",
    replace=_replace_values,
)
