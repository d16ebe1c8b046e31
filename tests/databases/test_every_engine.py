"""Behaviour common to SQLite, PostgreSQL and MySQL."""

import signal
import subprocess
import sys

import polars as pl
import pytest

import veu
from veu import Plan, VeuError
from veu.pipeline.mask import open_mask_job
from veu.planning.binding import scan_source
from veu.planning.validation import detect_schema_drift

GIVEN_NAMES = ["Zebulom", "Quiteria", "Anacleto", "Filomena", "Hermengarda", "Teodorico"]
FAMILY_NAMES = ["Wanderley", "Xavantino", "Zuccolotto", "Quintanilha", "Bittencourt"]
PEOPLE = [(given, family) for given in GIVEN_NAMES for family in FAMILY_NAMES]
EMAILS = [f"{given[:4]}{number}@uol.com.br".lower() for number, (given, _) in enumerate(PEOPLE)]
ORIGINALS = ["Zebulom", "Hermengarda", "Zuccolotto", "uol.com.br", "98765-43", "hunter2", "biopsy"]

SHOP_SCHEMA = """
    CREATE TABLE customers (
        id integer PRIMARY KEY, first_name varchar(12) NOT NULL, last_name varchar(16) NOT NULL,
        email varchar(24) NOT NULL UNIQUE, phone varchar(15), password varchar(20) NOT NULL UNIQUE,
        notes varchar(200) NOT NULL, status varchar(30), UNIQUE (first_name, last_name)
    );
    CREATE TABLE orders (
        id integer PRIMARY KEY, buyer integer, contact varchar(60), total numeric(8, 2),
        FOREIGN KEY (buyer) REFERENCES customers (id), FOREIGN KEY (contact) REFERENCES customers (email)
    );
    CREATE TABLE products (id integer PRIMARY KEY, title varchar(40));
    CREATE TABLE leads (id integer PRIMARY KEY, email varchar(80));
    CREATE INDEX by_buyer ON orders (buyer);
    CREATE VIEW spending AS
        SELECT email, sum(total) AS total FROM customers c JOIN orders o ON o.contact = c.email GROUP BY email;
    INSERT INTO products VALUES (1, 'Blue kettle'), (2, NULL), (3, '');
"""


@pytest.fixture
def shop(source):
    customers = ", ".join(
        f"({n}, '{given}', '{family}', '{email}', '(11) 98765-43{n:02}', 'hunter2-{n}', "
        f"'She called again about the biopsy and asked us to wait {n} days.', 'active')"
        for n, ((given, family), email) in enumerate(zip(PEOPLE, EMAILS, strict=True), 1)
    )
    orders = ", ".join(f"({n}, {n}, '{email}', {n}.50)" for n, email in enumerate(EMAILS, 1))
    source.execute(
        f"{SHOP_SCHEMA} INSERT INTO customers VALUES {customers}; INSERT INTO orders VALUES {orders};"
    )
    return source


def find_leaks(text):
    return [value for value in ORIGINALS if value in text]


def test_copy_preserves_schema_and_rows_without_original_values(shop, mask):
    shop.execute("UPDATE customers SET status = 'ask zebu0@uol.com.br now' WHERE id = 1")
    original_dump = shop.dump_sql()
    copy = mask(shop)
    assert shop.dump_sql() == original_dump
    assert copy.dump_sql(include_rows=False) == shop.dump_sql(include_rows=False)
    assert not find_leaks(copy.dump_sql())
    for query in (
        "SELECT count(*) FROM spending",
        "SELECT * FROM products ORDER BY id",
        "SELECT id, buyer, total FROM orders ORDER BY id",
        "SELECT count(*) FROM orders o JOIN customers c ON c.id = buyer AND c.email = contact",
    ):
        assert copy.execute(query) == shop.execute(query)
    assert copy.execute("SELECT DISTINCT notes FROM customers") == [""]
    assert int(*copy.execute("SELECT max(length(email)) FROM customers")) <= 24
    assert int(*copy.execute("SELECT max(length(status)) FROM customers")) <= 30


def test_scan_uses_declared_keys_and_classifies_empty_tables(shop):
    plan = scan_source(shop.url).plan
    assert plan.tables["orders"].columns["contact"] == plan.tables["customers"].columns["email"]
    assert plan.tables["orders"].columns["contact"].width == 24
    assert plan.tables["leads"].columns["email"].name == "replace"
    assert not detect_schema_drift(shop.url, plan)


def test_rules_propagate_along_foreign_keys(shop, mask, build_plan):
    email = {"action": "replace", "kind": "email"}
    copy = mask(shop, build_plan(shop, customers={"id": "rekey", "email": email}, orders={"contact": "keep"}))
    joined = "SELECT {} FROM orders o JOIN customers c ON c.id = buyer AND c.email = contact ORDER BY o.id"
    assert copy.execute(joined.format("o.id")) == shop.execute(joined.format("o.id"))
    assert copy.execute(joined.format("c.id")) != shop.execute(joined.format("c.id"))


def test_invalid_plan_is_rejected_before_writing(shop, mask, build_plan):
    copy = shop.create_sibling()
    for changes, expected_message in [
        ({"orders": {"contact": "copy"}}, "foreign key joins it"),
        ({"customers": {"id": "blank"}}, "would break"),
        ({"customers": {"password": "blank"}}, "must be unique"),
        ({"customers": {"phone": "hash"}}, "holds 15 characters"),
        ({"customers": {"phone": "encrypt"}}, '"encrypt" needs 62'),
        ({"products": {"id": "hash"}}, "cannot hold"),
        ({"customers": None}, "whose rows are left out"),
        ({"customers": {"emial": "blank"}}, 'Did you mean "email"'),
    ]:
        with pytest.raises(VeuError, match=expected_message):
            mask(shop, build_plan(shop, **changes), copy)
    plan = build_plan(shop)
    shop.execute("ALTER TABLE customers ADD COLUMN cpf varchar(14)")
    with pytest.raises(VeuError, match='"cpf": the plan has no rule'):
        mask(shop, plan, copy)
    assert copy.is_empty()


def test_plan_excludes_rows_and_drops_values(shop, mask, build_plan, tmp_path):
    build_plan(shop, orders=None, customers={"phone": "drop"}).save(tmp_path / "veu.toml")
    copy = mask(shop, Plan.load(tmp_path / "veu.toml"))
    assert (
        copy.execute("SELECT count(*) FROM orders")
        == copy.execute("SELECT count(phone) FROM customers")
        == ["0"]
    )
    assert "The rows of orders: left out" in copy.notes


def test_mask_preserves_composite_and_circular_keys(source, mask, build_plan):
    source.execute("""
        CREATE TABLE staff (
            id integer PRIMARY KEY, first_name varchar(30), last_name varchar(30), boss integer,
            login varchar(40) UNIQUE, UNIQUE (first_name, last_name), FOREIGN KEY (boss) REFERENCES staff (id)
        );
        CREATE TABLE shifts (
            a varchar(20), b varchar(20), c varchar(40), FOREIGN KEY (c) REFERENCES staff (login),
            FOREIGN KEY (a, b) REFERENCES staff (first_name, last_name)
        );
        INSERT INTO staff VALUES (1001, 'Zebulom', 'Wanderley', NULL, 'x1'), (1002, 'Ana', 'Zuccolotto', 1001, 'x2');
        UPDATE staff SET boss = 1002 WHERE id = 1001;
        INSERT INTO shifts VALUES ('Ana', 'Zuccolotto', 'x2');
    """)
    copy = mask(source, build_plan(source, staff={"boss": "rekey"}))
    assert copy.execute("SELECT count(*) FROM staff s JOIN staff b ON s.boss = b.id WHERE s.id <> 1001") == [
        "2"
    ]
    assert copy.execute("SELECT count(*) FROM shifts JOIN staff ON a = first_name AND b = last_name") == ["1"]
    assert not find_leaks(copy.dump_sql())


def test_key_with_embedded_identifier_is_rekeyed(source, mask):
    source.execute("""
        CREATE TABLE authors (slug varchar(40) PRIMARY KEY, full_name varchar(40));
        CREATE TABLE posts (owner varchar(40), FOREIGN KEY (owner) REFERENCES authors (slug));
        INSERT INTO authors VALUES ('p/Zebulom-Wanderley', 'Zebulom Wanderley'), ('p/2', 'Ana Zuccolotto');
        INSERT INTO posts VALUES ('p/Zebulom-Wanderley');
    """)
    copy = mask(source)
    assert copy.execute("SELECT count(*) FROM posts JOIN authors ON owner = slug") == ["1"]
    assert not find_leaks(copy.dump_sql())


def test_mask_satisfies_checks_and_generated_columns(source, mask):
    source.execute("""
        CREATE TABLE users (
            id integer PRIMARY KEY, email varchar(60), password varchar(60) CHECK (length(password) > 8),
            notes varchar(99) NOT NULL CHECK (notes <> ''),
            shouted varchar(60) GENERATED ALWAYS AS (upper(email)) STORED UNIQUE
        );
        INSERT INTO users (id, email, password, notes) VALUES (1, 'z@uol.com.br', 'hunter2-long', 'Awaits a biopsy');
    """)
    copy = mask(source)
    assert copy.execute("SELECT count(*) FROM users WHERE shouted = upper(email)") == ["1"]
    assert not find_leaks(copy.dump_sql())


def test_failed_run_leaves_no_output_and_quotes_no_value(source, mask):
    source.execute("""
        CREATE TABLE a_first (id integer); INSERT INTO a_first VALUES (1);
        CREATE TABLE users (email varchar(60), CONSTRAINT ours CHECK (email LIKE '%@uol.%'));
        INSERT INTO users VALUES ('Zebulom@uol.com.br');
    """)
    copy = source.create_sibling()
    with pytest.raises(VeuError, match=r'table "users" \(ours\): a masked row fails a CHECK') as caught:
        mask(source, destination=copy)
    assert "example" not in str(caught.value)
    assert copy.is_empty()
    assert not find_leaks(str(caught.value) + (source.server.log if hasattr(source, "server") else ""))


def test_killed_run_leaves_only_unfinished_tables(shop):
    copy = shop.create_sibling()
    script = """if True:
        import os, sys, veu
        from veu.pipeline.mask import open_mask_job
        with open_mask_job(sys.argv[1], None, veu.Key.generate()) as job:
            job.mask(sys.argv[2], overwrite=False, progress=lambda _, done: done == 1 and os.kill(os.getpid(), 9))
    """
    assert subprocess.run([sys.executable, "-c", script, shop.url, copy.url]).returncode == -signal.SIGKILL
    if not copy.is_empty():
        assert all(name.startswith("veu_unfinished") for name in copy.execute("SHOW TABLES"))


def test_mask_reads_one_snapshot(shop, key):
    if not hasattr(shop, "server"):
        shop.execute("PRAGMA journal_mode = WAL")
    copy = shop.create_sibling()
    with open_mask_job(shop.url, None, key) as job:
        shop.execute("DELETE FROM orders")
        job.mask(copy.url, overwrite=False, progress=lambda *_: None)
    assert copy.execute("SELECT count(*) FROM orders") == [str(len(PEOPLE))]


def test_mask_rejects_source_or_other_engine_as_destination(shop, mask):
    alias = shop.url.replace("127.0.0.1", "localhost").replace("/source.db", "/./source.db")
    with pytest.raises(VeuError, match="is the source itself"):
        mask(shop, destination=alias, overwrite=True)
    other = "safe.db" if hasattr(shop, "server") else "mysql://ana:hunter2@127.0.0.1/dev"
    with pytest.raises(VeuError, match="its own engine") as caught:
        mask(shop, destination=other)
    assert not find_leaks(str(caught.value))


def test_scan_finds_rare_values_in_large_table(source, mask):
    digits = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10))
    source.execute(f"""
        CREATE TABLE digits AS {digits};
        CREATE TABLE visits (id integer PRIMARY KEY, extra varchar(60));
        INSERT INTO visits SELECT 1 + a.d + 10 * b.d + 100 * c.d + 1000 * e.d + 10000 * f.d, NULL
            FROM digits a, digits b, digits c, digits e, digits f WHERE f.d < 4;
        UPDATE visits SET extra = 'Zebulom@uol.com.br' WHERE id = 39998;
    """)
    assert scan_source(source.url).plan.tables["visits"].columns["extra"].kind == "email"
    query = "SELECT count(*), sum(id), count(extra) FROM visits"
    assert mask(source).execute(query) == source.execute(query)


def test_mask_copies_database_without_tables(source, mask):
    source.execute("CREATE VIEW answer AS SELECT 42 AS n;")
    assert mask(source).execute("SELECT n FROM answer") == ["42"]


def test_unmask_reverses_rekey(shop, mask, build_plan, key):
    plan = build_plan(shop, customers={"id": "rekey"})
    copy = mask(shop, plan)
    restored = unmask_database(copy, plan, key)
    query = "SELECT o.id, buyer, phone FROM orders o JOIN customers c ON c.id = buyer ORDER BY o.id"
    assert restored.execute(query) == shop.execute(query)


def unmask_database(copy, plan, key):
    restored = copy.create_sibling()
    with open_mask_job(copy.url, plan, key, masked=True) as job:
        job.unmask(restored.url, overwrite=False, progress=lambda *_: None)
    return restored


def create_members(source, check, ids, child_check="member_id > 0"):
    rows = ", ".join(f"({member_id}, {index})" for index, member_id in enumerate(ids))
    source.execute(f"""
        CREATE TABLE members (id integer PRIMARY KEY, seq integer, CHECK ({check}));
        CREATE TABLE visits (
            member_id integer, seq integer, CHECK ({child_check}), FOREIGN KEY (member_id) REFERENCES members (id)
        );
        INSERT INTO members VALUES {rows}; INSERT INTO visits VALUES {rows};
    """)


@pytest.mark.parametrize(
    ("check", "ids", "rule"),
    [
        ("id BETWEEN 1 AND 300", range(1, 250), "rekey"),
        (
            "id > 20240000 AND id < 20250000",
            range(20240001, 20240050),
            {"action": "replace", "kind": "member_number"},
        ),
    ],
)
def test_permuted_ids_stay_within_a_range_check(source, mask, build_plan, key, check, ids, rule):
    create_members(source, check, ids)
    plan = build_plan(source, members={"id": rule}, visits={"member_id": "keep"})
    copy = mask(source, plan)
    query = "SELECT id FROM members m JOIN visits v ON member_id = id AND v.seq = m.seq ORDER BY m.seq"
    masked_ids = list(map(int, copy.execute(query)))
    assert sum(masked != original for masked, original in zip(masked_ids, ids, strict=True)) > 0.9 * len(ids)
    assert unmask_database(copy, plan, key).execute(query) == source.execute(query)


@pytest.mark.parametrize(
    ("check", "child_check", "table"),
    [
        ("id % 2 = 0", "member_id > 0", "members"),
        ("id < 111 OR id IN (998, 999)", "member_id > 0", "members"),
        ("id > 0", "member_id < seq + 200", "visits"),
    ],
)
def test_check_that_rekey_fails_is_refused_before_the_load(
    source, mask, build_plan, check, child_check, table
):
    create_members(source, check, range(100, 111, 2), child_check)
    copy, progress = source.create_sibling(), []
    with pytest.raises(VeuError, match=f'table "{table}", column .*: permuted ids fail a CHECK'):
        mask(
            source,
            build_plan(source, members={"id": "rekey"}),
            copy,
            progress=lambda *state: progress.append(state),
        )
    assert not progress
    assert copy.is_empty()


def test_explicit_bounds_satisfy_a_check_on_a_foreign_key(source, mask, build_plan):
    create_members(source, "id <> 7", range(100, 120), "member_id < 200")
    copy = mask(source, build_plan(source, members={"id": {"action": "rekey", "bounds": [1, 199]}}))
    assert copy.execute("SELECT count(*) FROM visits JOIN members ON id = member_id") == ["20"]


def test_range_check_does_not_change_exported_surrogates(sqlite, mask, build_plan, key, tmp_path):
    create_members(sqlite, "id <= 300", range(100, 120))
    mask(sqlite, build_plan(sqlite, members={"id": "rekey"}), tmp_path / "export")
    plan = Plan.from_dict({"version": 1, "tables": {"members": {"columns": {"id": "rekey"}}}})
    expected = veu.mask(pl.DataFrame({"id": range(100, 120)}), plan, key)
    assert pl.read_parquet(tmp_path / "export/members.parquet").select("id").equals(expected)


def test_rekey_stays_within_the_range_check_of_a_domain(postgres, mask, build_plan):
    postgres.execute("""
        CREATE DOMAIN small_id AS integer CHECK (VALUE BETWEEN 1 AND 300);
        CREATE TABLE members ("Id" small_id PRIMARY KEY);
        INSERT INTO members SELECT generate_series(100, 200);
    """)
    copy = mask(postgres, build_plan(postgres, members={"Id": "rekey"}))
    assert copy.execute('SELECT count(*), max("Id") > 200 FROM members') == ["101\tt"]


def test_mask_quotes_special_identifiers(source, mask):
    quote = "`" if source.url.startswith("mysql") else '"'
    table, star, special = (
        quote + name.replace(quote, quote * 2) + quote for name in ("a/ `\"%s';", "*", "é.select %")
    )
    source.execute(f"CREATE TABLE {table} ({star} integer PRIMARY KEY, {special} text, email text)")
    source.execute(f"INSERT INTO {table} VALUES (1, 'x', 'z@uol.com.br')")
    copy = mask(source)
    assert copy.execute(f"SELECT {star}, {special} FROM {table}") == ["1\tx"]
    assert not find_leaks(copy.dump_sql())


@pytest.mark.parametrize(("directory", "read"), [("safe", pl.read_parquet), ("safe.csv", pl.read_csv)])
def test_mask_exports_database_to_directory(shop, mask, build_plan, tmp_path, directory, read):
    plan = build_plan(shop, products=None, customers={"phone": "drop", "id": "hash"})
    for overwrite in (False, True):
        mask(shop, plan, tmp_path / directory, overwrite=overwrite)
    tables = {path.stem: read(path) for path in (tmp_path / directory).iterdir()}
    assert {name: len(rows) for name, rows in tables.items()} == {
        "customers": 30,
        "orders": 30,
        "products": 0,
        "leads": 0,
    }
    joined = tables["orders"].join(
        tables["customers"], left_on=["buyer", "contact"], right_on=["id", "email"]
    )
    assert joined["total"].sum() == 480
    assert "phone" not in joined.columns
    assert not find_leaks(joined.write_csv())
    (tmp_path / directory / "thesis.tex").touch()
    with pytest.raises(VeuError, match=r"holds thesis\.tex"):
        mask(shop, plan, tmp_path / directory, overwrite=True)


def test_preview_shows_masked_rows(shop, key):
    with open_mask_job(shop.url, None, key) as job:
        tables = dict(job.preview(3))
    assert len(tables["customers"]) == 3
    assert not find_leaks(tables["customers"].write_csv())
