"""Combine the evidence from one column's header and values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from veu.detect.categories import has_only_labels
from veu.detect.codes import ColumnMatches
from veu.detect.embedded_pii import score_samples
from veu.detect.evidence import (
    ACCEPT_THRESHOLD,
    MIN_PERSONAL_FRACTION,
    SCORE_AMBIGUOUS,
    SCORE_CHECKSUM,
    SCORE_CONTEXT,
    SCORE_EXACT_HEADER,
    SCORE_FORMAT_MATCH,
    SCORE_HEADER_CONFLICT,
    SCORE_PARTIAL_HEADER,
    Evidence,
    EvidenceScores,
)
from veu.detect.forms import compute_format_match_rate, find_contradiction
from veu.detect.headers import ParsedHeader
from veu.detect.sample import ColumnSample, ValueType, sample_evenly
from veu.detect.words import ValueScores
from veu.i18n import Message
from veu.kinds import Category, Kind, get_all_kinds
from veu.kinds.generic.name import FULL_NAME, GIVEN_NAME
from veu.kinds.generic.username import USERNAME
from veu.kinds.non_identifying import BINARY, FREE_TEXT, LOCALITY, ORGANIZATION, OTHER
from veu.recognizers.base import SCORE_CERTAIN
from veu.recognizers.word_lists import is_given_name, is_login
from veu.text.normalization import normalize_text


class ColumnAssessment:
    """The evidence about one column, which the context rules may extend or override."""

    def __init__(
        self,
        name: str,
        header: ParsedHeader,
        sample: ColumnSample,
        codes: ColumnMatches,
        value_scores: ValueScores,
    ) -> None:
        self.name, self.header, self.sample, self.codes, self.value_scores = (
            name,
            header,
            sample,
            codes,
            value_scores,
        )
        header.evidence = [evidence for evidence in header.evidence if not self._is_refuted(evidence)]
        self.scores = EvidenceScores()
        self.mixture: tuple[Kind, ...] = ()
        """The kinds of its values, if a key column identifies them row by row."""
        self.has_embedded_pii = False
        """Whether personal values are embedded in other text, so that no single kind's surrogate would cover them."""
        self._scored_kinds: set[Kind] = set()
        self.scores.add(
            evidence
            for from_header in header.evidence
            for evidence in self._verify_header_evidence(self._resolve_name_kind(from_header))
        )
        self.add_evidence(
            [
                *codes.iter_evidence(),
                *map(self._resolve_name_kind, self._iter_text_evidence()),
                *self._iter_vocabulary_evidence(),
            ]
        )
        if sample.value_type is ValueType.BLOB:
            self.scores.add([Evidence(BINARY, SCORE_CHECKSUM, Message("evidence.values_binary"))])
        self.scores.add(self._iter_map_key_evidence())

    @property
    def kind(self) -> Kind:
        """The best accepted kind so far, or `OTHER`."""
        return next(iter(self.scores.get_accepted_kinds()), OTHER)

    @property
    def is_locality_or_organization(self) -> bool:
        """Whether the values are localities or organizations, which may be named after people but are not PII."""
        by_kind = (self.value_scores.get_probabilities(kind) for kind in (ORGANIZATION, LOCALITY))
        return any(probabilities.size and probabilities.mean() >= 0.5 for probabilities in by_kind)

    def add_evidence(self, additions: list[Evidence]) -> None:
        """Add `additions`, and a penalty, once per kind, if the header contradicts the kind."""
        new = {evidence.kind for evidence in additions} - self._scored_kinds
        conflicts = [
            Evidence(kind, SCORE_HEADER_CONFLICT, Message("evidence.header_contradicts"))
            for kind in new
            if self.header.contradicts_kind(kind)
        ]
        self._scored_kinds |= new
        self.scores.add(additions + conflicts)

    def override_kind(self, kind: Kind, reason: Message, score: float = SCORE_EXACT_HEADER) -> None:
        """Replace all of the column's evidence by `score` for `kind`, because `reason` takes precedence."""
        self.scores = EvidenceScores([Evidence(kind, score, reason)])
        self.has_embedded_pii = kind is FREE_TEXT

    def _is_refuted(self, from_header: Evidence) -> bool:
        """Return whether the values show that `from_header` misreads the header, so that it counts for nothing."""
        kind, sample = from_header.kind, self.sample
        is_exact = from_header.score >= SCORE_EXACT_HEADER
        if kind is FULL_NAME and not is_exact and self.value_scores.are_firms:
            return True
        if sample.value_type is ValueType.EMPTY:
            # Zeros are a counter, unless they are the placeholder of the identifier that the header names.
            return sample.non_blank_count > 1 and (
                kind is FREE_TEXT or (kind.category.is_direct and not is_exact)
            )
        return from_header.score >= SCORE_AMBIGUOUS and has_only_labels(
            sample, kind, is_exact_header=is_exact
        )

    def _iter_text_evidence(self) -> Iterator[Evidence]:
        """Yield the text evidence, except for names in a closed set of values under a locality header.

        Towns are often named after people.
        """
        is_locality = (
            self.header.get_best_score(Category.LOCALITY) >= SCORE_EXACT_HEADER and self.sample.is_closed_set
        )
        return (
            evidence
            for evidence in self.value_scores.iter_evidence()
            if not (is_locality and evidence.kind is FULL_NAME)
        )

    def _resolve_name_kind(self, evidence: Evidence) -> Evidence:
        """Return name `evidence` reassigned to a single name kind: the header's, or else that of the values."""
        if evidence.kind is not FULL_NAME or not self.value_scores.values:
            return evidence
        observed = self.value_scores.name_kind
        for from_header in self.header.evidence:
            is_part = from_header.kind.category is Category.PERSON_NAME and from_header.kind is not FULL_NAME
            if is_part and (from_header.score >= SCORE_PARTIAL_HEADER or observed is not FULL_NAME):
                return replace(evidence, kind=from_header.kind)
        return Evidence(
            observed,
            evidence.score,
            evidence.reason and Message(evidence.reason.key, **evidence.reason.values | {"kind": observed}),
        )

    def _verify_header_evidence(self, from_header: Evidence) -> Iterator[Evidence]:
        """Yield `from_header`, and evidence of whether the values confirm it."""
        kind, sample, is_ambiguous = from_header.kind, self.sample, from_header.score < SCORE_PARTIAL_HEADER
        yield from_header
        if sample.value_type is ValueType.EMPTY:
            if kind is FULL_NAME and from_header.score == SCORE_AMBIGUOUS:
                yield Evidence(
                    kind, SCORE_CONTEXT, Message("evidence.no_values")
                )  # Later rows may be filled.
        elif kind.category in (Category.SENSITIVE, Category.SEX):
            return  # Often encoded, so any values are accepted.
        elif conflict := find_contradiction(sample, kind):
            yield Evidence(kind, -SCORE_EXACT_HEADER, conflict)
        elif (match_rate := compute_format_match_rate(sample, self.codes.items, kind)) is None:
            return
        elif match_rate >= 0.6 and not (is_ambiguous and kind.check and not kind.loose_pattern):
            yield Evidence(
                kind, SCORE_FORMAT_MATCH, Message("evidence.values_have_format") if is_ambiguous else None
            )
        elif match_rate < MIN_PERSONAL_FRACTION:
            # Malformed values are still replaced under a personal header, but refute any other header.
            yield Evidence(
                kind,
                -SCORE_FORMAT_MATCH if kind.is_personal else -SCORE_EXACT_HEADER,
                Message("evidence.values_malformed"),
            )

    def _iter_vocabulary_evidence(self) -> Iterator[Evidence]:
        """Yield evidence for each kind whose vocabulary covers most of the frequent values."""
        sample = self.sample
        if sample.value_type not in (ValueType.WORDS, ValueType.CODE) or len(sample.counts) > 150:
            return
        common = [
            (normalize_text(value).replace(" ", "_"), count) for value, count in sample.counts.most_common(30)
        ]
        for kind, terms in _load_kind_terms().items():
            match_counts = [count for value, count in common if value in terms]
            if sum(match_counts) >= 0.75 * sum(count for _, count in common):
                is_sufficient = len(match_counts) > 1 or len(common[0][0]) > 2
                yield Evidence(
                    kind,
                    SCORE_EXACT_HEADER if is_sufficient else SCORE_AMBIGUOUS,
                    Message("evidence.values_in_vocabulary", kind=kind),
                )

    def _iter_map_key_evidence(self) -> Iterator[Evidence]:
        """Yield evidence that map keys are people. Keys repeat, so they would otherwise count as categories."""
        if self.header.is_map_key and not self.kind.is_personal:
            logins, names = (
                self.sample.estimate_fraction(is_login),
                self.sample.estimate_fraction(is_given_name),
            )
            if logins + names >= 0.4:
                yield Evidence(
                    USERNAME if logins > names else GIVEN_NAME,
                    SCORE_EXACT_HEADER,
                    Message("evidence.keys_are_people"),
                )


def add_embedded_pii_evidence(columns: Sequence[ColumnAssessment]) -> None:
    """Add free-text evidence to the unclassified `columns` whose short texts often contain a name or identifier."""
    candidates = [
        column
        for column in columns
        if column.sample.value_type is ValueType.WORDS
        and column.kind is OTHER
        and not column.is_locality_or_organization
    ]
    samples = [sample_evenly(column.sample.values, 100) for column in candidates]
    for column, scores in zip(candidates, score_samples(samples, SCORE_CERTAIN), strict=True):
        if (count := int((scores > 0).sum())) >= max(2, 1.5 * MIN_PERSONAL_FRACTION * len(scores)):
            reason = Message("evidence.mention_count", count=count, total=len(scores))
            column.scores.add(
                [Evidence(FREE_TEXT, ACCEPT_THRESHOLD - min(0, column.scores.by_kind[FREE_TEXT]), reason)]
            )


@cache
def _load_kind_terms() -> dict[Kind, frozenset[str]]:
    return {kind: frozenset(kind.terms.split()) for kind in get_all_kinds().values() if kind.terms}
