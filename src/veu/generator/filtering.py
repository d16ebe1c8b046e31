"""Filter samples for a pool: they must be well formed and must match no real value."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from veu.actions.generate.addresses import split_region
from veu.actions.generate.features import hash_values
from veu.actions.generate.modelfile import LearnableKind
from veu.actions.generate.names import to_name_part
from veu.actions.generate.phones import to_national_number
from veu.actions.generate.pool import FEATURE_CLASSES, UNKEYED_CONFIG
from veu.arrays import Hashes, Indices, Integers, Mask
from veu.kinds import Category, get_kind
from veu.kinds.generic.name import SUFFIXES, TITLES
from veu.kinds.generic.phone import PHONE
from veu.kinds.generic.street_address import STREET_WORDS
from veu.kinds.latin_words import PARTICLES
from veu.kinds.surrogates import is_blank, strip_float_suffix
from veu.text.columns import apply_where, contains_hangul, contains_pattern, fullmatch_pattern, to_bool_array
from veu.text.normalization import normalize_nfc, strip_accents, to_canonical_key

_MAX_VALUE_LENGTH = 160
_MIN_VALUES_PER_FORM = 5

_WORD = r"\p{Latin}+(?:['’-]\p{Latin}+)*\.?"
_DANGLING_PARTICLE = r"(?i) (?:d[aeo]s?|von)$|\b(?:d[aeo]s?) d[aeo]s?\b"
_CONSONANTS_ONLY = r"(?i)(?:^| )[b-df-hj-np-tv-xzç]{4,}(?: |$)"
_NAME_STOP_WORD = rf"(?i)\b(?:{'|'.join([*PARTICLES, *TITLES, *SUFFIXES])}|\pL)\b"
_ENDS_IN_SUFFIX = rf"(?i),( ?(?:{'|'.join(SUFFIXES)})\.?)$"

# Separators between the values of a cell, or between a value and a remark. "RN" means "newborn of".
_NAME_SEPARATOR = r"(?i)[^\pL\s.'’-]|\s-\s|\b(?:e|and|ou|or|rn)\b|(?:님|씨)\b"
_ADDRESS_SEPARATOR, _PHONE_SEPARATOR = r"[;|\n()]|\s/\s", r"[;|\n/,]|\(?\pL"

_ADDRESS_CHARACTER = r"[\pL\d .,'’/#&:ºª°·~-]"
_KOREAN_NUMBER = r"[로길동리가] ?(?:지하|산)? ?[1-9][0-9]*(?:-[0-9]+)?(?:[^0-9가-힣-]|번지|$)"
_UNIT = (
    r"\([^)]*\)|\b(?:[a-z]?[0-9]+|[a-z가나다라])(?:-[0-9]+)? ?(?:동|호실?|층)|[0-9]+(?:호실?|층)|지하"
    r"|\b[0-9]+ ?(?:[oaº°]|st|nd|rd|th)? ?(?:andar|floor|fl)\b|\b(?:fundos|frente|terreo)\b"
    r"|(?:\b(?:apartamento|apartment|apto?|ap|bloco|bl|casa|cs|sala|sl|loja|lj|torre|andar|conj|cj|unidade|suite|ste"
    r"|unit|flat|floor|room|rm|bldg)|#)[\s.:#]*(?:n[oº°.]* ?)?(?:[a-z]?-?[0-9][0-9a-z-]*|[a-z]\b)"
)
# An address up to its house number: Korean; number first; number after the street name.
_BUILDING = rf"^.*?{_KOREAN_NUMBER}|^[0-9]+[a-z]?\W+\w+[^,0-9]*|^[a-z]+\W+\w+.*?\b[0-9]+"
_ADDRESS_STOP_WORD = rf"\b(?:{'|'.join(STREET_WORDS)}|n[oº]?|numero)\b|번지"


def _collapse_whitespace(values: pl.Series) -> pl.Series:
    return values.str.replace_all(r"\s+", " ").str.strip_chars()


def _normalize_names(values: pl.Series) -> pl.Series:
    """Reorder "Family, Given" names, and remove the space from Korean names."""
    values = values.str.replace(_ENDS_IN_SUFFIX, "$1").str.replace(r"^([^,]+), ?([^,]+)$", "$2 $1")
    return apply_where(
        fullmatch_pattern(values, "[가-힣]{1,2} [가-힣]{2}|[가-힣] [가-힣]"), values, to_canonical_key
    )


def _split_cells(separator: str, values: pl.Series) -> pl.Series:
    """Split each of `values` into a list at the pattern `separator`."""
    return values.str.replace_all(separator, "\n").str.split("\n")


def _split_names(values: pl.Series) -> pl.Series:
    """Split each of `values` into a list of names. A Korean name is one word, so a space separates two."""
    separated = values.str.replace_all(_NAME_SEPARATOR, "\n")
    return separated.str.replace_all("[가-힣]{3,}", "\n$0\n").str.split("\n")


def _is_well_formed_name(values: pl.Series) -> Mask:
    is_latin = fullmatch_pattern(values, rf"{_WORD}(?: {_WORD}){{0,9}}") & ~contains_pattern(
        values, f"{_DANGLING_PARTICLE}|{_CONSONANTS_ONLY}"
    )
    return np.asarray(fullmatch_pattern(values, "[가-힣]{2,4}") | is_latin)


def _is_well_formed_address(values: pl.Series) -> Mask:
    is_normalized = fullmatch_pattern(
        values, rf"[\pL\d]{_ADDRESS_CHARACTER}*(?:\({_ADDRESS_CHARACTER}+\){_ADDRESS_CHARACTER}*)*"
    )
    is_normalized &= ~contains_pattern(values, rf"  |, ?,|--|길길|[-,/#&: ]$|{_DANGLING_PARTICLE}")
    return np.asarray(
        is_normalized
        & np.where(
            contains_hangul(values),
            contains_pattern(values, _KOREAN_NUMBER),
            contains_pattern(values, r"\pL{3}"),
        )
    )


def _compute_address_keys(values: pl.Series) -> list[pl.Series]:
    """Return three match keys per address: without the region, also without the unit, and the building alone.

    The region is omitted because it has many representations, and a street and number often imply it.
    """
    local = strip_accents(split_region(values)[1]).str.to_lowercase()
    without_unit = local.str.replace_all(_UNIT, " ").str.strip_chars(" ,-")
    building = without_unit.str.extract(_BUILDING, 0).str.replace_all(_ADDRESS_STOP_WORD, "")
    return [local, without_unit, building]


@dataclass(frozen=True)
class _CategoryRules:
    """The normalization, validation and matching functions of one category."""

    normalize: Callable[[pl.Series], pl.Series]
    is_well_formed: Callable[[pl.Series], Mask]
    compute_keys: Callable[[pl.Series], list[pl.Series]]
    """Returns match keys. Two values match if they have any canonical key in common."""
    split_cells: Callable[[pl.Series], pl.Series]
    """Returns, for each cell, a list of segments that may be separate values."""


_RULES_BY_CATEGORY = {
    Category.PERSON_NAME: _CategoryRules(
        _normalize_names,
        _is_well_formed_name,
        lambda values: [strip_accents(values).str.replace_all(_NAME_STOP_WORD, "")],
        _split_names,
    ),
    Category.STREET_ADDRESS: _CategoryRules(
        lambda values: values,
        _is_well_formed_address,
        _compute_address_keys,
        partial(_split_cells, _ADDRESS_SEPARATOR),
    ),
    Category.PHONE: _CategoryRules(
        strip_float_suffix,
        PHONE.is_well_formed,
        lambda values: [to_national_number(values)],
        partial(_split_cells, _PHONE_SEPARATOR),
    ),
}


class SampleFilter:
    """Filters samples against every real value of a column, including those not used for training."""

    def __init__(self, kind: LearnableKind, real: pl.Series) -> None:
        self.kind, self.category = kind, get_kind(kind).category
        self._rules = _RULES_BY_CATEGORY[self.category]
        cells = normalize_nfc(real.drop_nulls().unique())
        stripped = _collapse_whitespace(cells)
        stripped = stripped.filter(~is_blank(stripped))
        values = self._rules.normalize(stripped)
        self.forbidden = pl.concat([to_canonical_key(stripped), *self._compute_match_keys(values)]).unique()
        self._real_keys = pl.concat(
            [self.forbidden, *self._compute_match_keys(self._extract_embedded_values(cells)[0])]
        ).unique()

        # Sort, so that the result does not depend on row order.
        values = values.filter(self.is_well_formed(values)).sort()
        values = values.filter(to_canonical_key(values).is_first_distinct())
        forms = self._compute_form_ids(values)
        form_ids, counts = np.unique(forms, return_counts=True)
        self._common_forms = form_ids[(counts >= _MIN_VALUES_PER_FORM) & (form_ids != 0)]
        self.examples = values.filter(np.isin(forms, self._common_forms))
        """The distinct, well-formed values, excluding those whose district or form is rare."""

    def is_well_formed(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` that are valid for the category and within `_MAX_VALUE_LENGTH`."""
        return np.asarray(
            self._rules.is_well_formed(values) & to_bool_array(values.str.len_chars() <= _MAX_VALUE_LENGTH)
        )

    def is_real(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` that have a match key in common with a real value."""
        keys = self._compute_match_keys(values)
        is_known = to_bool_array(pl.concat(keys).is_in(self._real_keys.implode()))
        return np.asarray(is_known.reshape(len(keys), len(values)).any(axis=0))

    def count_real_parts(self, cells: pl.Series) -> Integers:
        """Count the real values in each of `cells`: one for the whole cell, and one for each embedded value."""
        values, rows = self._extract_embedded_values(cells)
        return np.asarray(
            self.is_real(_collapse_whitespace(cells)) + np.bincount(rows, self.is_real(values), len(cells))
        )

    def filter_samples(self, samples: pl.Series) -> pl.Series:
        """Return the `samples` that are well formed, have a common form and match no real value."""
        samples = samples.filter(self.is_well_formed(samples))
        return samples.filter(
            np.isin(self._compute_form_ids(samples), self._common_forms) & ~self.is_real(samples)
        )

    def _extract_embedded_values(self, cells: pl.Series) -> tuple[pl.Series, Indices]:
        """Return the well-formed values of `cells` that hold several values or a remark, and their row indices."""
        segments = self._rules.split_cells(cells).alias("segment").to_frame().with_row_index("row")
        segments = segments.filter(pl.col("segment").list.len() > 1).explode("segment", empty_as_null=False)
        values = self._rules.normalize(_collapse_whitespace(segments["segment"]).str.strip_chars(" ,-"))
        is_value = self.is_well_formed(values)
        return values.filter(is_value), segments["row"].to_numpy()[is_value]

    def _compute_match_keys(self, values: pl.Series) -> list[pl.Series]:
        """Return the canonical match keys of `values`. The whole value's key replaces an empty one."""
        whole = to_canonical_key(values)
        parts = map(to_canonical_key, self._rules.compute_keys(values))
        return [whole, *(part.zip_with(part != "", whole) for part in parts)]

    def _compute_form_ids(self, values: pl.Series) -> Hashes:
        """Return an ID for the form (such as the district or word count) of each of `values`, or 0 for none."""
        form_ids, is_korean = np.zeros(len(values), np.uint64), contains_hangul(values)
        for form, script_mask in zip(FEATURE_CLASSES[self.category], (is_korean, ~is_korean), strict=True):
            if script_mask.any():
                form_ids[script_mask] = form(
                    to_name_part(self.kind, values.filter(script_mask)), UNKEYED_CONFIG
                ).bucket_keys[-1]
        if self.category == Category.PHONE:  # The punctuation must be common too.
            form_ids += hash_values(values.str.replace_all("[0-9]", "0")) * (form_ids != 0)
        return form_ids
