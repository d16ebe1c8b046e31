"""Convert between INT96 timestamps, as 12 raw bytes, and Arrow timestamps in microseconds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

RAW_TYPE = pa.binary(12)
# Spark's resolution. Nanoseconds in 64 bits cover only the years 1677 to 2262.
TIMESTAMP_TYPE = pa.timestamp("us")

_LAYOUT = np.dtype([("nanoseconds", "<i8"), ("julian_day", "<i4")])
_EPOCH_JULIAN_DAY = 2_440_588
_MICROSECONDS_PER_DAY = 86_400_000_000


def decode_int96(array: pa.Array) -> pa.Array:
    """Return `array`, of `RAW_TYPE`, as `TIMESTAMP_TYPE`, rounded down."""
    if array.null_count == len(array):
        return pa.nulls(len(array), TIMESTAMP_TYPE)
    values = np.frombuffer(array.buffers()[1], _LAYOUT, len(array), array.offset * _LAYOUT.itemsize)
    days = values["julian_day"].astype(np.int64) - _EPOCH_JULIAN_DAY
    # Some writers store a time before 1970 as a negative offset from the next day.
    microseconds = days * _MICROSECONDS_PER_DAY + values["nanoseconds"] // 1000
    return pa.array(microseconds, TIMESTAMP_TYPE, mask=array.is_null().to_numpy(zero_copy_only=False))


def encode_int96(array: pa.Array) -> pa.Array:
    """Return `array`, of `TIMESTAMP_TYPE`, as `RAW_TYPE`."""
    days, microseconds = np.divmod(array.cast(pa.int64()).fill_null(0).to_numpy(), _MICROSECONDS_PER_DAY)
    values = np.empty(len(array), _LAYOUT)
    values["nanoseconds"], values["julian_day"] = microseconds * 1000, days + _EPOCH_JULIAN_DAY
    raw = pa.Array.from_buffers(RAW_TYPE, len(array), [None, pa.py_buffer(values.tobytes())])
    return pc.if_else(array.is_valid(), raw, pa.scalar(None, RAW_TYPE))
