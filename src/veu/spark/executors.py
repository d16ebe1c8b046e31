"""Send tasks and keys to executors, and propagate their errors to the driver."""

import copyreg
import os
import pickle
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyspark import SparkContext, TaskContext, cloudpickle
from pyspark.errors import PythonException
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType

from veu.crypto.key import Key
from veu.errors import InternalError, VeuError, format_error
from veu.kinds import Kind, get_kind

type PartitionFunction[Input] = Callable[[Input], Iterator[pa.RecordBatch]]

# A kind is compared by identity, so it is pickled by name.
copyreg.pickle(Kind, lambda kind: (get_kind, (kind.name,)))


class SplitKey:
    """A key as two XOR secret shares, neither of which reveals anything alone.

    Spark keeps a task's code in the query plan, and a broadcast in temporary files. Each gets one share.
    """

    def __init__(self, key: Key, context: SparkContext) -> None:
        self._purpose, self._plan_share = key.purpose, secrets.token_bytes(len(key.secret))
        self._broadcast = context.broadcast(_xor_bytes(key.secret, self._plan_share))

    def reconstruct_key(self) -> Key:
        return Key(_xor_bytes(self._plan_share, self._broadcast.value), self._purpose)


def _xor_bytes(left: bytes, right: bytes) -> bytes:
    return bytes(x ^ y for x, y in zip(left, right, strict=True))


def map_arrow_partitions(
    df: DataFrame, work: PartitionFunction[Iterator[pa.RecordBatch]], schema: StructType | str
) -> DataFrame:
    """Return the result of running `work` on the batches of each partition of `df`."""
    return df.mapInArrow(create_task(work), schema)


def create_task[Input](work: PartitionFunction[Input]) -> PartitionFunction[Input]:
    # Polars sizes its pool of threads on import, so nothing of veu's is unpickled before that is set.
    """Wrap `work` as a Spark task that limits Polars' threads and sanitizes errors."""
    pickled = cloudpickle.dumps((_run_with_sanitized_errors, work))  # type: ignore[no-untyped-call]

    def veu(batches: Input) -> Iterator[pa.RecordBatch]:
        os.environ.setdefault("POLARS_MAX_THREADS", str(TaskContext.get().cpus()))  # type: ignore[union-attr]
        run_task, work = pickle.loads(pickled)
        yield from run_task(work, batches)

    return veu


def _run_with_sanitized_errors[Input](
    work: PartitionFunction[Input], batches: Input
) -> Iterator[pa.RecordBatch]:
    """Run `work`, re-raising errors without their causes, which Spark would log."""
    try:
        yield from work(batches)
        return
    except GeneratorExit, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # A panic in Polars is no Exception.
        if isinstance(error, VeuError | MemoryError):
            sanitized: Exception = VeuError(format_error(error))
        else:
            internal = error if isinstance(error, InternalError) else InternalError.from_exception(error)
            sanitized = InternalError(str(internal))
    raise sanitized


@contextmanager
def translate_executor_errors() -> Iterator[None]:
    """Raise an executor's VeuError or InternalError as the same type on the driver."""
    try:
        yield
    except PythonException as error:
        if match := re.search(r"^veu\.errors\.(Veu|Internal)Error: (.*)", str(error), re.MULTILINE):
            raise (VeuError if match[1] == "Veu" else InternalError)(match[2]) from None
        raise
