"""Repeat the experiment of Labres, Grégio and Silva on a Portuguese corpus.

    python benchmarks/digram_paper.py DATA/corpus/pt_BR --pictures docs/images

It fits 96 models and prints Markdown. Each finished fit is kept in the cache, so a stopped run resumes.
"""

import argparse
import hashlib
import json
import sys
import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold, train_test_split

from veu.detect.classifiers.arrays import IndexArray
from veu.detect.classifiers.digrams import DigramVectorizer
from veu.detect.classifiers.estimators import fit_forest, fit_network
from veu.detect.classifiers.examples import flatten_examples, read_values
from veu.files import write_atomically

CLASSES = ("person_name", "street_address", "free_text")
FEATURE_COUNTS = (5, 10, 20, 40, 85, 169, 338, 676)
ALGORITHMS = {"forest": fit_forest, "network": fit_network}
FOLDS = tuple(f"fold{number}" for number in range(1, 6))
PAPER_RESULTS = {  # Tables 3, 4 and 5: cross-validation accuracy, its deviation and test accuracy, in per cent.
    "forest": {
        5: (65.59, 0.303, 65.85),
        10: (80.15, 0.310, 80.89),
        20: (87.28, 0.213, 87.83),
        40: (91.46, 0.0569, 92.08),
        85: (94.67, 0.138, 95.18),
        169: (95.45, 0.108, 95.79),
        338: (95.37, 0.135, 95.74),
        676: (95.28, 0.066, 95.67),
    },
    "network": {
        5: (64.73, 0.363, 65.23),
        10: (79.94, 0.253, 80.66),
        20: (86.73, 0.221, 87.07),
        40: (90.98, 0.229, 91.50),
        85: (95.03, 0.0702, 95.32),
        169: (96.19, 0.136, 96.54),
        338: (96.81, 0.0629, 97.11),
        676: (96.75, 0.0668, 97.15),
    },
}
PLOTTED_MODELS = (("forest", 169), ("network", 676))  # The paper's figures 3 and 2.

ConfusionMatrix = NDArray[np.int64]


@dataclass(frozen=True)
class Experiment:
    """The labelled values, their test and cross-validation splits, and a cache of results."""

    values: pl.Series
    labels: IndexArray
    splits: dict[str, tuple[IndexArray, IndexArray]]
    cache: Path

    @classmethod
    def from_corpus(cls, corpus: Path, cache: Path) -> Experiment:
        values, labels = flatten_examples({name: read_values(corpus / f"{name}.txt.gz") for name in CLASSES})
        train, test = train_test_split(np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=0)
        folds = StratifiedKFold(len(FOLDS), shuffle=True, random_state=0).split(train, labels[train])
        splits = {"test": (train, test)}
        splits |= {
            name: (train[fit], train[validation])
            for name, (fit, validation) in zip(FOLDS, folds, strict=True)
        }
        fingerprint = hashlib.sha256("\n".join(values).encode()).hexdigest()[:12]
        return cls(values, labels, splits, cache / fingerprint)

    def fit(self, algorithm: str, feature_count: int, split: str) -> None:
        """Rank the digrams and fit on the training part of `split`, then cache the confusion matrix of the rest."""
        started = time.process_time()
        train, test = self.splits[split]
        digrams = DigramVectorizer.fit(self.values[train]).select_top(feature_count)
        model = ALGORITHMS[algorithm](digrams.compute_features(self.values[train]), self.labels[train])
        confusion = confusion_matrix(
            self.labels[test], model.predict(digrams.compute_features(self.values[test]))
        )
        self.cache.mkdir(parents=True, exist_ok=True)
        with write_atomically(
            self._get_cache_path(algorithm, feature_count, split), overwrite=True
        ) as temporary_path:
            temporary_path.write_text(json.dumps(confusion.tolist()))
        seconds = time.process_time() - started
        print(
            f"{algorithm} {feature_count} {split}: {compute_accuracy(confusion):.2f}%, {seconds:.0f} s",
            file=sys.stderr,
        )

    def read_results(self, algorithm: str, feature_count: int, *splits: str) -> list[ConfusionMatrix]:
        """Return a confusion matrix for each of `splits`, or an empty list unless all are cached."""
        paths = [self._get_cache_path(algorithm, feature_count, split) for split in splits]
        if not all(path.exists() for path in paths):
            return []
        return [np.array(json.loads(path.read_text())) for path in paths]

    def _get_cache_path(self, algorithm: str, feature_count: int, split: str) -> Path:
        return self.cache / f"{algorithm}-{feature_count}-{split}.json"


def compute_accuracy(confusion: ConfusionMatrix) -> float:
    return float(100 * confusion.trace() / confusion.sum())


def print_table(experiment: Experiment) -> None:
    print(
        "| Algorithm | Features | Cross-validation, paper | Cross-validation, veu | Test, paper | Test, veu |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for algorithm, feature_count in product(ALGORITHMS, FEATURE_COUNTS):
        mean, deviation, paper_test = PAPER_RESULTS[algorithm][feature_count]
        folds = [compute_accuracy(fold) for fold in experiment.read_results(algorithm, feature_count, *FOLDS)]
        tests = experiment.read_results(algorithm, feature_count, "test")
        validated = f"{np.mean(folds):.2f} ± {np.std(folds):.2f}" if folds else "not measured"
        tested = f"{compute_accuracy(tests[0]):.2f}" if tests else "not measured"
        cells = (
            algorithm,
            feature_count,
            f"{mean:.2f} ± {deviation:.2f}",
            validated,
            f"{paper_test:.2f}",
            tested,
        )
        print("|", " | ".join(map(str, cells)), "|")


def print_ranking(experiment: Experiment) -> None:
    ranked = DigramVectorizer.fit(experiment.values[experiment.splits["test"][0]]).get_feature_names()
    print("\n| Digrams | Paper | veu |\n|---|---|---|")
    print(f"| Most relevant | de ra an ar os es ua ru do da | {' '.join(ranked[:10])} |")
    print(f"| Least relevant | zj qj qh xg xq | {' '.join(ranked[-5:])} |")


def plot_confusion_matrix(confusion: ConfusionMatrix, title: str, path: Path) -> None:
    percentages = 100 * confusion / confusion.sum(axis=1, keepdims=True)
    figure = Figure(figsize=(4.4, 3.9), layout="constrained")
    axes = figure.subplots()
    axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100)
    for (row, column), percentage in np.ndenumerate(percentages):
        axes.text(
            column,
            row,
            f"{percentage:.2f}%",
            ha="center",
            va="center",
            c="white" if percentage > 50 else "black",
        )
    names = ("name", "address", "text")
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    axes.set(title=title, xlabel="Predicted class", ylabel="True class")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "corpus", type=Path, help="directory with " + ", ".join(f"{c}.txt.gz" for c in CLASSES)
    )
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "veu" / "digram-paper")
    parser.add_argument("--pictures", type=Path, help="directory for the confusion matrices")
    parser.add_argument("--no-fit", action="store_true", help="report what the cache holds, and fit nothing")
    arguments = parser.parse_args()

    experiment = Experiment.from_corpus(arguments.corpus, arguments.cache)
    models = list(product(ALGORITHMS, FEATURE_COUNTS))
    fits = [*product(models, ["test"]), *product([*PLOTTED_MODELS, *models], FOLDS)]
    for (algorithm, feature_count), split in [] if arguments.no_fit else fits:
        if not experiment.read_results(algorithm, feature_count, split):
            experiment.fit(algorithm, feature_count, split)

    print_table(experiment)
    print_ranking(experiment)
    for algorithm, feature_count in PLOTTED_MODELS if arguments.pictures else ():
        if folds := experiment.read_results(algorithm, feature_count, *FOLDS):
            arguments.pictures.mkdir(parents=True, exist_ok=True)
            title = f"{algorithm.title()}, {feature_count} features, cross-validation"
            plot_confusion_matrix(
                np.sum(folds, axis=0), title, arguments.pictures / f"digram-{algorithm}.png"
            )


if __name__ == "__main__":
    main()
