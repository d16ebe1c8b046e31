"""Train SeqGAN on a column to generate surrogates. `veu.actions.generate` masks with the trained model."""

from veu.errors import MissingExtraError

try:
    import equinox  # noqa: F401
    import optax  # noqa: F401
except ImportError:
    raise MissingExtraError.from_extra("generator", "Learning surrogates") from None
