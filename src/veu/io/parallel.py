"""Process items on a thread pool, and consume the results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import polars as pl

# Each worker holds one item in several forms, so this bounds the memory of a run.
_MAX_WORKERS = 3


def map_in_parallel[Item, Result](
    items: Iterable[Item], process: Callable[[Item], Result], consume: Callable[[Result], None]
) -> None:
    """Run `for item in items: consume(process(item))`, with `process` on worker threads."""
    remaining = iter(items)
    if len(first_items := list(islice(remaining, 2))) == 1:  # A new thread would compile every pattern again.
        consume(process(first_items[0]))
        return
    worker_count = min(_MAX_WORKERS, pl.thread_pool_size(), os.cpu_count() or 1)
    with ThreadPoolExecutor(worker_count, thread_name_prefix="veu") as pool:
        # The first two are popped, so that they are freed like the rest.
        all_items = chain((first_items.pop(0) for _ in range(len(first_items))), remaining)
        deque(map(consume, pool.map(process, all_items, buffersize=worker_count)), maxlen=0)
