"""Flatten JSON text cells. Values are replaced in place, which preserves order, spacing and number formats.

Replacing a document's values with 0 gives a skeleton that many rows have in common. Only skeletons are parsed.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from veu.arrays import Indices, Mask
from veu.errors import VeuError
from veu.nested.field import ITEM, MAP_KEY, MAP_VALUE, NOT_JSON, Field, PathSchema, Unflatten, join_path
from veu.nested.json_tokens import decode_tokens, encode_changes
from veu.text.columns import contains_pattern, factorize_values, fullmatch_pattern
from veu.text.json_scanner import find_tokens
from veu.text.ragged import RaggedArray, compute_offsets
from veu.text.spans import replace_spans

MAX_DEPTH = 64
_MAX_NAMES = 200
_MIN_RARE_KEYS = 10
_ZERO = RaggedArray(np.frombuffer(b"0", np.uint8), np.arange(2))


def looks_like_json(values: pl.Series) -> bool:
    """Return whether most of the first 200 non-blank `values` are JSON objects or arrays."""
    if not (RaggedArray.from_utf8(values).items | 0x20 == ord("{")).any():  # Either bracket.
        return False
    non_blank = values.filter(_is_non_blank(values)).head(200)
    return 2 * sum(_parse_container(text) is not None for text in non_blank) > len(non_blank)


def _is_non_blank(values: pl.Series) -> Mask:
    return np.asarray(contains_pattern(values, r"\S") & ~fullmatch_pattern(values, "null|NULL"))


def find_named_paths(text: Field, is_data: Callable[[pl.Series], Mask]) -> set[str]:
    """Return the paths in the sample `text`. Keys that are data, by `is_data` or by rarity, become `.*`."""
    paths: set[str] = set()
    level = {text.name: [_parse_container(cell) for cell in text.values.drop_nulls()]}
    for _ in range(MAX_DEPTH):
        inner: dict[str, list[Any]] = defaultdict(list)
        for path, nodes in level.items():
            pairs = [pair for node in nodes if isinstance(node, tuple) for pair in node]
            object_count = sum(isinstance(node, tuple) for node in nodes)
            names = _select_name_keys(Counter(key for key, _ in pairs), object_count, is_data)
            steps = {key: join_path(path, key) for key in names}
            for key, value in pairs:
                inner[steps.get(key, path + MAP_VALUE)].append(value)
            inner[path + ITEM] += [item for node in nodes if isinstance(node, list) for item in node]
        level = {path: nodes for path, nodes in inner.items() if nodes}
        paths.update(level)
    return paths


def _select_name_keys(
    key_counts: Counter[str], object_count: int, is_data: Callable[[pl.Series], Mask]
) -> list[str]:
    """Return the keys that are names rather than data. If most keys are rare, only frequent ones are names."""
    keys = list(key_counts)
    rare_count = sum(count <= min(2, object_count / 10) for count in key_counts.values())
    if rare_count >= max(_MIN_RARE_KEYS, len(keys) / 2):
        keys = [key for key in keys if key_counts[key] >= object_count / 2]
    if not keys or len(keys) > max(_MAX_NAMES, key_counts.total() // 20):
        return []
    data = is_data(pl.Series([key.encode(errors="replace").decode() for key in keys]))
    return [] if data.mean() > 0.5 else [key for key, flagged in zip(keys, data, strict=True) if not flagged]


def _parse_container(text: str) -> Any:
    """Return a JSON array as a list, an object as a tuple of pairs, and any other `text` as None."""
    try:
        document = json.loads(text, object_pairs_hook=tuple, parse_int=str, strict=False)
    except ValueError:
        return None
    except RecursionError:
        raise _create_depth_error() from None
    return document if isinstance(document, list | tuple) else None


def _create_depth_error() -> VeuError:
    return VeuError(f"some JSON is nested more than {MAX_DEPTH} deep. Flatten it, or drop its column.")


@dataclass
class _PathTracer:
    """Records, for each token of each skeleton, its path and the first token of each enclosing list item."""

    outline: PathSchema
    paths: dict[str, tuple[int, tuple[str, ...]]] = field(default_factory=dict)
    tokens: list[int] = field(default_factory=list)
    items: list[tuple[int, ...]] = field(default_factory=list)

    def trace(
        self, node: Any, path: str, lists: tuple[str, ...] = (), items: tuple[int, ...] = (), depth: int = 0
    ) -> None:
        """Record the tokens of `node`, found at `path`. Raise `VeuError` if `depth` exceeds the limit."""
        if depth > MAX_DEPTH:
            raise _create_depth_error()
        if isinstance(node, list):
            for item in node:
                self.trace(item, path + ITEM, (*lists, path + ITEM), (*items, len(self.tokens)), depth + 1)
        elif isinstance(node, tuple):
            for key, value in node:
                if (name := join_path(path, key)) in self.outline.paths:
                    self.tokens.append(-1)
                    self.items.append(())
                    self.trace(value, name, lists, items, depth + 1)
                else:
                    entry = (*lists, path + MAP_VALUE), (*items, len(self.tokens))
                    self.trace(None, path + MAP_KEY, *entry)
                    self.trace(value, path + MAP_VALUE, *entry, depth + 1)
        else:
            self.tokens.append(self.paths.setdefault(path, (len(self.paths), lists))[0])
            self.items.append(tuple(len(self.items) - item for item in items))


def flatten_json(text: Field, outline: PathSchema) -> tuple[list[Field], Unflatten]:
    """Return a field for each path in `text`, one for any non-JSON cells, and a function that rebuilds `text`."""
    tokens, is_key = find_tokens(text.values)
    values = tokens[~is_key]
    skeletons, skeleton_indices = factorize_values(values.replace_from(_ZERO, np.zeros(len(values), np.intp)))

    tracer, counts, is_json = _PathTracer(outline), [], []
    for skeleton in skeletons:
        before, document = len(tracer.tokens), _parse_container(skeleton)
        if document is not None:
            tracer.trace(document, text.name)
        counts.append(len(tracer.tokens) - before)
        is_json.append(document is not None)
    parsed = np.array(is_json, bool)[skeleton_indices]
    tokens = tokens if parsed.all() else tokens[parsed[tokens.rows]]
    traced = compute_offsets(np.array(counts, np.int64))[skeleton_indices[tokens.rows]] + tokens.positions
    # NumPy sorts small integers by radix.
    dtype: type[np.signedinteger] = np.int16 if len(tracer.paths) < 1 << 15 else np.int32
    path_indices: Indices = np.array(tracer.tokens, dtype).take(traced)

    # Keys that are names are skipped; other tokens are sorted by path.
    order = np.flatnonzero(path_indices >= 0)
    order = order[np.argsort(path_indices[order], kind="stable")]
    groups = np.split(
        order, compute_offsets(np.bincount(path_indices[order], minlength=len(tracer.paths)))[1:-1]
    )
    fields, spans = [], []
    for (path, (_, lists)), group in zip(tracer.paths.items(), groups, strict=False):
        spans.append(tokens[group])
        fields.append(
            text.create_child(
                path,
                decode_tokens(spans[-1]),
                tokens.rows[group],
                **_compute_owner_indices(tracer, lists, traced[group], group),
            )
        )
    non_json_rows = np.flatnonzero(~parsed)
    non_json_rows = (
        non_json_rows[_is_non_blank(text.values[non_json_rows])] if non_json_rows.size else non_json_rows
    )
    if non_json_rows.size:
        fields.append(
            text.create_child(text.name + NOT_JSON, text.values.gather(non_json_rows), non_json_rows)
        )

    def rebuild(new: Iterator[pl.Series]) -> pl.Series:
        triples = [(old, child.values, next(new)) for old, child in zip(spans, fields, strict=False)]
        result = replace_spans(
            text.values, [encode_changes(*triple) for triple in triples if triple[1] is not triple[2]]
        )
        return (
            result.clone().scatter(non_json_rows, next(new).cast(pl.String)) if non_json_rows.size else result
        )

    return fields, rebuild


def _compute_owner_indices(
    tracer: _PathTracer, lists: tuple[str, ...], traced: Indices, tokens: Indices
) -> dict[str, Indices]:
    """Return, for each path in `lists`, the item that contains each of `tokens`, as its first token's index."""
    if not lists:
        return {}
    unique, inverse = np.unique(traced, return_inverse=True)
    distances = np.array([tracer.items[number] for number in unique])[inverse]
    return {path: tokens - distances[:, depth] for depth, path in enumerate(lists)}
