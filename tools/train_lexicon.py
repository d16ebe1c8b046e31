"""Fit the weights with which `scrub` recognizes names. Requires scikit-learn.

    python tools/train_lexicon.py CORPUS NLTK_DATA MECAB_SYS_DIC

A fifth of the corpus's names and prose is held out for benchmarks/scrub_recall.py.
"""

import argparse
import gzip
import re
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.recognizers.free_text.cues import build_cue_pattern
from veu.recognizers.free_text.lexicon import (
    BUCKET_COUNT,
    STEPS_PER_UNIT,
    WEIGHTS_PATH,
    WordRole,
    hash_ngrams,
    hash_words,
)
from veu.text.normalization import to_canonical_key

PARTS = ("training",) * 8 + ("development", "test")

# How many times likelier a word must be among names than in prose. About one word in a hundred is a name.
_CERTAIN_NAME_RATIO, _POSSIBLE_NAME_RATIO = 300, 2
_MIN_FREQUENCY = 3e-6  # Rarer names are left to the n-gram weights.
_KOREAN_STEM = rf"^{build_cue_pattern('ko_family')}[가-힣]{{2}}"


def read_part(path: Path, part: str) -> pl.Series:
    """Return the lines of the gzip file `path` that hash to the split `part`."""
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return pl.Series([line for line in lines if PARTS[zlib.crc32(line.encode()) % len(PARTS)] == part])


def train_lexicon(corpus: Path, nltk_data: Path, mecab: Path) -> None:
    """Fit the word roles and n-gram weights, and write them to `WEIGHTS_PATH`."""
    latin = _compute_latin_frequencies(corpus, nltk_data)
    names = latin.filter(pl.max_horizontal("given", "family") > _CERTAIN_NAME_RATIO * pl.col("lower"))["word"]
    ordinary = latin.filter(pl.max_horizontal("given", "family") < _POSSIBLE_NAME_RATIO * pl.col("lower"))[
        "word"
    ]
    korean_names, korean_ordinary, korean_roles = _build_korean_examples(corpus, mecab)
    weights = _fit_ngram_weights(pl.concat([names, korean_names]), pl.concat([ordinary, korean_ordinary]))

    table = pl.concat([_assign_latin_roles(latin), korean_roles])
    hashes, first_indices = np.unique(hash_words(table["word"]), return_index=True)
    roles = table["role"].to_numpy()[first_indices].astype(np.uint8)
    np.savez_compressed(WEIGHTS_PATH, fingerprints=hashes, roles=roles, grams=weights)


def _compute_latin_frequencies(corpus: Path, nltk_data: Path) -> pl.DataFrame:
    """Return each word's relative frequency in given names, family names and prose: the maximum over languages."""
    brazil, us = corpus / "pt_BR", corpus / "en_US"
    surnames = _extract_words(read_part(brazil / "person_name.txt.gz", "training").str.replace(r"^\S+", ""))
    english = [*nltk_data.glob("corpora/wordnet/data.*"), *nltk_data.glob("corpora/state_union/*.txt")]
    requests = read_part(us / "free_text.txt.gz", "training")
    prose = [
        _extract_words(read_part(brazil / "free_text.txt.gz", "training")),
        _extract_words(pl.Series([path.read_text("latin-1") for path in english])),
        _extract_words(requests.filter(requests.str.contains("[A-Z]"))),
    ]
    terms = [
        read_part(brazil / f"{name}.txt.gz", "training") for name in ("occupation", "product_or_category")
    ]
    prose[0] = pl.concat([prose[0], _extract_words(pl.concat(terms))])
    frequencies = [
        *(
            _compute_frequencies("given", *_read_name_counts(directory / "given_name.csv.gz"))
            for directory in (brazil, us)
        ),
        _compute_frequencies("family", *_read_name_counts(us / "family_name.csv.gz")),
        _compute_frequencies("family", surnames),
        *(
            _compute_frequencies("lower", words, words.str.contains(r"^\p{Ll}"), len(words))
            for words in prose
        ),
        *(
            _compute_frequencies("capital", words, words.str.contains(r"^\p{Lu}"), len(words))
            for words in prose
        ),
    ]
    return pl.concat(frequencies, how="diagonal").group_by("word").max().fill_null(0).sort("word")


def _assign_latin_roles(frequencies: pl.DataFrame) -> pl.DataFrame:
    """Return the `WordRole` of each word that `frequencies` has enough evidence for."""
    given, family, lower, capital = map(pl.col, ("given", "family", "lower", "capital"))
    name = pl.max_horizontal(given, family)
    is_given = (given > _MIN_FREQUENCY) & (given * 5 > family)
    role = (
        pl.when((capital > 3 * lower) & (capital > name) & (capital > _MIN_FREQUENCY))
        .then(WordRole.PROPER)
        .when((name > _CERTAIN_NAME_RATIO * lower) & (name > _MIN_FREQUENCY))
        .then(pl.when(is_given).then(WordRole.GIVEN).otherwise(WordRole.FAMILY))
        .when((name > _POSSIBLE_NAME_RATIO * lower) & (name > _MIN_FREQUENCY))
        .then(pl.when(is_given).then(WordRole.GIVEN_OR_WORD).otherwise(WordRole.FAMILY_OR_WORD))
        .when(lower > 0)
        .then(WordRole.ORDINARY)
    )
    return frequencies.select("word", role=role.cast(pl.Int64)).drop_nulls()


def _build_korean_examples(corpus: Path, mecab: Path) -> tuple[pl.Series, pl.Series, pl.DataFrame]:
    """Return three-syllable names, other words that start with a family name, and the word roles to store."""
    directory, dictionary = corpus / "ko_KR", mecab.read_bytes().decode(errors="ignore")
    nouns, locations, people = (
        pl.Series(re.findall(rf"\0{tag},[TF],([가-힣]+),", dictionary))
        for tag in (r"(?:NNG|MAG),[^,\0]*", "NNP,지명", "NNP,인명")
    )
    adults = read_part(directory / "person_name.txt.gz", "training")
    children = _read_name_counts(directory / "given_name.csv.gz")[0].head(4000)
    # Syllables combine freely, so new names are made from the parts of real ones.
    family, first, last = (
        adults.str.slice(position, 1).sample(30_000, with_replacement=True, seed=position)
        for position in range(3)
    )
    repeated_children = pl.concat([children] * 4)
    names = pl.concat(
        [adults, family + first + last, family.head(len(repeated_children)) + repeated_children]
    )
    names = names.filter(names.str.contains(_KOREAN_STEM + "$"))

    prose = _extract_words(read_part(directory / "free_text.txt.gz", "training"))
    prose = prose.filter(~prose.str.head(3).is_in(people.implode()))
    prefixes = prose.str.head(2).unique().sort()
    short = prefixes.filter(prefixes.is_in(nouns.implode()) & (prefixes.str.len_chars() == 2))
    inflected = [short + particle for particle in "은이을의도만가는를과와로에한된할함중"]
    others = pl.concat([prose, nouns, locations, *inflected]).str.extract(_KOREAN_STEM, 0).drop_nulls()

    given = pl.concat([children.head(1500), adults.str.slice(1).filter(adults.str.slice(1).is_duplicated())])
    given = given.filter(given.str.len_chars() == 2)
    common = others.filter(others.is_duplicated() & ~others.is_in(pl.concat([adults, people]).implode()))
    roles = pl.concat(
        pl.DataFrame({"word": words, "role": int(role)}, schema_overrides={"role": pl.Int64})
        for words, role in (
            (given.filter(~given.is_in(short.implode())), WordRole.GIVEN),
            (given, WordRole.GIVEN_OR_WORD),
            (pl.concat([common, short]), WordRole.ORDINARY),
        )
    )
    return names, others.filter(~others.is_in(people.implode())).unique().sort(), roles


def _fit_ngram_weights(names: pl.Series, others: pl.Series) -> NDArray[np.int8]:
    """Return the quantized logistic regression weights that separate `names` from `others`."""
    from scipy.sparse import csr_matrix
    from sklearn.linear_model import LogisticRegression

    words, buckets = hash_ngrams(pl.concat([names.alias(""), others.alias("")]))
    features = csr_matrix((np.ones(len(words)), (words, buckets)), (len(names) + len(others), BUCKET_COUNT))
    model = LogisticRegression(C=0.5, solver="liblinear", dual=True, fit_intercept=False, random_state=0)
    model.fit(features, np.arange(features.shape[0]) < len(names))
    return np.asarray(np.clip(np.round(model.coef_[0] * STEPS_PER_UNIT), -127, 127), np.int8)


def _extract_words(lines: pl.Series) -> pl.Series:
    return lines.str.extract_all(r"\p{L}+").explode(empty_as_null=False)


def _read_name_counts(path: Path) -> tuple[pl.Series, pl.Series]:
    table = pl.read_csv(path, columns=["name", "count"]).drop_nulls().sort("count", "name", descending=True)
    return table["name"], table["count"]


def _compute_frequencies(
    name: str, words: pl.Series, counts: pl.Series | None = None, total: int = 0
) -> pl.DataFrame:
    table = pl.DataFrame({"word": to_canonical_key(words), name: 1 if counts is None else counts})
    return table.group_by("word").agg(pl.col(name).sum() / (total or table[name].sum()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for argument in ("corpus", "nltk_data", "mecab"):
        parser.add_argument(argument, type=Path)
    train_lexicon(**vars(parser.parse_args()))
