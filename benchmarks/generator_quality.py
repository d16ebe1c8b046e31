"""Compare learned surrogates with word lists and a Markov chain, and measure the cost of training.

    python benchmarks/generator_quality.py CORPUS [SET ...] [--models DIRECTORY]

CORPUS has ko_KR/ and pt_BR/, each with person_name.txt.gz and street_address.txt.gz: distinct values, one per line,
shuffled. The last of them are test values, which training and its filter never see. Models in DIRECTORY are reused.
"""

import argparse
import gzip
import random
import resource
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from measure import VEU, measure_command
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import veu
from veu.actions.generate.addresses import split_region
from veu.actions.generate.modelfile import GeneratorModel
from veu.generator.rollouts import sample_sequences
from veu.generator.training import GeneratorTrainer, Settings

# The file, the kind, how many values to train on and to test with, and the Markov chain's order.
DATASETS = {
    "korean-names": ("ko_KR/person_name", "full_name", 12_000, 2_700, 1),
    "portuguese-names": ("pt_BR/person_name", "full_name", 15_000, 3_000, 4),
    "korean-addresses": ("ko_KR/street_address", "street_address", 20_000, 3_000, 3),
    "portuguese-addresses": ("pt_BR/street_address", "street_address", 20_000, 3_000, 4),
    "phones": (None, "phone", 1_500, 800, 3),
}
RAW_SAMPLE_COUNT = 20_000


def read_dataset(corpus: Path, file: str | None) -> pl.Series:
    if file is None:
        return pl.read_csv(Path(__file__).parents[1] / "examples/deliveries.csv")["phone"].unique(
            maintain_order=True
        )
    return pl.Series(gzip.decompress((corpus / f"{file}.txt.gz").read_bytes()).decode().splitlines())


def sample_markov_chain(values: pl.Series, order: int) -> pl.Series:
    """Sample from a character Markov chain of `order`, also conditioned on position if lengths hardly vary."""
    is_positional = values.str.len_chars().std() < 1
    followers, rng, samples = defaultdict(list), random.Random(0), []
    for value in values:
        padded = "\n" * order + value + "\n"
        for position in range(len(value) + 1):
            followers[position * is_positional, padded[position : position + order]].append(
                padded[position + order]
            )
    for _ in range(RAW_SAMPLE_COUNT):
        text = "\n" * order
        while (
            character := rng.choice(followers[(len(text) - order) * is_positional, text[-order:]])
        ) != "\n":
            text += character
        samples.append(text[order:])
    return pl.Series(samples)


def mask_values(values: pl.Series, **rule: str) -> pl.Series:
    plan = veu.Plan.from_dict(
        {"version": 1, "locale": "pt_BR", "tables": {"t": {"columns": {"value": rule}}}}
    )
    return veu.mask(pl.DataFrame({"value": values}), plan, veu.Key(bytes(32)))["value"]


def compute_auc(fake: pl.Series, real: pl.Series) -> float:
    """Return the five-fold AUC of a logistic regression on 1- to 5-grams that separates `fake` from `real`."""
    vectorizer = TfidfVectorizer(
        analyzer="char", ngram_range=(1, 5), lowercase=False, sublinear_tf=True, min_df=2
    )
    features = vectorizer.fit_transform(pl.concat(["^" + fake + "$", "^" + real + "$"]))
    is_real = np.arange(len(fake) + len(real)) >= len(fake)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    classifier = LogisticRegression(C=3, solver="liblinear")
    return roc_auc_score(
        is_real, cross_val_predict(classifier, features, is_real, cv=folds, method="decision_function")
    )


def compute_total_variation(first: pl.Series, second: pl.Series) -> float:
    """Return the total variation distance between the distributions of `first` and `second`."""
    frequencies = [dict(series.value_counts(normalize=True).iter_rows()) for series in (first, second)]
    return (
        sum(
            abs(frequencies[0].get(key, 0) - frequencies[1].get(key, 0))
            for key in frequencies[0] | frequencies[1]
        )
        / 2
    )


def compare_methods(name: str, corpus: Path, directory: Path) -> None:
    """Print each method's quality on the data set `name`, training its model in `directory` if needed."""
    file, kind, training_count, test_count, order = DATASETS[name]
    values, path = read_dataset(corpus, file), directory / f"{name}.model"
    training_values, test = values.head(training_count), values.tail(test_count)
    print(f"\n{name}: {len(training_values):,} values")
    if not path.exists():
        pl.DataFrame({"value": training_values}).write_csv(source := directory / f"{name}.csv")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cost = measure_command(VEU, "generator", "train", source, path, "--column", "value", "--kind", kind)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"Trained in {cost.seconds:.0f} s, {cpu:.0f} s of CPU, {cost.megabytes:.0f} MB")
    training = GeneratorTrainer(kind, training_values, Settings(), resumed=path)
    state, sample_filter, record = training.state, training.sample_filter, training.state.record
    print(
        f"{record.steps} steps, validation NLL {record.best_validation_nll:.3f}; "
        f"{record.pretrained}; {record.adversarial}"
    )

    def sample_values(generator, temperature: float) -> pl.Series:
        sequences = sample_sequences(
            generator, RAW_SAMPLE_COUNT, training.length, np.random.default_rng(0), temperature
        )
        return training.vocabulary.decode(sequences)

    rule = {"kind": kind, "model": str(path), "fingerprint": GeneratorModel.load(path).fingerprint}
    methods = {
        "Test values": (test, False),
        "`replace`": (mask_values(training_values.head(test_count), action="replace", kind=kind), False),
        "Markov chain": (sample_markov_chain(training_values, order), True),
        "Plain training": (sample_values(state.pretrained, record.pretrained.temperature), True),
        "SeqGAN": (sample_values(state.adversarial, record.adversarial.temperature), True),
        "`generate`": (mask_values(training_values.head(test_count), action="generate", **rule), False),
    }
    trigrams = TfidfVectorizer(analyzer="char", ngram_range=(2, 3), dtype=np.float32)
    training_trigrams = trigrams.fit_transform(training_values).T.tocsr()
    print(
        "| Method | AUC | Distinct | Well formed | Real | Lengths | Regions | Closeness |\n"
        + "|---" * 8
        + "|"
    )
    for method, (raw, is_filtered) in methods.items():
        evaluated = (sample_filter.filter_samples(raw) if is_filtered else raw).head(test_count)
        reference = training_values.tail(test_count) if raw is test else test
        nearest = (trigrams.transform(evaluated.head(1000)) @ training_trigrams).toarray().max(axis=1)
        regions = [split_region(series)[0].str.strip_chars() for series in (evaluated, reference)]
        cells = [
            f"{compute_auc(evaluated, reference):.3f}",
            f"{evaluated.n_unique() / len(evaluated):.1%}",
            f"{sample_filter.is_well_formed(raw).mean():.1%}",
            f"{sample_filter.is_real(raw).mean():.1%}",
            f"{compute_total_variation(evaluated.str.len_chars(), reference.str.len_chars()):.3f}",
            f"{compute_total_variation(*regions):.3f}" if name == "korean-addresses" else "",
            f"{nearest.mean():.3f}",
        ]
        print("|", " | ".join([method, *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(DATASETS))
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for dataset in arguments.sets or DATASETS:
            compare_methods(dataset, arguments.corpus, arguments.models or Path(temporary_directory))
