"""IP addresses. A public one stays public, and a private one stays in its network."""

from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Integers, Mask
from veu.crypto.permutation import KeyedPermutation, cycle_walk, digits_to_integers, integers_to_digits
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.columns import apply_where, concat_strings, contains_any_byte, to_bool_array
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans, find_runs

_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_V4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_GROUP = "[0-9A-Fa-f]{1,4}"
_COMPRESSED = "|".join(
    rf"(?:{_GROUP}(?::{_GROUP}){{{before - 1}}})::(?:{_GROUP}(?::{_GROUP}){{0,{6 - before}}})?"
    for before in range(1, 7)
)
_V6 = rf"{_GROUP}(?::{_GROUP}){{7}}|{_COMPRESSED}|(?:{_GROUP}:){{7}}:|::{_GROUP}(?::{_GROUP}){{0,6}}"

_OCTETS = np.arange(256).astype("S3")

# Each is a network address and its number of host bits.
_SPECIAL_NETWORKS = [
    (0x00000000, 24), (0x0A000000, 24), (0x64400000, 22), (0x7F000000, 24), (0xA9FE0000, 16), (0xAC100000, 20),
    (0xC0000000, 10), (0xC0A80000, 16), (0xC6120000, 17), (0xC6336400, 8), (0xCB007100, 8), (0xE0000000, 29),
]  # fmt: skip


def _count_host_bits(addresses: Integers) -> Integers:
    """Return the host bit count of each address's special-purpose network, or 32 for a public address."""
    bits = np.full(len(addresses), 32)
    for first, host_bits in _SPECIAL_NETWORKS:
        bits[addresses >> host_bits == first >> host_bits] = host_bits
    return bits


def _replace_ipv4(values: pl.Series, permutation: KeyedPermutation) -> pl.Series:
    def step(addresses: Integers) -> Integers:
        return np.asarray(addresses - addresses % size + permutation.permute_integers(addresses % size, size))

    # An IPv4-mapped address has the prefix `::ffff:`.
    is_mapped = contains_any_byte(values, b":")
    text = RaggedArray.from_utf8(values.str.replace("(?i)::ffff:", "") if is_mapped else values)
    octets = find_runs(text, text.items != ord(".")).text.cast(pl.Int64).to_numpy()
    addresses = digits_to_integers(octets.reshape(-1, 4).T, 256)
    bits = _count_host_bits(addresses)
    for host_bits in np.unique(bits):
        size = 1 << int(host_bits)
        addresses[bits == host_bits] = cycle_walk(addresses[bits == host_bits], step, _count_host_bits)
    a, b, c, d = _OCTETS.take(integers_to_digits(addresses, 4, 256))
    new = RaggedArray.from_parts(a, b".", b, b".", c, b".", d).to_series()
    return concat_strings(values.str.extract("^(::[fF]{4}:)").fill_null(""), new) if is_mapped else new


def _replace_ipv6(values: pl.Series, permutation: KeyedPermutation) -> pl.Series:
    text = RaggedArray.from_utf8(values)
    groups = find_runs(text, text.items != ord(":"))
    digits = _parse_hex_digits(groups)
    digits[1:] = permutation.permute_numerals(digits[1:], 16)
    has_zeros = (text.items[groups.starts] == ord("0")) & (groups.ends - groups.starts > 1)
    new = _format_ipv6(digits, np.bincount(groups.rows[has_zeros], minlength=len(values)) > 0)
    return apply_where(
        text.count_per_row(text.items - ord("A") < 6) > 0, new, lambda subset: subset.str.to_uppercase()
    )


def _parse_hex_digits(groups: Spans) -> Integers:
    """Return the 32 digits of each address as `[position, row]`.

    The groups after a `::` are the last ones.
    """
    text, counts = groups.cells, groups.counts[groups.rows]
    gaps = np.cumsum((groups.get_byte_before(1) == ord(":")) & (groups.get_byte_before(2) == ord(":")))
    follows_gap = gaps > np.append(0, gaps)[np.arange(len(groups)) - groups.positions]
    positions = 4 * (groups.positions + follows_gap * (8 - counts))
    digit_values = np.minimum(text.items - ord("0"), (text.items | 0x20) - (ord("a") - 10))
    digits = np.zeros((32, len(text)), np.int16)
    for position in range(4):
        offsets = groups.ends - 4 + position
        digits[positions + position, groups.rows] = digit_values.take(offsets, mode="clip") * (
            offsets >= groups.starts
        )
    return digits


def _format_ipv6(digits: Integers, is_padded: Mask) -> pl.Series:
    """Format `digits` as IPv6 addresses: in full where `is_padded`, and compressed otherwise."""
    numbers = digits_to_integers(digits.reshape(8, 4, -1).transpose(1, 0, 2).reshape(4, -1), 16).reshape(
        8, -1
    )
    groups = _build_group_table().take(numbers + (is_padded << 16))
    new = RaggedArray.from_parts(
        groups[0], *(part for group in groups[1:] for part in (b":", group))
    ).to_series()
    has_gap = ((numbers[1:] == 0) & (numbers[:-1] == 0)).any(axis=0) & ~is_padded
    return apply_where(has_gap, new, lambda subset: subset.str.replace(r"(?:^|:)0(?::0)+(?::|$)", "::"))


@cache
def _build_group_table() -> NDArray[np.bytes_]:
    """Return the text of every 16-bit group without leading zeros, followed by the same with them."""
    padded = np.frombuffer(np.arange(1 << 16, dtype=">u2").tobytes().hex().encode(), "S4")
    return np.concatenate([[b"0"], np.strings.lstrip(padded[1:], b"0"), padded])


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    permutation = config.derive_permutation("ip_address")
    return apply_where(
        to_bool_array(values.str.contains(".", literal=True)),
        values,
        lambda subset: _replace_ipv4(subset, permutation),
        lambda subset: _replace_ipv6(subset, permutation),
    )


IP_ADDRESS = Kind(
    name="ip_address",
    category=Category.NETWORK,
    label="IP address",
    examples=("189.45.201.17", "192.168.0.12", "2804:14c:65d3:8a00::1f"),
    headers="""
        ip ip_address ip_addr ipv4 ipv6 remote_addr remote_address endereco_ip 아이피 ip_주소 아이피주소
        x_forwarded_for forwarded_for
    """,
    ambiguous_headers="host remote src dst inet forwarded",
    distinctive_pattern=rf"{_V6}|10(?:\.{_OCTET}){{3}}",
    pattern=rf"(?:::[fF]{{4}}:)?{_V4}|{_V6}",
    # Version numbers look the same, but seldom start with a large number or have two of three digits.
    search_pattern=(
        rf"(?:[12]\d\d|[2-9]\d)(?:\.\d{{1,3}}){{3}}|\d\d?\.\d{{3}}\.(?:\d{{1,3}}\.\d\d?|\d\d?\.\d{{3}})"
        rf"|2[0-9A-Fa-f]{{3}}(?::{{1,2}}{_GROUP}){{3,7}}"
    ),
    replace=_replace_values,
    reversible=True,
)
