import pytest
import servers

from veu import VeuError


def test_kept_cells_round_trip(mysql, mask, build_plan):
    mysql.execute(r"""
        SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES';
        CREATE TABLE t (
            a int AUTO_INCREMENT PRIMARY KEY, b text, c varchar(9) CHARSET latin1, d float, e double, f decimal(65, 30),
            g bigint unsigned, h date, i datetime(6), j timestamp NULL, k time(3), l year, m bit(64), n varbinary(9),
            o enum('it''s', 'b'), p set('x', 'y'), q int(5) zerofill, r char(3) COLLATE utf8mb4_bin
        );
        INSERT INTO t VALUES
            (0, '\\N\t\n\r\0''😀\Z\\', 'é€', 1.2345678, 0.1e0 + 0.2e0, 1e-30, 18446744073709551615, '0000-00-00',
             '2020-02-31 01:02:03.456789', '0000-00-00', '-838:00:00.5', 0, ~0, x'005c27ff', 'it''s', 'x,y', 7, 'a'),
            (9, '', '', 16777217, -1.7976931348623157e308, 0, 0, '1985-00-00', '1000-01-01', '2020-01-01 12:00:00',
             '0', 2155, 0, '', 'b', '', 0, '');
        INSERT INTO t () VALUES ();
    """)
    copy = mask(mysql, build_plan(mysql, t=dict.fromkeys("abcdefghijklmnopqr", "keep")))
    assert copy.dump_sql() == mysql.dump_sql()
    assert copy.execute("SELECT d * 1e0 FROM t") == mysql.execute("SELECT d * 1e0 FROM t")


def test_schema_is_preserved_and_refers_to_copy(mysql, mask):
    other = mysql.create_sibling()
    other.execute("CREATE TABLE elsewhere (a int PRIMARY KEY)")
    mysql.execute(
        f"""
        ALTER DATABASE CHARACTER SET latin1;
        CREATE TABLE people (
            id int AUTO_INCREMENT PRIMARY KEY, uuid binary(16) NOT NULL UNIQUE, email varchar(40), extra json,
            home point NOT NULL, birth_date date, FULLTEXT (email), CHECK (email <> '')
        ) AUTO_INCREMENT = 50 COMMENT 'Our customers';
        CREATE TABLE keys_ (owner binary(16), FOREIGN KEY (owner) REFERENCES people (uuid));
        CREATE TABLE audit (email varchar(40)) ENGINE = MyISAM PARTITION BY KEY (email) PARTITIONS 2;
        CREATE TRIGGER noted AFTER INSERT ON people FOR EACH ROW INSERT INTO `{mysql.name}`.audit VALUES (new.email);
        CREATE FUNCTION shout(s text) RETURNS text DETERMINISTIC RETURN upper(s);
        CREATE VIEW z_first AS SELECT shout(email) AS email FROM {mysql.name}.people;
        CREATE VIEW a_second AS SELECT * FROM z_first;
        INSERT INTO people VALUES (1, 'sixteen bytes ..', 'zebulom@uol.com.br', '{{"email": "zebulom@uol.com.br"}}',
            point(-46.633308, -23.55052), '1985-03-17');
        INSERT INTO keys_ VALUES ('sixteen bytes ..');
    """.replace("ENGINE = MyISAM", "ENGINE = MyISAM" * mysql.server.is_mariadb)
    )
    schema = mysql.dump_sql(include_rows=False)
    mysql.execute(f"CREATE VIEW far AS SELECT * FROM {other.name}.elsewhere")
    copy = mask(mysql)
    assert copy.dump_sql(include_rows=False) == schema
    assert "View far: left out" in copy.notes
    assert not any(
        value in (copy.dump_sql() + str(copy.execute("SELECT * FROM a_second"))).lower()
        for value in ("zebulom", "1985-03-17")
    )
    query = "SELECT ST_X(home), json_value(extra, '$.email') = email FROM people JOIN keys_ ON owner = uuid"
    assert copy.execute(query) == ["-46.6\t1"]
    copy.execute("INSERT INTO people (uuid, email, home) VALUES ('', 'new', point(0, 0))")
    assert copy.execute("SELECT max(id) FROM people; SELECT count(*) FROM audit") == ["50", "2"]
    assert mysql.execute("SELECT count(*) FROM audit") == ["1"]


def test_cross_database_foreign_key_is_skipped(mysql, mask):
    other = mysql.create_sibling()
    other.execute("CREATE TABLE far (a int PRIMARY KEY)")
    mysql.execute(
        f"CREATE TABLE t (a int, CONSTRAINT out_ FOREIGN KEY (a) REFERENCES {other.name}.far (a), CHECK (a > 0))"
    )
    copy = mask(mysql)
    assert "Foreign key out_ of t: left out" in copy.notes
    assert "REFERENCES" not in copy.dump_sql()


def test_sequence_preserves_position(mysql, mask):
    if mysql.server.is_mariadb:
        mysql.execute(
            "CREATE SEQUENCE s NOCACHE; CREATE TABLE t (id int DEFAULT NEXTVAL(s)); INSERT INTO t VALUES (), ()"
        )
        assert mask(mysql).execute("INSERT INTO t VALUES (); SELECT * FROM t") == ["1", "2", "3"]
        assert mysql.execute("SELECT NEXTVAL(s)") == ["3"]


def test_mask_rejects_user_with_partial_privileges(mysql, mask):
    mysql.execute("CREATE TABLE seen (a int); CREATE TABLE unseen (a int)")
    mysql.execute(f"REVOKE ALL ON {mysql.name}.* FROM app; GRANT SELECT ON seen TO app", admin=True)
    with pytest.raises(VeuError, match="cannot see the whole database"):
        mask(mysql)
    mysql.execute(f"GRANT SELECT ON {mysql.name}.* TO app", admin=True)
    assert "Any triggers: left out" in mask(mysql).notes


def test_mask_fails_on_broken_foreign_key(mysql, mask):
    mysql.execute("""
        CREATE TABLE people (full_name varchar(40) PRIMARY KEY);
        CREATE TABLE visits (who varchar(40), FOREIGN KEY (who) REFERENCES people (full_name));
        INSERT INTO people VALUES ('Ana Zebulom'); INSERT INTO visits VALUES ('ANA ZEBULOM');
    """)
    copy = mysql.create_sibling()
    with pytest.raises(VeuError, match=r'"visits" \(who\): masking broke a foreign key'):
        mask(mysql, destination=copy)
    assert copy.is_empty()


def test_rename_preserves_string_literals(mysql, mask):
    literal = f"https://{mysql.name}.customers.example/x"
    mysql.execute(rf"""
        CREATE TABLE customers (
            id int, site varchar(80) DEFAULT '{literal}' COMMENT 'it''s \\', CHECK (site <> '{mysql.name}.customers')
        ) COMMENT '`{mysql.name}`.`customers`';
        CREATE VIEW links AS SELECT 'it\'s {literal}' AS link FROM {mysql.name}.customers;
        INSERT INTO customers (id, site) VALUES (1, NULL);
    """)
    copy = mask(mysql)
    assert copy.execute("SELECT link FROM links") == [f"it's {literal}"]
    assert copy.execute("SHOW CREATE TABLE customers") == mysql.execute("SHOW CREATE TABLE customers")


@pytest.mark.parametrize(
    ("sql_mode", "expression", "table", "expected"),
    [
        ("", r"""concat('\'', "{0}.t")""", "`{0}` . `t`", "'{0}.t"),
        ("", "/* it's */ '{0}.t' -- it's\n", "/*!50000 {0}.t */", "{0}.t"),
        ("NO_BACKSLASH_ESCAPES", r"concat(length('\'), '{0}.t')", "{0}.t", "1{0}.t"),
        ("ANSI_QUOTES", "'{0}.t'", '"{0}"."t"', "{0}.t"),
    ],
)
def test_rename_follows_the_routine_s_sql_mode(sql_mode, expression, table, expected, mysql, mask):
    body = f"SELECT {expression}, count(*) FROM {table} WHERE 'a' = 'a'".format(mysql.name)
    servers.run_client(
        [*mysql.server.build_client_command(mysql.name), "--comments"],
        f"CREATE TABLE t (a int); SET sql_mode = '{sql_mode}';\nCREATE PROCEDURE count_rows() {body};",
    )
    copy = mask(mysql)
    assert copy.execute("INSERT INTO t VALUES (1); CALL count_rows()") == [
        f"{expected.format(mysql.name)}\t1"
    ]


def test_dynamic_sql_in_the_copy_does_not_write_to_the_source(mysql, mask):
    literal = f"https://{mysql.name}.t.example"
    mysql.execute(f"""
        CREATE TABLE t (a text);
        DELIMITER $$
        CREATE PROCEDURE run_sql(q text) BEGIN SET @q = q; PREPARE s FROM @q; EXECUTE s; END$$
        CREATE PROCEDURE add_row() CALL run_sql('INSERT INTO {mysql.name}.t VALUES (''{literal}'')')$$
    """)
    assert mask(mysql).execute("CALL add_row(); SELECT a FROM t") == [literal]
    assert mysql.execute("SELECT a FROM t") == []
