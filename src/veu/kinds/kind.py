"""The definition of a kind: how its values are recognized, and how they are replaced."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np
import polars as pl

from veu.arrays import Hashes, Mask
from veu.crypto.digest import hash_bytes
from veu.crypto.key import Key
from veu.crypto.permutation import KeyedPermutation
from veu.text.columns import fullmatch_pattern, get_byte_lengths
from veu.text.dates import DateConvention
from veu.text.ragged import RaggedArray

type Locale = Literal["pt_BR", "en_US"]


class Category(StrEnum):
    PERSON_NAME = "person_name"
    STREET_ADDRESS = "street_address"
    EMAIL = "email"
    PHONE = "phone"
    NATIONAL_ID = "national_id"
    PAYMENT = "payment"
    NETWORK = "network"
    COMPANY_ID = "company_id"
    PERSON_ID = "person_id"
    SECRET = "secret"
    BIRTH_DATE = "birth_date"
    POSTAL_CODE = "postal_code"
    COORDINATE = "coordinate"
    FREE_TEXT = "free_text"
    BINARY = "binary"
    AGE = "age"
    SEX = "sex"
    LOCALITY = "locality"
    SENSITIVE = "sensitive"
    ORGANIZATION = "organization"
    OTHER = "other"

    @property
    def is_direct(self) -> bool:
        """Whether one value of this category is enough to identify a person."""
        return self in {
            "person_name",
            "street_address",
            "email",
            "phone",
            "national_id",
            "payment",
            "network",
        }


@dataclass(frozen=True)
class SurrogateConfig:
    """Everything that a surrogate depends on besides the original value, including the secret key."""

    key: Key
    locale: Locale = "en_US"
    ascii_only: bool = False
    dates: DateConvention = field(default_factory=DateConvention)
    unique: bool = False
    reverse: bool = False
    independent: bool = False
    """Whether each postal area, and each period of unique birth dates, has an independent permutation."""
    learned_generator: Callable[[pl.Series, SurrogateConfig, SurrogateGenerator], pl.Series] | None = None
    """Samples from a model.

    It also receives the built-in generator, for values that the model cannot cover.
    """

    def derive_permutation(self, label: str, *, independent: bool = False) -> KeyedPermutation:
        """Return the permutation for the derivation label `label`, inverted if `reverse`."""
        return KeyedPermutation(self.key.derive(f"shuffle/{label}"), self.reverse, independent)

    def hash_values(self, label: str, values: pl.Series | RaggedArray) -> Hashes:
        """Return the keyed hash of each of `values` under the derivation label `label`."""
        text = values.encode_utf8() if isinstance(values, RaggedArray) else RaggedArray.from_utf8(values)
        return hash_bytes(self.key.derive(f"digest/{label}"), text)


type SurrogateGenerator = Callable[[pl.Series, SurrogateConfig], pl.Series]
type SeriesPredicate = Callable[[pl.Series], Mask]


def allow_learned_generator(built_in: SurrogateGenerator) -> SurrogateGenerator:
    """Wrap the generator `built_in` so that a rule's learned model, if it has one, is used instead."""
    return lambda values, config: (
        config.learned_generator(values, config, built_in)
        if config.learned_generator
        else built_in(values, config)
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    """One type of value. An instance defined in any module under `veu.kinds` is discovered automatically."""

    name: str
    category: Category
    label: str
    """The display name."""
    examples: tuple[str, ...]
    """Fictional, well-formed values. The contract tests run on them."""
    headers: str = ""
    """Column name terms that identify the kind, separated by spaces, with `_` inside a phrase."""
    ambiguous_headers: str = ""
    """Ambiguous column name terms, which count only if the values agree."""
    loose_pattern: str | None = None
    """The pattern of values that agree with such a name, where `pattern` is missing or too permissive."""
    distinctive_pattern: str | None = None
    """A pattern of whole values that, like `search_pattern`, identifies the kind without a column name."""
    common_pattern: str | None = None
    """A pattern that other kinds share. It counts only if nearly every value matches."""
    context_categories: tuple[Category, ...] = ()
    """Categories in the same table that confirm a column with only `common_pattern` or an ambiguous name."""
    terms: str = ""
    """Whole values that identify the kind, in the syntax of `headers`, in lower case and without accents."""

    pattern: str | None = None
    """The format of a whole value, regardless of its check digits. None matches any text."""
    check: SeriesPredicate | None = None
    """Returns a mask of the well-formed values that are valid.

    An invalid value is still PII, and is replaced.
    """
    random_pass_rate: float = 1.0
    """The fraction of random well-formed values that pass the check."""
    partial_check: SeriesPredicate | None = None
    """A check that only some issuers apply. Passing it is evidence, and failing it is not."""
    zero_padding_lengths: tuple[int, ...] | None = None
    """The minimum length after a spreadsheet drops leading zeros, the full length, and any longer full lengths."""
    search_pattern: str | None = None
    """A pattern distinctive enough to search for inside free text."""

    replace: SurrogateGenerator | None = None
    """Generates surrogates for stripped, well-formed values, with null for any that proves malformed."""
    reversible: bool = False
    """Whether `replace` computes its own inverse when `SurrogateConfig.reverse` is set."""
    parts: tuple[Kind, ...] = ()
    """The component kinds, if this kind is a union of others."""
    visible_slice: slice | None = None
    """The letters and digits that conventionally stay visible when the rest are replaced by asterisks."""

    def is_well_formed(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` that match `pattern`, or that of any of `parts`."""
        if self.parts:
            return np.asarray(np.any([part.is_well_formed(values) for part in self.parts], axis=0))
        return fullmatch_pattern(values, self.pattern) if self.pattern else np.ones(len(values), bool)

    def is_valid(self, values: pl.Series) -> Mask:
        """Return a mask of the `values` that match `pattern` and pass `check`, if there is one."""
        if self.parts:
            return np.asarray(np.any([part.is_valid(values) for part in self.parts], axis=0))
        passed = self.is_well_formed(values).copy()
        if self.check and passed.any():
            passed[passed] = self.check(values.filter(passed))
        return passed

    def restore_leading_zeros(self, values: pl.Series) -> pl.Series:
        """Return `values` with leading zeros restored to each bare number that is valid with them."""
        if not self.zero_padding_lengths:
            return values
        (min_length, *full_lengths), lengths = self.zero_padding_lengths, get_byte_lengths(values)
        for length in full_lengths:
            rows = np.flatnonzero((lengths >= length - full_lengths[0] + min_length) & (lengths < length))
            if rows.size:
                padded = values[rows].str.zfill(length)
                restored = fullmatch_pattern(padded, r"\d+") & self.is_valid(padded)
                values = values.clone().scatter(rows[restored], padded.filter(restored))
        return values

    @property
    def is_personal(self) -> bool:
        """Whether veu generates surrogates for this kind."""
        return bool(self.replace or self.parts)
