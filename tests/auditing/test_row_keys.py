import random
import uuid

import polars as pl

import veu


def test_audit_accepts_uuid_keys_without_hyphens(key):
    generator = random.Random(1)
    original = pl.DataFrame(
        {
            "id": [uuid.UUID(int=generator.getrandbits(128), version=4).hex for _ in range(60)],
            "email": [f"user{index}@mail.example" for index in range(60)],
        }
    )
    copy = veu.mask(original, key=key)
    assert copy["id"].equals(original["id"])
    assert veu.audit(copy, original=original).leaks == 0
