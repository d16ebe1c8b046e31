"""Seeded file mutators. Those for containers keep the checksum valid, so that the inner parser is reached."""

import hashlib
import io
import re
import sqlite3
import zipfile
from contextlib import closing

import msgspec
import numpy as np

NUMBERS = [
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"0.5",
    b"65536",
    b"1048577",
    b"999999999",
    b"4294967296",
    b"9" * 30,
    b"",
]
TOKENS = [
    *rb"""" ' , ; | [ ] { } : = < > & . * $ \ \ud800 \u0000 &#0; <!-- ]]> null true [] {} "" XFE1""".split(),
    *(
        b"\0",
        b"\r",
        b"\n",
        b"\t",
        b" ",
        b"\xff",
        b"\xef\xbb\xbf",
        b"\xff\xfe",
        b"\xed\xa0\x80",
        "똠İ²٣".encode(),
    ),
]


def mutate_bytes(content, random):
    for _ in range(random.choice([1, 1, 2, 4])):
        start = random.randrange(len(content) + 1)
        end = start + random.choice([0, 1, 1, 4, 30])
        words = list(re.finditer(rb'"[^"\n]*"|\w+|<[^<>]*>', content))
        numbers = list(re.finditer(rb"\d+(?:\.\d+)?", content))
        match random.randrange(10):
            case 0:
                replacement, end = b"", len(content)
            case 1:
                replacement = random.randbytes(end - start)
            case 2:
                replacement = random.choice([*TOKENS, content[start:end]]) * random.choice([2, 70, 5000])
            case 3 | 4 | 5 if numbers:
                (start, end), replacement = random.choice(numbers).span(), random.choice(NUMBERS)
            case 6 | 7 if words:
                (start, end), replacement = (
                    random.choice(words).span(),
                    random.choice([*(word[0] for word in words), *TOKENS]),
                )
            case _:
                replacement = random.choice(TOKENS)
        content = content[:start] + replacement + content[end:]
    return content


def mutate_in_place(content, random):
    """Overwrite bytes but preserve the length, for formats in which any shift invalidates the offsets."""
    changed = bytearray(content)
    for _ in range(random.choice([1, 2, 8])):
        changed[random.randrange(len(changed))] = random.choice([0, 127, 255, random.randrange(256)])
    return bytes(changed)


def mutate_zip(content, random):
    if random.random() < 0.1:
        return mutate_in_place(content, random)
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(copy := io.BytesIO(), "w") as destination,
    ):
        names = source.namelist()
        weights = [8 if re.search("sheet|content|String|styles|workbook", name) else 1 for name in names]
        (target,) = random.choices(names, weights)
        for name in names:
            if name != target or random.random() > 0.05:
                destination.writestr(
                    name, mutate_bytes(source.read(name), random) if name == target else source.read(name)
                )
    return copy.getvalue()


def mutate_arrays(content, random):
    if random.random() < 0.2:
        return mutate_zip(content, random)
    with np.load(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    array = arrays[name := random.choice(sorted(arrays))]
    if array.dtype.kind in "iuf" and array.size and random.random() < 0.7:
        limits = np.finfo(array.dtype) if array.dtype.kind == "f" else np.iinfo(array.dtype)
        extremes = [0, 1, limits.min, limits.max, *[np.nan] * (array.dtype.kind == "f")]
        array.reshape(-1)[random.choice([slice(None), random.randrange(array.size)])] = random.choice(
            extremes
        )
    else:
        variants = [
            array.ravel()[:0],
            array.ravel()[1:],
            array.T,
            array[None],
            array.astype(str),
            np.array(0),
        ]
        arrays[name] = random.choice(variants)
    np.savez(copy := io.BytesIO(), **arrays)
    return copy.getvalue()


def mutate_and_rehash(content, random):
    """Mutate a file that ends with the SHA-256 of its body, and recompute that digest."""
    body = random.choice([mutate_bytes, mutate_in_place])(content[:-32], random)
    return body + hashlib.sha256(body).digest()


def mutate_model(content, random):
    header, _, rest = content.partition(b"\n")
    if random.random() < 0.3:
        body = mutate_bytes(rest[32:], random)
    else:
        fields = msgspec.msgpack.decode(rest[32:])
        body = msgspec.msgpack.encode(
            fields | {"pool": mutate_bytes(fields["pool"].encode(), random).decode(errors="ignore")}
        )
    return header + b"\n" + hashlib.sha256(body).digest() + body


def mutate_cells(content, random):
    if random.random() < 0.3:
        return mutate_in_place(content, random)
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.deserialize(content)
        table, column = random.choice(
            database.execute(
                "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c"
            ).fetchall()
        )
        value = random.choice([*(number.decode() for number in NUMBERS), "sNaN", "1e999999999", b"\xff"])
        database.execute(f'UPDATE "{table}" SET "{column}" = ?', [value])
        return database.serialize()
