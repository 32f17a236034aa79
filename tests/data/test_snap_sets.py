import gzip
import hashlib
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaklab.data.conditions import matching
from leaklab.data.named.adult import Adult
from leaklab.data.named.bank import Bank
from leaklab.data.named.celeba import CelebA
from leaklab.data.named.census import ArchivedFile, Census
from leaklab.data.named.download import Source
from leaklab.data.splits.worlds import Pool, Property, divide
from leaklab.errors import InputError
from tests.generated import write_tar

TABLE = pd.DataFrame(
    {"Age": [25.0, 30, 40, np.nan], "home town": ["oslo", "rome", None, "bern"], "on": ["no"] * 4}
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("age=30..40", [1, 2]),
        ("age=..29 & home_town=Oslo", [0]),
        ("home town=ROME|bern", [1, 3]),
        ("age=30.0|25", [0, 1]),
        ({"age": {"min": 26}, "home_town": ["Rome", "Oslo"], "on": False}, [1]),
    ],
)
def test_conditions(where, rows):
    conditions = Property(where=where, t0=0, t1=0.1).where
    assert np.flatnonzero(matching(TABLE, conditions, "where")).tolist() == rows


@given(st.floats(0, 1), st.integers(1, 300), st.integers(0, 9))
def test_a_draw_has_its_share_and_repeats_only_when_short(share, size, seed):
    rows = Pool(np.arange(20), np.arange(20, 400)).draw(share, size, np.random.default_rng(seed))
    having = round(share * size)
    assert (len(rows), (rows < 20).sum()) == (size, having)
    assert len(set(rows)) == size - max(0, having - 20)


def test_poison_and_queries_come_from_the_publishers_test_file(generated_data):
    owner, attacker, fresh = divide(Adult(path=generated_data).load(generated_data).records, 0)
    assert (len(owner), sorted([*owner, *attacker])) == (300, list(range(600)))
    assert sorted(fresh) == list(range(600, 1000))


def test_celeba_in_the_publishers_layout(generated_data, tmp_path):
    data = CelebA(path=generated_data, rows=50, size=16).load(tmp_path)
    records = data.records
    assert (records.inputs.shape, "subset" in data.name) == ((50, 3, 16, 16), True)
    assert list(records.columns) == ["Male", "Wearing_Earrings", "Young"]
    assert ((records.inputs[:, 0].mean(axis=(1, 2)) > 0.5) == records.labels).all()
    with pytest.raises(InputError, match="not downloaded for you"):
        CelebA().load(tmp_path)


def test_census_is_taken_out_of_its_nested_archive(file_server, tmp_path):
    served, address = file_server
    write_tar(served / "inner", {"census-income.data": b"rows"})
    with zipfile.ZipFile(served / "a.zip", "w") as archive:
        archive.write(served / "inner", "census.tar.gz")
    checksum = "sha256:" + hashlib.sha256(b"rows").hexdigest()
    source = ArchivedFile(
        "", checksum, "census-income.data.gz", Source(f"{address}/a.zip", None, "a")
    )
    path = source.fetch(tmp_path)
    assert (gzip.decompress(path.read_bytes()), source.matches(path)) == (b"rows", True)


def test_real_census_and_bank(real_data):
    census, bank = Census().load(real_data), Bank().load(real_data)
    assert (census.name, len(census.records)) == ("census_income", 199_523 + 99_762)
    assert census.records.labels.sum() == 12_382 + 6_186
    assert "NA" in set(census.records.columns["hispanic_origin"])
    assert (len(bank.records), bank.records.labels.sum()) == (45_211, 5_289)
