import polars as pl

import veu


def test_keep_replaces_hyphenated_mac_address_but_not_list_of_numbers():
    values = ["offline", "seen on a4-83-e7-ab-9b-0c", "A4-83-E7-AB-9B-0C", "04-11-23-35-41-59"]
    plan = veu.Plan.from_dict({"version": 2, "tables": {"t": {"columns": {"status": "keep"}}}})
    masked = veu.mask(pl.DataFrame({"status": values}), plan)["status"]
    assert [new == old for new, old in zip(masked, values, strict=True)] == [True, False, False, True]
