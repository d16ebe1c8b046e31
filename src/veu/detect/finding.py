"""The result of classifying one column."""

from dataclasses import dataclass, field

from veu.detect.header_analysis import HeaderAnalysis, analyze_header
from veu.i18n import Message
from veu.kinds import Category, Kind
from veu.text.dates import DateConvention


@dataclass(frozen=True)
class Finding:
    """A column's kinds, with the confidence and the reason."""

    name: str
    kinds: tuple[Kind, ...]
    """Most frequent first. There are several if the column mixes kinds, such as CPF and CNPJ."""
    confidence: float
    reason: Message
    """A short explanation that quotes no value."""
    doubtful: bool = False
    """Low confidence: the classification favours masking, and should be reviewed."""
    holds_personal_data: bool = False
    """For free text and binary data: some sampled cell holds a name or an identifier.

    For a kept column: a few outliers may, in a format that redaction can miss.
    """
    dates: DateConvention = field(default_factory=DateConvention)
    group: str = ""
    """Given and family names with the same group are parts of one person's name."""

    is_derived: bool = False
    """For a column of no personal kind: its values are computed from a personal column, as initials are."""
    has_labels: bool = False
    """For a column of names: some sampled cell is a label, such as `Total`."""
    has_embedded_codes: bool = False
    """For a kept column: its cells hold words and a code that singles out a row or a person."""

    numeric: bool = False
    """Whether the values are numbers or dates, so that a word above them is a header."""

    @property
    def header(self) -> HeaderAnalysis:
        """The structural role of the column's name, such as whether it is a key."""
        return analyze_header(self.name)

    @property
    def evidence(self) -> str:
        return str(self.reason)

    @property
    def category(self) -> Category:
        return self.kinds[0].category
