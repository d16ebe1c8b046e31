import pytest

from veu import VeuError

PERSON = "'Ana Zebulom', 'zebulom@uol.com.br'"


def test_kept_cells_round_trip(postgres, mask, build_plan):
    postgres.execute(r"""
        CREATE TYPE pair AS (a text, b int);
        CREATE TABLE t (
            a text, b numeric, c numeric(30, 9), d float8, e float4, f date, g timestamptz, h bytea, i interval,
            j int[], k text[], l jsonb, m json, n char(4), o money, p tstzrange, q pair, r bool, s point, u xml
        );
        INSERT INTO t VALUES
            (E'\\N\t\n\r\b\x01😀\\.', 1e400, 'NaN', 0.1 + 0.2::float8, 1e-40, 'infinity', '-infinity', '\x005c',
             '-1 year 2 s', '[0:1][1:2]={{1,NULL},{3,4}}', '{"a,\"b\\",NULL,"NULL",""}', '{"a": "\n"}', '{ "a":1.0 }',
             'a', 1.5, '[2020-01-01,)', ('a "b"\', NULL), true, '(1.23456,2)', '<a/>'),
            ('', '-0.10', 1.5, '-Infinity', 'NaN', '0044-03-15 BC', '2020-01-01 01:02:03.456789+03', '', NULL,
             '{}', '{}', 'null', '"x"', '', NULL, 'empty', ('', 1), false, NULL, NULL);
        INSERT INTO t DEFAULT VALUES;
        CREATE TABLE lone (a text);
        INSERT INTO lone VALUES (E'\uFEFFx'), (''), (NULL), ('\.'), ('');
    """)
    plan = build_plan(postgres, lone={"a": "keep"})
    rules = plan.tables["t"].columns
    rules |= {
        name: plan.tables["lone"].columns["a"] for name, rule in rules.items() if not rule.preserves_values
    }
    assert mask(postgres, plan).dump_sql() == postgres.dump_sql()


def test_schema_is_preserved_and_derived_data_is_rebuilt(postgres, mask):
    postgres.execute(f"""
        CREATE SCHEMA crm;
        CREATE TYPE mood AS ENUM ('Ana', 'Bruno');
        CREATE DOMAIN address AS varchar(30) NOT NULL CHECK (VALUE LIKE '%@%');
        CREATE TABLE crm.people (
            id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text COLLATE "C", email address, first_name mood,
            words tsvector NOT NULL, other_words tsvector, token uuid UNIQUE DEFAULT gen_random_uuid()
        );
        CREATE UNIQUE INDEX ON crm.people (lower(email));
        COMMENT ON TABLE crm.people IS 'Our customers';
        CREATE TABLE audit (id serial, at timestamptz DEFAULT now(), old jsonb);
        CREATE TABLE older_audit () INHERITS (audit);
        CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS
            $$BEGIN INSERT INTO public.older_audit (old) VALUES (to_jsonb(new) - 'other_words' - 'words');
            RETURN new; END$$;
        CREATE TRIGGER noted AFTER INSERT OR UPDATE ON crm.people FOR EACH ROW EXECUTE FUNCTION noted();
        CREATE TRIGGER indexed BEFORE INSERT ON crm.people FOR EACH ROW
            EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.simple', name);
        INSERT INTO crm.people (name, email, first_name, other_words) VALUES ({PERSON}, 'Bruno', 'zebulom');
        CREATE MATERIALIZED VIEW mailing AS SELECT email FROM crm.people;
        SELECT setval('audit_id_seq', 70);
    """)
    copy = mask(postgres)
    assert copy.dump_sql(include_rows=False) == postgres.dump_sql(include_rows=False)
    copy.execute("ANALYZE")
    contents = copy.dump_sql() + str(copy.execute("TABLE mailing; TABLE pg_stats")) + copy.server.log
    assert "zebulom" not in contents.lower()
    assert copy.execute("SELECT count(*) FROM mailing JOIN crm.people USING (email)") == ["1"]
    assert copy.execute("SELECT words = to_tsvector('simple', name), other_words <> '' FROM crm.people") == [
        "t\tt"
    ]
    assert "other_words: rebuilt" in copy.notes
    assert copy.execute("SELECT count(*) FROM audit; SELECT count(*) FROM ONLY audit") == ["1", "0"]
    assert copy.execute(
        "INSERT INTO crm.people (email) VALUES ('a@b') RETURNING id; SELECT max(id) FROM audit"
    ) == ["2", "71"]


def test_heap_file_contains_no_original_value(postgres, mask):
    postgres.execute(f"CREATE TABLE people (name text, email text); INSERT INTO people VALUES ({PERSON})")
    query = (
        "CHECKPOINT; SELECT position('Zebulom' IN pg_read_binary_file(pg_relation_filepath('people'))) > 0"
    )
    assert (postgres.execute(query, admin=True), mask(postgres).execute(query, admin=True)) == (["t"], ["f"])


def test_nested_and_geometric_values_are_masked(postgres, mask):
    postgres.execute(r"""
        CREATE EXTENSION hstore;
        CREATE TYPE contact AS (email text, born date, label text);
        CREATE TABLE people (
            emails varchar(24)[], main contact, others contact[], tags hstore, extra jsonb, home point NOT NULL,
            ip inet, net cidr, photo bytea NOT NULL, birth_date date
        );
        INSERT INTO people VALUES (
            '{{zebulom@uol.com.br,NULL},{"",ana@uol.com.br}}', ('zebulom@uol.com.br', '1985-03-17', 'a "b"\'),
            ARRAY[('ana@uol.com.br', NULL, '')::contact, NULL], 'email=>zebulom@uol.com.br, "a\"b"=>NULL',
            '[{"email": "zebulom@uol.com.br"}, {"email": "ana@uol.com.br"}]', '(-46.633308,-23.55052)',
            '200.147.67.142/24', '200.147.0.0/16', '\xffd8ffe000', 'infinity'
        );
    """)
    copy = mask(postgres)
    assert not any(value in copy.dump_sql() for value in ("uol.com.br", "1985-03-17", "200.147.67.142"))
    assert copy.execute(r"""
        SELECT array_dims(emails), emails[1][2] IS NULL, (main).label, (others[1]).label = '', tags ? 'a"b',
            extra -> 0 <> extra -> 1, extra -> 0 ->> 'email' = (main).email, home, masklen(ip), photo, birth_date
        FROM people
    """) == ['[1:2][1:2]\tt\ta "b"\\\tt\tt\tt\tt\t(-46.6,-23.6)\t24\t\\x\tinfinity']


def test_postgis_shapes_are_rounded(postgres, mask):
    if not postgres.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is not installed")
    copy = postgres.create_sibling()
    for database in (postgres, copy):
        database.execute("CREATE EXTENSION postgis", admin=True)
    shapes = "GEOMETRYCOLLECTION Z (POINT Z ({0} 2 3),POLYGON Z ((0 0 0,{0} 0 0,1 1 0,0 0 0)))"
    postgres.execute(f"CREATE TABLE t (a geography); INSERT INTO t VALUES ('{shapes.format(-46.6333)}')")
    assert mask(postgres, destination=copy).execute("SELECT ST_AsText(a) FROM t") == [shapes.format(-46.6)]


def test_rows_move_to_the_partition_of_their_masked_key(postgres, mask):
    postgres.execute("""
        CREATE TABLE users (email text PRIMARY KEY) PARTITION BY HASH (email);
        CREATE TABLE even PARTITION OF users FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF users FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE logins (who text REFERENCES users);
        CREATE TABLE unborn (a int) PARTITION BY LIST (a);
        INSERT INTO users SELECT 'u' || n || '@uol.com.br' FROM generate_series(1, 50) n;
        INSERT INTO logins TABLE users;
    """)
    copy = mask(postgres)
    assert copy.execute(
        "SELECT count(*) FROM logins JOIN users ON who = email WHERE who LIKE '%example.com'"
    ) == ["50"]


def test_sequence_advances_past_new_keys(postgres, mask, build_plan):
    postgres.execute(
        "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t SELECT FROM generate_series(1, 120)"
    )
    copy = mask(postgres, build_plan(postgres, t={"id": "rekey"}))
    assert copy.execute("SELECT nextval('t_id_seq') > max(id) FROM t") == ["t"]


def test_remote_objects_are_skipped(postgres, mask):
    postgres.execute("CREATE TABLE t (a int) PARTITION BY LIST (a); CREATE TABLE near PARTITION OF t DEFAULT")
    postgres.execute(
        """
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER billing FOREIGN DATA WRAPPER postgres_fdw;
        CREATE USER MAPPING FOR app SERVER billing OPTIONS (password 'hunter2');
        GRANT USAGE ON FOREIGN SERVER billing TO app;
        CREATE FOREIGN TABLE far PARTITION OF t FOR VALUES IN (1) SERVER billing;
        CREATE VIEW through AS SELECT * FROM far;
        CREATE SUBSCRIPTION feed CONNECTION 'password=hunter2' PUBLICATION p WITH (connect = false);
        CREATE PUBLICATION everything FOR ALL TABLES;
        INSERT INTO near VALUES (2);
        """,
        admin=True,
    )
    copy = mask(postgres)
    postgres.execute("ALTER SUBSCRIPTION feed SET (slot_name = NONE); DROP SUBSCRIPTION feed", admin=True)
    assert not any(word in copy.dump_sql() for word in ("hunter2", "billing", "feed"))
    assert all(word in copy.notes for word in ("server billing", "Subscription feed", "View public.through"))
    assert copy.execute("TABLE t") == ["2"]


def test_mask_rejects_missing_privileges_and_row_security(postgres, mask):
    postgres.execute("CREATE TABLE t (a int); ALTER TABLE t ENABLE ROW LEVEL SECURITY", admin=True)
    with pytest.raises(VeuError, match='table "t": this user may not read it'):
        mask(postgres)
    postgres.execute("GRANT SELECT ON t TO app", admin=True)
    with pytest.raises(VeuError, match='table "t": row-level security would hide rows'):
        mask(postgres)


def test_bypassrls_role_copies_policies_and_all_rows(postgres, mask):
    postgres.execute("""
        CREATE TABLE t AS SELECT 1 AS a;
        CREATE MATERIALIZED VIEW m AS TABLE t;
        ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY hidden ON t USING (false);
    """)
    postgres.execute("CREATE ROLE reader LOGIN BYPASSRLS PASSWORD 'x' IN ROLE pg_read_all_data", admin=True)
    copy = postgres.create_sibling()
    mask(f"postgresql://reader:x@127.0.0.1:{postgres.server.port}/{postgres.name}", destination=copy)
    assert copy.dump_sql() == postgres.dump_sql()


def test_destination_privilege_error_gives_the_reason(postgres, mask):
    postgres.execute("CREATE TABLE t (a int)")
    copy = postgres.create_sibling()
    copy.execute(
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC; ALTER SCHEMA public OWNER TO postgres", admin=True
    )
    with pytest.raises(VeuError, match=r"permission denied for schema public\. Grant"):
        mask(postgres, destination=copy)


def test_missing_pg_dump_is_reported(postgres, mask, monkeypatch):
    copy = postgres.create_sibling()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(VeuError, match="pg_dump is not on the PATH"):
        mask(postgres, destination=copy)
