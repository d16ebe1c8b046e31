"""The state of a training run and its serialization. It contains tokens and weights, but no source value."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import jax
import msgspec
import numpy as np

from veu.actions.generate.modelfile import GeneratorModel, create_corrupt_model_error
from veu.generator.networks import LstmGenerator
from veu.generator.seqgan import SeqGan


class ScoredCandidate(msgspec.Struct, frozen=True):
    """A generator's best sampling temperature, and its score there. Lower scores are better."""

    rounds: int
    """The number of adversarial rounds that it was trained for."""
    temperature: Annotated[float, msgspec.Meta(gt=0, le=10)]
    score: float


class TrainingRecord(msgspec.Struct):
    """The hyperparameters and progress of a run. Field names, or their `name=`, are MessagePack keys in model files."""

    tokens: Annotated[list[str], msgspec.Meta(min_length=1, max_length=10_000)]
    value_count: int = msgspec.field(name="values")
    hidden_size: Annotated[int, msgspec.Meta(ge=1, le=1024)] = msgspec.field(name="hidden")
    seed: Annotated[int, msgspec.Meta(ge=0)]
    steps: Annotated[int, msgspec.Meta(ge=1, le=10_000_000)]
    stage: Annotated[int, msgspec.Meta(ge=0)] = 0
    """The number of completed stages."""
    best_validation_nll: float = msgspec.field(default=math.inf, name="surprise")
    """The lowest negative log-likelihood that pre-training has reached on the validation values."""
    pretrained: ScoredCandidate | None = msgspec.field(default=None, name="plain")
    adversarial: ScoredCandidate | None = None

    @property
    def best_candidate(self) -> ScoredCandidate:
        """The candidate with the lowest score."""
        return min(filter(None, (self.pretrained, self.adversarial)), key=lambda candidate: candidate.score)


@dataclass
class TrainingState:
    """Everything needed to resume a training run."""

    record: TrainingRecord
    gan: SeqGan
    pretrained: LstmGenerator
    """The best generator of pre-training."""
    adversarial: LstmGenerator
    """The best generator of the adversarial rounds."""

    @classmethod
    def from_record(cls, record: TrainingRecord) -> Self:
        """Return an untrained state with the network sizes and seed of `record`."""
        gan = SeqGan.from_sizes(len(record.tokens), record.hidden_size, np.random.default_rng(record.seed))
        return cls(record, gan, gan.generator, gan.generator)

    @property
    def best_generator(self) -> tuple[LstmGenerator, ScoredCandidate]:
        """The generator with the lowest score, and its candidate."""
        return (
            self.adversarial if self.record.best_candidate.rounds else self.pretrained,
            self.record.best_candidate,
        )

    def to_bytes(self) -> bytes:
        """Serialize the record and the weights, as little-endian float32, to MessagePack."""
        arrays = [np.asarray(leaf, "<f4").tobytes() for leaf in jax.tree.leaves(self._weights)]
        return msgspec.msgpack.encode((self.record, arrays))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read the state from the model or checkpoint at `path`. Raise `VeuError` if it is corrupt."""
        content = GeneratorModel.load(path, finished=False).training
        try:
            record, arrays = msgspec.msgpack.decode(content, type=tuple[TrainingRecord, list[bytes]])
            templates, tree = jax.tree.flatten(cls.from_record(record)._weights)
            if not all(np.isfinite(np.frombuffer(array, "<f4")).all() for array in arrays):
                raise create_corrupt_model_error(path)
            leaves = [
                jax.device_put(np.frombuffer(array, "<f4").reshape(template.shape).astype(template.dtype))
                for array, template in zip(arrays, templates, strict=True)
            ]
        except ValueError, msgspec.DecodeError:
            raise create_corrupt_model_error(path) from None
        return cls(record, *jax.tree.unflatten(tree, leaves))

    @property
    def _weights(self) -> Any:
        return self.gan, self.pretrained, self.adversarial
