"""Set the options of `keep` that replace a cell that is nothing but an identifier or a full name.

The cell alone cannot tell: a code passes a check digit by chance, and a brand has its founder's name. The sample can.
"""

import msgspec
import numpy as np

from veu.actions.keep import Keep
from veu.arrays import Mask
from veu.kinds import Category
from veu.plan import Plan
from veu.planning.profiling import TableProfile
from veu.recognizers import Cells, Recognizer, Scope
from veu.recognizers.decoding import decode_text
from veu.recognizers.engine import find_matches
from veu.recognizers.kept_cells import (
    BARE_NUMBER_PATTERN,
    LEGAL_FORM_PATTERN,
    BareIdentifierRecognizer,
    BareNameRecognizer,
)
from veu.text.typed import as_text, is_text

_MIN_PARTIAL_SAMPLE_ROWS = 1000
"""A shorter sample is the whole column, and needs an option only if it has such a cell."""
_MAX_NUMBER_FRACTION, _MAX_NAME_FRACTION, _MIN_COMPANY_FRACTION = 0.2, 0.02, 0.6
_MIN_ROWS_PER_LABEL, _MAX_NAME_REPEAT_COUNT = 10, 2
_COMPANY = rf" {LEGAL_FORM_PATTERN}|\([주유]\)|㈜|주식회사|유한회사"


def set_bare_value_options(plan: Plan, profiles: list[TableProfile]) -> None:
    """Set `bare_ids` and `bare_names` on the kept text columns of `plan` in which such a cell would be an outlier."""
    for profile in profiles:
        rules = plan.tables[profile.table.name].columns
        for name, sample in profile.columns.items():
            rule = rules.get(name)
            if not isinstance(rule, Keep) or not is_text(sample.dtype):
                continue
            category, values = rule.kinds[0].category, as_text(sample).drop_nulls()
            cells = Cells(decode_text(values.filter(values != "")).values, category)
            if category in (Category.OTHER, Category.ORGANIZATION) and len(cells):
                is_partial = len(sample) >= _MIN_PARTIAL_SAMPLE_ROWS
                rules[name] = msgspec.structs.replace(
                    rule,
                    bare_ids=category == Category.OTHER and _are_identifiers_outliers(cells, is_partial),
                    bare_names=_are_names_outliers(cells, is_partial),
                )


def _are_identifiers_outliers(cells: Cells, is_partial: bool) -> bool:
    """Return whether long numbers are rare among `cells` and mostly valid, or absent from a sample of labels."""
    if not (number_count := cells.contains_pattern(BARE_NUMBER_PATTERN).sum()):
        return is_partial and _are_labels(cells)
    return bool(
        number_count <= _MAX_NUMBER_FRACTION * len(cells)
        and 2 * _find_matching_cells(cells, BareIdentifierRecognizer()).sum() >= number_count
    )


def _are_names_outliers(cells: Cells, is_partial: bool) -> bool:
    """Return whether `cells` are companies with a legal form, or labels among which a full name is rare."""
    are_companies = cells.contains_pattern(_COMPANY).mean() >= _MIN_COMPANY_FRACTION
    if not (are_companies or _are_labels(cells)):
        return False
    names = cells.values.filter(_find_matching_cells(cells, BareNameRecognizer()))
    if names.is_empty():
        return is_partial
    is_rare = names.unique_counts().to_numpy().max() <= _MAX_NAME_REPEAT_COUNT
    return bool(are_companies or (is_rare and len(names) <= max(1, _MAX_NAME_FRACTION * len(cells))))


def _are_labels(cells: Cells) -> bool:
    """Return whether `cells` are words that repeat many times."""
    return bool(
        _MIN_ROWS_PER_LABEL * cells.values.n_unique() <= len(cells)
        and cells.contains_pattern("[A-Za-z]{2}|[가-힣]").mean() > 1 - _MAX_NUMBER_FRACTION
    )


def _find_matching_cells(cells: Cells, recognizer: Recognizer) -> Mask:
    """Return a mask of the `cells` in which `recognizer` has a match."""
    has_match = np.zeros(len(cells), bool)
    for match in find_matches(cells, Scope.KEPT, recognizers=[recognizer]):
        has_match[match.spans.rows] = True
    return has_match
