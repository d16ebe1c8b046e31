"""Train a model on a column's values. Each stage has its own seed, so a run can stop and resume after any stage."""

import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from veu.actions.generate.modelfile import GeneratorModel, LearnableKind, create_corrupt_model_error
from veu.errors import VeuError
from veu.generator.filtering import SampleFilter
from veu.generator.networks import LstmGenerator
from veu.generator.record import ScoredCandidate, TrainingRecord, TrainingState
from veu.generator.rollouts import compute_token_mask, sample_sequences
from veu.generator.scoring import SampleScorer
from veu.generator.seqgan import TOKENS_PER_STEP, compute_mean_nll
from veu.generator.tokens import Vocabulary
from veu.kinds import Category

MIN_TRAINING_VALUES = 500
_MAX_VALUES, _VALIDATION_FRACTION = 100_000, 0.1
_EPOCHS, _MIN_STEPS, _MAX_STEPS, _PRETRAINING_STAGES = 16, 200, 4000, 20
_LEARNING_RATE, _WARMUP_FRACTION = 0.012, 0.03
_FIRST_DISCRIMINATOR_STEPS, _DISCRIMINATOR_STEPS, _POLICY_STEPS = 200, 30, 8
_TEMPERATURES, _SAMPLES_TO_SCORE = (0.8, 0.9, 1.0, 1.1, 1.2), 8000
_POOL_SIZE_PER_VALUE, _MIN_POOL_SIZE, _MAX_POOL_SIZE, _MAX_OVERSAMPLING = 5, 50_000, 500_000, 10
_TRAINING_TIME_FRACTION, _MAX_BATCHES_ON_TIMEOUT = 0.8, 4

type TrainingProgress = Callable[[str, float], None]
"""Receives a description of the current stage and the fraction of the work completed."""


class InsufficientDataError(VeuError):
    """The column is unsuitable for training. `veu mask --learn` continues without a model."""


@dataclass(frozen=True)
class Settings:
    """The options of `veu generator train`."""

    seed: int = 0
    steps: int | None = None
    """The number of maximum-likelihood steps. By default, enough for 16 epochs."""
    rounds: int = 4
    pool: int | None = None
    seconds: float = math.inf
    hidden: int = 128


class GeneratorTrainer:
    """One training run, from a column's values to a model with a pool of surrogates."""

    def __init__(self, kind: LearnableKind, real: pl.Series, settings: Settings, resumed: Path | None = None):
        """Prepare to train on the values `real`, continuing from the file `resumed` if given.

        Raise `InsufficientDataError` if too few values are usable, and `VeuError` if `resumed` is corrupt or was
        trained on other values.
        """
        self._start_time, self.settings = time.monotonic(), settings
        self.sample_filter = sample_filter = SampleFilter(kind, real)
        if len(sample_filter.examples) < MIN_TRAINING_VALUES:
            raise InsufficientDataError(
                f"has {len(sample_filter.examples):,} distinct, well-formed values, "
                f"and training requires {MIN_TRAINING_VALUES}"
            )
        saved = TrainingState.load(resumed) if resumed else None
        if resumed and saved and saved.record.stage > _PRETRAINING_STAGES and not saved.record.pretrained:
            raise create_corrupt_model_error(resumed)
        seed = saved.record.seed if saved else settings.seed
        values = sample_filter.examples.gather(
            np.random.default_rng(seed).permutation(len(sample_filter.examples))
        )
        values = values.head(_MAX_VALUES)
        validation, training = (
            values[: (validation_count := int(_VALIDATION_FRACTION * len(values)))],
            values[validation_count:],
        )
        has_regions = sample_filter.category == Category.STREET_ADDRESS
        self.vocabulary = Vocabulary.from_values(training, sample_filter.forbidden, has_regions=has_regions)
        self._training_sequences = self.vocabulary.encode(training)
        self.length = self._training_sequences.shape[1]
        self._validation_sequences = self.vocabulary.encode(validation, self.length)
        if 2 * len(self._training_sequences) < len(training) or not len(self._validation_sequences):
            raise InsufficientDataError("has values that are too long or too dissimilar to train on")
        self._score = SampleScorer(training, validation)

        epoch_steps = _EPOCHS * int(compute_token_mask(self._training_sequences).sum()) // TOKENS_PER_STEP
        steps = settings.steps or min(max(epoch_steps, _MIN_STEPS), _MAX_STEPS)
        record = TrainingRecord(self.vocabulary.tokens, len(values), settings.hidden, seed, steps)
        if saved and (saved.record.tokens, saved.record.value_count) != (record.tokens, record.value_count):
            raise VeuError(f"{resumed}: was trained on other values. Pass --overwrite to train a new model.")
        self.state = saved or TrainingState.from_record(record)
        self.timed_out = False

    def run(
        self, progress: TrainingProgress, checkpoint: Callable[[GeneratorModel], None] | None = None
    ) -> GeneratorModel:
        """Train until done or timed out, and return a model with a pool sampled from the best generator.

        `progress` is called before each stage and `checkpoint` after it.
        """
        record = self.state.record
        while record.stage < self._stage_count and (
            record.stage == 0 or not self._is_time_expired(_TRAINING_TIME_FRACTION)
        ):
            description, step = self._get_stage(record.stage)
            progress(description, record.stage / (self._stage_count + 3))
            step(self._create_rng(record.stage))
            record.stage += 1
            if checkpoint:
                checkpoint(GeneratorModel(self.sample_filter.kind, "", self.state.to_bytes()))
        progress("Filling the pool", self._stage_count / (self._stage_count + 3))
        if record.stage <= _PRETRAINING_STAGES:
            record.pretrained = self._select_temperature(self.state.pretrained, 0, (1.0,))
        pool = self._sample_pool(*self.state.best_generator)
        return GeneratorModel(self.sample_filter.kind, "\n".join(pool), self.state.to_bytes())

    def _sample_pool(self, generator: LstmGenerator, candidate: ScoredCandidate) -> pl.Series:
        """Return filtered samples of `generator`. Raise `VeuError` if too few of them are distinct."""
        size = self.settings.pool or min(
            max(_POOL_SIZE_PER_VALUE * len(self.sample_filter.examples), _MIN_POOL_SIZE), _MAX_POOL_SIZE
        )
        # With only the stored seed, anyone could repeat the sampling and see which samples were rejected as real.
        secret = hashlib.sha256("\n".join(self.sample_filter.examples).encode()).digest()
        random = np.random.default_rng([self.state.record.seed, *secret])
        pool, min_distinct = pl.Series(dtype=pl.String), min(MIN_TRAINING_VALUES, size // 2)
        for batch_index in range(_MAX_OVERSAMPLING * math.ceil(size / _SAMPLES_TO_SCORE)):
            pool = pl.concat([pool, self._sample_values(generator, candidate.temperature, random)])
            may_stop = batch_index >= _MAX_BATCHES_ON_TIMEOUT or pool.n_unique() >= min_distinct
            if len(pool) >= size or (self._is_time_expired(1) and may_stop):
                break
        if pool.head(size).n_unique() < min_distinct:
            if self.timed_out:
                raise VeuError(
                    "Training reached the --seconds limit before its samples were usable. Pass --resume to continue."
                )
            raise InsufficientDataError("yields too few well-formed samples that match no real value")
        return pool.head(size)

    @property
    def _stage_count(self) -> int:
        return _PRETRAINING_STAGES + 1 + self.settings.rounds

    def _get_stage(self, index: int) -> tuple[str, Callable[[np.random.Generator], None]]:
        """Return the description and the function of stage `index`."""
        if index < _PRETRAINING_STAGES:
            return "Pre-training the generator", self._pretrain_generator
        if index == _PRETRAINING_STAGES:
            return "Pre-training the discriminator", self._pretrain_discriminator
        return (
            f"Adversarial round {index - _PRETRAINING_STAGES} of {self.settings.rounds}",
            self._run_adversarial_round,
        )

    def _pretrain_generator(self, random: np.random.Generator) -> None:
        """Run one pre-training stage, and keep the generator if its validation loss is the lowest so far."""
        state, record = self.state, self.state.record
        step_fractions = (np.arange(record.steps) + 0.5) / record.steps
        rates = _LEARNING_RATE * np.minimum(step_fractions / _WARMUP_FRACTION, 1 - step_fractions)
        state.gan.pretrain_generator(
            self._training_sequences, np.array_split(rates, _PRETRAINING_STAGES)[record.stage], random
        )
        if (
            validation_nll := compute_mean_nll(state.gan.generator, self._validation_sequences)
        ) < record.best_validation_nll:
            state.pretrained, record.best_validation_nll = state.gan.generator, validation_nll

    def _pretrain_discriminator(self, random: np.random.Generator) -> None:
        """Score the best pre-trained generator, and train the discriminator against it."""
        self.state.record.pretrained = self._select_temperature(self.state.pretrained, 0)
        self.state.gan.reset_generator(self.state.pretrained)
        steps = min(_FIRST_DISCRIMINATOR_STEPS, self.state.record.steps)
        self.state.gan.train_discriminator(self._training_sequences, steps, random)

    def _run_adversarial_round(self, random: np.random.Generator) -> None:
        """Train both networks for one round, and keep the generator if its score is the best of the rounds."""
        gan, record = self.state.gan, self.state.record
        for _ in range(_POLICY_STEPS):
            gan.train_policy(self.length, random)
        gan.train_discriminator(self._training_sequences, _DISCRIMINATOR_STEPS, random)
        candidate = self._select_temperature(gan.generator, record.stage - _PRETRAINING_STAGES)
        if not record.adversarial or candidate.score < record.adversarial.score:
            self.state.adversarial, record.adversarial = gan.generator, candidate

    def _select_temperature(
        self, generator: LstmGenerator, rounds: int, temperatures: Sequence[float] = ()
    ) -> ScoredCandidate:
        """Return the best-scoring of `temperatures`. All are scored on the same random numbers, to reduce variance."""
        temperatures = temperatures or _TEMPERATURES
        scores = [
            self._score(self._sample_values(generator, temperature, self._create_rng(-1)))
            for temperature in temperatures
        ]
        return ScoredCandidate(rounds, temperatures[scores.index(min(scores))], min(scores))

    def _sample_values(
        self, generator: LstmGenerator, temperature: float, random: np.random.Generator
    ) -> pl.Series:
        """Return one batch of decoded and filtered samples."""
        count = min(_SAMPLES_TO_SCORE, self.settings.pool or _SAMPLES_TO_SCORE)
        sequences = sample_sequences(generator, count, self.length, random, temperature)
        return self.sample_filter.filter_samples(self.vocabulary.decode(sequences))

    def _create_rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.state.record.seed, stream + 1])

    def _is_time_expired(self, fraction: float) -> bool:
        """Return whether `fraction` of the time limit has elapsed, and record that in `timed_out`."""
        is_expired = time.monotonic() - self._start_time > fraction * self.settings.seconds
        self.timed_out |= is_expired
        return is_expired
