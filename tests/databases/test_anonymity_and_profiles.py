"""k-anonymity and profiles on SQLite, PostgreSQL and MySQL."""

from collections import Counter

import polars as pl

from veu.pipeline.mask import open_mask_job
from veu.plan import Anonymity
from veu.planning.compiled_plan import MaskOptions

CITIES = ["Campinas", "Santos", "Olinda"]
PATIENTS = ", ".join(
    f"({n}, {18 + n * 7 % 60}, '{'FM'[n % 2]}', '{CITIES[n % 3]}', '19{50 + n % 40}-0{1 + n % 9}-15', {n + 1})"
    for n in range(1, 121)
)
CLINIC_SCRIPT = f"""
    CREATE TABLE patients (
        id integer PRIMARY KEY, age integer NOT NULL, sex char(1) CHECK (sex IN ('F', 'M')), city varchar(8),
        birth_date date, paid integer
    );
    CREATE TABLE visits (who integer, cost integer, FOREIGN KEY (who) REFERENCES patients (id));
    INSERT INTO patients VALUES {PATIENTS};
    INSERT INTO visits SELECT id, paid FROM patients ORDER BY id;
"""


def mask_with_options(source, destination, key, options):
    with open_mask_job(source.url, None, key, options) as job:
        job.mask(destination, overwrite=False, progress=lambda *_: None)


def test_k_anonymous_copy_fits_column_types(source, key, tmp_path):
    source.execute(CLINIC_SCRIPT)
    copy, options = source.create_sibling(), MaskOptions(anonymity=Anonymity(k=6))
    mask_with_options(source, copy.url, key, options)
    groups = Counter(copy.execute("SELECT age, sex, city, birth_date FROM patients"))
    assert min(groups.values()) >= 6
    assert len(groups) > 8
    mask_with_options(source, f"{tmp_path}/files/", key, options)
    assert pl.read_parquet(tmp_path / "files/patients.parquet")["age"].str.contains("~").all()


def test_profile_changes_keys_and_order_and_preserves_joins(source, key):
    source.execute(CLINIC_SCRIPT)
    copy = source.create_sibling()
    mask_with_options(source, copy.url, key, MaskOptions("partner"))
    assert copy.execute("SELECT count(*) FROM visits JOIN patients ON who = id AND cost = paid") == ["120"]
    assert int(*copy.execute("SELECT count(*) FROM patients WHERE id + 1 = paid")) < 20
    costs = list(map(int, copy.execute("SELECT cost FROM visits")))
    assert costs != sorted(costs) == list(range(2, 122))
