import sqlite3
from contextlib import closing

import polars as pl
import pytest

from veu import VeuError


def fetch_rows_repr(database, query):
    with closing(sqlite3.connect(database.path)) as connection:
        return repr(connection.execute(query).fetchall())


def test_mask_preserves_storage_classes_and_rowids(sqlite, mask, build_plan):
    sqlite.execute("""
        CREATE TABLE t (a, b NUMERIC, c INTEGER, d BLOB, e TEXT);
        INSERT INTO t VALUES (1, 1, 9223372036854775807, x'00ff', 'a' || char(0) || '😀'), (2.5, 0.1, '', x'', x'ff'),
            ('007', 9007199254740993, NULL, 7, ''), (x'fe', 9e999, -1, NULL, NULL), (NULL, -9e999, 0, NULL, '1');
        DELETE FROM t WHERE rowid = 4;
        INSERT INTO t (rowid, a) VALUES (99, x'fe');
    """)
    copy = mask(sqlite, build_plan(sqlite, t=dict.fromkeys("abcde", "keep")))
    assert fetch_rows_repr(copy, "SELECT rowid, * FROM t") == fetch_rows_repr(
        sqlite, "SELECT rowid, * FROM t"
    )


def test_masked_cell_preserves_storage_class(sqlite, mask):
    sqlite.execute(
        "CREATE TABLE t (cpf); INSERT INTO t VALUES (52998224725), ('123.456.789-09'), ('11144477735');"
    )
    copy = mask(sqlite)
    assert copy.execute("SELECT typeof(cpf) FROM t") == ["integer", "text", "text"]
    assert not set(copy.execute("SELECT * FROM t")) & set(sqlite.execute("SELECT * FROM t"))


def test_indexes_are_rebuilt_without_firing_triggers(sqlite, mask):
    sqlite.execute("""
        PRAGMA user_version = 7;
        CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, email TEXT, extra JSON);
        CREATE TABLE history (email TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE VIRTUAL TABLE outer_index USING fts5(email, content = 'people', content_rowid = 'id');
        CREATE VIRTUAL TABLE own_index USING fts4(email);
        CREATE VIRTUAL TABLE bare_index USING fts5(email, content = '');
        CREATE TRIGGER noted AFTER INSERT ON people BEGIN
            INSERT INTO history VALUES (new.email);
            INSERT INTO outer_index (rowid, email) VALUES (new.id, new.email);
            INSERT INTO own_index (rowid, email) VALUES (new.id, new.email);
            INSERT INTO bare_index (rowid, email) VALUES (new.id, new.email);
        END;
        CREATE INDEX by_email ON people (email);
        INSERT INTO people VALUES (5, 'Ana Zebulom', 'zebulom@uol.com.br', '{"phone": "(11) 98765-4321", "n": 1}');
        UPDATE sqlite_sequence SET seq = 40;
        ANALYZE;
    """)
    copy = mask(sqlite)
    assert "zebulom" not in copy.dump_sql().lower()
    assert "98765-4321" not in copy.dump_sql()
    for index in ("outer_index", "own_index"):
        assert copy.execute(f"SELECT rowid FROM {index} WHERE {index} MATCH 'example'") == ["5"]
    assert "bare_index" in copy.notes
    assert copy.execute("SELECT * FROM history") == copy.execute(
        "SELECT email FROM people WHERE extra ->> 'n' = 1"
    )
    copy.execute("INSERT INTO people (email) VALUES ('new@example.com')")
    assert copy.execute("SELECT max(id), (SELECT count(*) FROM history) FROM people") == ["41\t2"]
    assert copy.execute("PRAGMA user_version") == ["7"]
    assert copy.execute("PRAGMA integrity_check") == ["ok"]


def test_mask_tolerates_preexisting_foreign_key_violation(sqlite, mask):
    sqlite.execute("""
        PRAGMA foreign_keys = OFF;
        CREATE TABLE people (Email TEXT PRIMARY KEY);
        CREATE TABLE logins (who REFERENCES PEOPLE, whom REFERENCES people (EMAIL));
        INSERT INTO people VALUES ('a@uol.com.br');
        INSERT INTO logins VALUES ('a@uol.com.br', 'a@uol.com.br'), ('gone@uol.com.br', NULL);
    """)
    assert len(mask(sqlite).execute("PRAGMA foreign_key_check")) == 1


def test_shadow_tables_of_a_missing_module_are_not_copied(sqlite, mask, tmp_path):
    sqlite.execute("""
        CREATE TABLE "vec_chunks" (chunk_id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER);
        CREATE TABLE "Vec_vector_chunks00" (rowid PRIMARY KEY, vectors BLOB);
        CREATE INDEX by_size ON VEC_CHUNKS (size);
        CREATE TABLE vectors (id INTEGER PRIMARY KEY AUTOINCREMENT);
        CREATE TABLE vec_labels (vector_id REFERENCES vectors);
        CREATE VIRTUAL TABLE vec_search USING fts5(title);
        INSERT INTO vec_chunks VALUES (1, 1024);
        INSERT INTO vec_vector_chunks00 VALUES (1, CAST('EMBEDDING' AS BLOB));
        INSERT INTO vectors VALUES (7);
        INSERT INTO vec_labels VALUES (7);
        INSERT INTO vec_search VALUES ('kettle');
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master
            VALUES ('table', 'vec', 'vec', 0, 'CREATE VIRTUAL TABLE vec USING vec0(embedding float[4])');
    """)
    copy = mask(sqlite)
    assert "EMBEDDING" not in copy.dump_sql()
    assert "chunks" not in copy.dump_sql()
    for name in ("Virtual table vec", "Table vec_chunks", "Table Vec_vector_chunks00"):
        assert f"{name}: left out" in copy.notes
    assert copy.execute("SELECT * FROM vectors, vec_labels, vec_search('kettle')") == ["7\t7\tkettle"]
    exported = {path.stem for path in mask(sqlite, destination=tmp_path / "export").iterdir()}
    assert exported == {"vectors", "vec_labels", "vec_search"}


def encode_cp1252(text):
    return f"CAST(x'{text.encode('cp1252').hex()}' AS TEXT)"


@pytest.mark.parametrize("declared_type", ["TEXT", "", "BLOB"])
def test_kept_invalid_utf8_preserves_bytes_and_storage_class(sqlite, mask, build_plan, declared_type):
    sqlite.execute(f"""
        CREATE TABLE t (a {declared_type}, b {declared_type}, c {declared_type});
        INSERT INTO t VALUES ({encode_cp1252("Pâté")}, 'café', x'ff'), (NULL, 2.5, CAST(x'81' AS TEXT)),
            ('ok', CAST(x'c3a900ffeda080' AS TEXT), 3);
    """)
    copy = mask(sqlite, build_plan(sqlite, t=dict.fromkeys("abc", "keep")))
    query = "SELECT rowid, typeof(a), hex(a), typeof(b), hex(b), typeof(c), hex(c) FROM t"
    assert copy.execute(query) == sqlite.execute(query)


def test_kept_unpaired_utf16_surrogate_preserves_bytes(sqlite, mask, build_plan):
    sqlite.execute("""
        PRAGMA encoding = 'UTF-16le'; CREATE TABLE t (a TEXT); INSERT INTO t VALUES (CAST(x'61003dd8' AS TEXT));
    """)
    copy = mask(sqlite, build_plan(sqlite, t={"a": "keep"}))
    assert copy.execute("SELECT typeof(a), hex(a) FROM t") == ["text\t61003DD8"]


def test_invalid_utf8_is_masked_and_redacted_like_valid_text(sqlite, mask, build_plan, tmp_path):
    name, status = "Quitéria Conceição", "Café: Quitéria Conceição, zebulom@uol.com.br"
    sqlite.execute(f"""
        CREATE TABLE people (full_name TEXT, status TEXT);
        INSERT INTO people VALUES ({encode_cp1252(name)}, {encode_cp1252(status)}), ('{name}', '{status}');
    """)
    plan = build_plan(sqlite, people={"status": "keep"})
    copy = mask(sqlite, plan)
    from_invalid, from_valid = copy.execute("SELECT typeof(full_name), full_name, status FROM people")
    assert from_invalid == from_valid
    assert "Café" in from_invalid
    assert not [part for part in ("Quit", "Concei", "zebulom") if part in copy.dump_sql()]
    exported = pl.read_parquet(mask(sqlite, plan, tmp_path / "export") / "people.parquet")
    assert ["\t".join(["text", *row]) for row in exported.rows()] == [from_valid] * 2


def test_corrupt_file_error_gives_the_reason(sqlite, mask):
    sqlite.execute("CREATE TABLE t (note TEXT DEFAULT 'Zebulom?');")
    sqlite.path.write_bytes(sqlite.path.read_bytes().replace(b"Zebulom?", b"Zebulom\xff"))
    with pytest.raises(VeuError, match=r"its schema has .* not UTF-8") as caught:
        mask(sqlite)
    assert "Zebulom" not in str(caught.value)
    sqlite.path.write_bytes(sqlite.path.read_bytes()[:16] + bytes(500))
    with pytest.raises(VeuError, match="damaged"):
        mask(sqlite)


def test_existing_file_requires_overwrite(sqlite, mask):
    sqlite.execute("CREATE TABLE t (a);")
    copy = mask(sqlite)
    with pytest.raises(VeuError, match="already exists"):
        mask(sqlite, destination=copy)
    mask(sqlite, destination=copy, overwrite=True)
    copy.path.with_name(f"{copy.path.name}-wal").touch()
    with pytest.raises(VeuError, match="is in use"):
        mask(sqlite, destination=copy, overwrite=True)
