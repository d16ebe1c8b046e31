"""Columns that derive from a personal column of a referenced table."""

import sqlite3
from contextlib import closing

import veu

SOUNDEX = {"Smith": "S530", "Johnson": "J525", "Martin": "M635", "Robinson": "R152", "Walker": "W426"}


def test_scan_rekeys_phonetic_codes_of_referenced_names(tmp_path):
    people = list(enumerate(list(SOUNDEX) * 4, 1))
    rows = [(number, SOUNDEX[name], f"B{number % 3}00") for number, name in reversed(people)]
    with closing(sqlite3.connect(tmp_path / "source.db")) as connection, connection:
        connection.execute("CREATE TABLE person (id integer PRIMARY KEY, last_name text)")
        connection.execute("CREATE TABLE lookup (ref integer REFERENCES person (id), k1 text, k2 text)")
        connection.executemany("INSERT INTO person VALUES (?, ?)", people)
        connection.executemany("INSERT INTO lookup VALUES (?, ?, ?)", rows)
    rules = veu.scan(tmp_path / "source.db").plan.tables["lookup"].columns
    assert {name: rule.name for name, rule in rules.items()} == {"ref": "keep", "k1": "rekey", "k2": "keep"}
