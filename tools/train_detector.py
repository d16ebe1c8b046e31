"""Train the detector that ships with veu.

    python tools/train_detector.py DATA/corpus

It trains on 90% of the corpus, and on synthetic examples from recipes.toml that fill the corpus's
gaps. The other 10% is held out for benchmarks/detector_values.py. It needs Faker and Mimesis.
"""

import argparse
import json
import random
import re
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from string import ascii_lowercase, digits
from typing import Any

import polars as pl
from faker import Faker

from veu.detect.classifiers.characters import normalize_values
from veu.detect.classifiers.detector import SHIPPED_DETECTOR_PATH
from veu.detect.classifiers.examples import read_values
from veu.detect.classifiers.ngrams import MAX_TEXT_LENGTH
from veu.detect.classifiers.training import fit_detector

LOCALES = {"pt": "pt_BR", "ko": "ko_KR", "en": "en_US"}
CLASS_OF_FILE = {"city": "locality", "neighborhood": "locality", "product_or_category": "product"}
OTHER_LOCALES = (
    *(
        "de_DE",
        "fr_FR",
        "es_ES",
        "es_MX",
        "it_IT",
        "nl_NL",
        "pl_PL",
        "sv_SE",
        "fi_FI",
        "da_DK",
        "cs_CZ",
        "tr_TR",
    ),
    *("pt_PT", "en_GB", "en_IE", "en_IN", "en_CA", "id_ID", "vi_VN", "ja_JP", "zh_CN", "ru_RU"),
)
# Revised Romanization of a Hangul syllable's three parts, in Unicode's order.
INITIALS = "g,kk,n,d,tt,r,m,b,pp,s,ss,,j,jj,ch,k,t,p,h"
VOWELS = "a,ae,ya,yae,eo,e,yeo,ye,o,wa,wae,oe,yo,u,wo,we,wi,yu,eu,ui,i"
FINALS = ",k,k,k,n,n,n,t,l,k,m,l,l,l,p,l,m,p,p,t,t,ng,t,t,k,t,p,t"
SYLLABLES = [a + b + c for a in INITIALS.split(",") for b in VOWELS.split(",") for c in FINALS.split(",")]
COMMON_ROMANIZATIONS = {
    "yeong": "young",
    "hyeon": "hyun",
    "jeong": "jung",
    "seong": "sung",
    "u": "woo",
    "su": "soo",
}

Pools = dict[str, list[str]]


def read_corpus(directory: Path) -> pl.DataFrame:
    """Return every value with its language, file, class, normalized form and split (`tenth`, from 0 to 9).

    The split is a hash of the normalized form, so values that the model cannot distinguish are in one split.
    """
    corpus = pl.concat(
        read_values(path)
        .to_frame("value")
        .with_columns(language=pl.lit(language), file=pl.lit(path.name[:-7]))
        for language, locale in LOCALES.items()
        for path in sorted((directory / locale).glob("*.txt.gz"))
    )
    folded = normalize_values(corpus["value"], MAX_TEXT_LENGTH)
    deciles = pl.Series([zlib.crc32(value.encode()) % 10 for value in folded])
    # Capitals and everyday words are too useful to hold out.
    listed = normalize_values(
        pl.Series([word for pool in read_word_pools().values() for word in pool]), MAX_TEXT_LENGTH
    )
    return corpus.with_columns(
        label=pl.col("file").replace(CLASS_OF_FILE),
        folded=folded,
        tenth=deciles,
        held_out=(deciles == 0) & ~folded.is_in(listed.implode()),
    )


def group_by_class(examples: pl.DataFrame) -> dict[str, pl.Series]:
    """Return the values of `examples` for each label."""
    return {label: examples.filter(label=label)["value"] for label in sorted(set(examples["label"]))}


def read_word_pools() -> Pools:
    """Return the hand-written word lists of words.toml."""
    return {name: re.split(r",\s+", words) for name, words in _read_shipped_toml("words.toml").items()}


def build_corpus_pools(corpus: pl.DataFrame) -> Pools:
    """Return a pool for each file of `corpus`, and pools of the words and parts of their values."""
    pools = {
        f"{language}_{file}": part["value"].to_list()
        for (language, file), part in corpus.group_by("language", "file", maintain_order=True)
    }
    for language in LOCALES:
        pools[f"{language}_phrase"] = list(_sample_phrases(pools[f"{language}_free_text"]))
    pools["pt_word"] = [
        word for word in _find_common_words(pools["pt_free_text"], r"\w{4,}") if word.islower()
    ]
    pools["ko_spoken_word"] = _find_common_words(pools["ko_free_text"], "[가-힣]{2,}")
    pools["pt_street_name"] = _find_matches(r"(?i)^(?:rua|avenida) (\D+)$", pools["pt_street_address"])
    pools["en_street_name"] = _find_matches(
        r"(?i)^\d+ (\D+) (?:st|rd|ave|dr|blvd)\b", pools["en_street_address"]
    )

    addresses = pools["ko_street_address"]
    pools["ko_locality"] = _find_matches(r"(?<!\S)([가-힣]+\d?[시군구읍면동리])(?= )", addresses)
    pools["ko_stem"] = [locality[:-1] for locality in pools["ko_locality"] if len(locality) > 2]
    pools["ko_road"] = _find_matches(r" ([가-힣]\S+[로길]) \d", addresses)
    pools["ko_address_tail"] = [
        " ".join(words[random.randint(1, len(words) - 2) :]) for words in map(str.split, addresses)
    ]
    pools["ko_region"] = [
        *_find_matches(r"^(\S+ \S+[시군구]) ", addresses) * 10,
        *_find_matches(r"^(\D+[구읍면동리]) ", addresses),
        *_find_matches(r"^\S+ (\D+[구읍면동]) ", addresses),
    ]
    pools["roman_place"] = [
        "".join(_romanize_syllables(stem)) for stem in pools["ko_stem"] if _is_hangul(stem)
    ]
    return pools


def build_name_pools(directory: Path) -> Pools:
    """Return given and family names, sampled by the square root of their frequency so that rare ones appear too."""
    pools: Pools = defaultdict(list)
    for language, locale in LOCALES.items():
        for path in sorted((directory / locale).glob("*_name*.csv.gz")):
            names = pl.read_csv(path, columns=["name", "count"]).drop_nulls()
            sampled = random.choices(names["name"].to_list(), names["count"].sqrt().to_list(), k=50_000)
            pools[f"{language}_{path.name.split('_')[0]}"] += sampled
    pools["ko_last_syllable"] = [name[-1] for name in pools["ko_given"]]
    for name in filter(_is_hangul, pools["ko_given"]):
        syllables = [
            random.choice([part, COMMON_ROMANIZATIONS.get(part, part)]) for part in _romanize_syllables(name)
        ]
        pools["roman_given"].append(random.choice(["", "-", " "]).join(syllables))
    return pools


def build_mimesis_pools() -> Pools:
    supported_locales, europe = ("pt", "ko", "en"), ("de", "fr", "es", "it", "nl", "pl", "sv")
    return {
        "ko_word": _read_mimesis_dataset(["ko"], "text", "words"),
        "en_word": _read_mimesis_dataset(["en"], "text", "words"),
        "en_prose": _read_mimesis_dataset(["en"], "text", "questions")
        + _read_mimesis_dataset(["en"], "text", "text") * 10,
        "ko_job": _read_mimesis_dataset(["ko"], "person", "occupation"),
        "en_job": _read_mimesis_dataset(["en"], "person", "occupation"),
        "food": _read_mimesis_dataset([*supported_locales, "pt-br"], "food"),
        "world_food": _read_mimesis_dataset(europe, "food"),
        "world_word": _read_mimesis_dataset(europe, "text", "words"),
        "colour": _read_mimesis_dataset(supported_locales, "text", "color"),
        "country": _read_mimesis_dataset(supported_locales, "address", "country", "name"),
        "state": _read_mimesis_dataset(["pt-br", "ko", "en", "en-ca", "en-au"], "address", "state", "name"),
        "en_state_code": _read_mimesis_dataset(["en"], "address", "state", "abbr"),
        "world_city": _read_mimesis_dataset([*europe, "es-mx", "pt", "en-gb", "ko"], "address", "city"),
        "company": _read_mimesis_dataset(["ko", "en"], "finance", "company", "name")
        + _read_mimesis_dataset(["pt-br", "ko", "en"], "finance", "banks")
        + _read_mimesis_dataset(["ko", "en"], "person", "university"),
    }


def build_faker_pools() -> Pools:
    supported_locales = LOCALES.values()
    technical = ("uuid4", "url", "domain_name", "md5", "file_path", "ipv4", "ipv6", "mac_address", "iban")
    return {
        **{
            f"{language}_job": _generate_fake_values([locale], ["job"], 2000)
            for language, locale in LOCALES.items()
        },
        **{
            f"{language}_faker_address": _generate_fake_values([locale], ["address"], 3000)
            for language, locale in LOCALES.items()
        },
        "company": _generate_fake_values(supported_locales, ["company"], 700),
        "colour": _generate_fake_values(supported_locales, ["color_name"], 100),
        "en_word": _generate_fake_values(["en_US"], ["word"], 2000),
        "filler_prose": _generate_fake_values(["en_US", "la"], ["sentence", "paragraph"], 700),
        "technical": _generate_fake_values(
            ["en_US"], [*technical, "password", "user_agent", "file_name", "image_url"], 500
        ),
        "world_name": _generate_fake_values(OTHER_LOCALES, ["name"], 700)
        + _generate_fake_values(["ja_JP", "zh_CN"], ["romanized_name"], 700),
        "world_given": _generate_fake_values(OTHER_LOCALES, ["first_name"], 300),
        "world_family": _generate_fake_values(OTHER_LOCALES, ["last_name"], 300),
        "world_address": _generate_fake_values(
            OTHER_LOCALES, ["street_address", "street_address", "address"], 150
        ),
        "world_company": _generate_fake_values(OTHER_LOCALES, ["company"], 200),
        "world_city": _generate_fake_values(["ja_JP", "zh_CN", "ru_RU", "en_IN", "id_ID"], ["city"], 200),
    }


def generate_examples(sources: Iterable[Pools]) -> pl.DataFrame:
    """Return labelled examples from every template of recipes.toml. Pools of the same name in `sources` are merged."""
    pools: Pools = defaultdict(list)
    for source in sources:
        for name, values in source.items():
            pools[name] += values
    rows = [
        (_fill_template(template, pools), label)
        for label, recipes in _read_shipped_toml("recipes.toml").items()
        for template, count in recipes.items()
        for _ in range(count)
    ]
    return pl.DataFrame(rows, schema=["value", "label"], orient="row")


def build_training_examples(directory: Path) -> dict[str, pl.Series]:
    """Return each class's corpus and synthetic examples, excluding any that match a held-out value."""
    random.seed(0)
    Faker.seed(0)
    corpus = read_corpus(directory)
    training, held_out = corpus.filter(~pl.col("held_out")), corpus.filter("held_out")
    synthetic = generate_examples(
        [
            read_word_pools(),
            build_corpus_pools(training),
            build_name_pools(directory),
            build_mimesis_pools(),
            build_faker_pools(),
        ]
    )
    is_held_out = normalize_values(synthetic["value"], MAX_TEXT_LENGTH).is_in(held_out["folded"].implode())
    return group_by_class(pl.concat([training.select("value", "label"), synthetic.filter(~is_held_out)]))


def _fill_template(template: str, pools: Pools) -> str:
    """Replace each `?` in `template` with a letter, `#` with a digit, and `{a|b}` with a literal or a pool's value."""

    def fill_slot(slot: re.Match[str]) -> str:
        choice = random.choice(slot[1].split("|"))
        return random.choice(pools[choice]).translate(braces) if choice in pools else choice

    braces = str.maketrans("{}", "()")
    # A question mark that ends a sentence is no placeholder, so letters are filled in before pools.
    text = re.sub(r"\?", lambda _: random.choice(ascii_lowercase), template)
    while "{" in text:
        text = re.sub(r"\{([^{}]*)\}", fill_slot, text)
    return re.sub("#", lambda _: random.choice(digits), text)


def _sample_phrases(sentences: list[str]) -> Iterator[str]:
    """Yield fragments of `sentences` as short as names and addresses, so that length does not identify prose."""
    for words in map(str.split, sentences):
        length = random.randint(2, 5)
        first = random.randint(0, max(len(words) - length, 0))
        phrase = " ".join(words[first : first + length])
        may_hold_a_name = phrase != phrase.lower()
        if not may_hold_a_name:
            yield phrase


def _find_common_words(sentences: list[str], pattern: str) -> list[str]:
    words = pl.Series("word", sentences).str.extract_all(pattern).explode().drop_nulls().value_counts()
    return sorted(word for word, count in words.iter_rows() if count >= 4)


def _find_matches(pattern: str, values: list[str]) -> list[str]:
    return sorted({match for value in values for match in re.findall(pattern, value)})


def _is_hangul(text: str) -> bool:
    return re.fullmatch("[가-힣]+", text) is not None


def _romanize_syllables(hangul: str) -> list[str]:
    return [SYLLABLES[ord(syllable) - ord("가")] for syllable in hangul]


def _read_mimesis_dataset(locales: Iterable[str], dataset: str, *keys: str) -> list[str]:
    values: list[str] = []
    for locale in locales:
        entry = json.loads(files("mimesis").joinpath(f"datasets/{locale}/{dataset}.json").read_bytes())
        for key in keys:
            entry = entry[key]
        values += [value for part in entry.values() for value in part] if isinstance(entry, dict) else entry
    return values


def _generate_fake_values(locales: Iterable[str], providers: list[str], count: int) -> list[str]:
    fakers = [Faker(locale, use_weighting=False) for locale in locales]
    return [faker.format(provider) for faker in fakers for provider in providers for _ in range(count)]


def _read_shipped_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(SHIPPED_DETECTOR_PATH.with_name(name).read_text(encoding="utf-8"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="directory with " + ", ".join(LOCALES.values()))
    parser.add_argument("--output", type=Path, default=SHIPPED_DETECTOR_PATH)
    arguments = parser.parse_args()

    examples = build_training_examples(arguments.corpus)
    for label, values in examples.items():
        print(f"{label}: {len(values):,} examples")
    fit_detector(examples).save(arguments.output, overwrite=True)


if __name__ == "__main__":
    main()
