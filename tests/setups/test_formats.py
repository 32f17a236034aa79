"""The same rows give the same records in whatever format they are saved."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leaklab.data import InMemoryTable, UserFile
from leaklab.data.user.formats import capacity
from leaklab.errors import LeaklabError
from tests.helpers import people

ROLES = {"label": "income", "id": "person"}
TABLE = people(60)


def load(path, **settings):
    return UserFile(path=path, **ROLES | settings).load(Path())


def titled_workbook(table, path):
    """With a sheet of notes, a title, empty rows and a margin, and a line break in the header."""
    book = openpyxl.Workbook()
    book.active.append(["Notes on the income survey"])
    sheet = book.create_sheet("Data")
    names = [name.upper().replace(" ", "\n") for name in table]
    for row in [["Survey\nof 2020"], [], names, *table.to_numpy().tolist()]:
        sheet.append([None, *row])
    sheet.insert_rows(20)
    book.save(path)


def zipped_on_a_mac(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("people.csv", table.to_csv(index=False, sep=";", decimal=","))
        archive.writestr("__MACOSX/._people.csv", b"\0")


def parts(table, path):
    Path(path).mkdir()
    Path(path, "_SUCCESS").touch()
    for number, part in enumerate([table[:25], table[25:]]):
        part.to_parquet(f"{path}/part-{number}.snappy.parquet", index=False)


def json_lines_from_windows(table, path):
    text = table.to_json(orient="records", lines=True, force_ascii=False)
    Path(path).write_text(text.replace("\n", "\r\n\r\n"), encoding="utf-8-sig")


def as_csv(table, path):
    table.to_csv(path, index=False)


WRITERS = {
    **dict.fromkeys(["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip", "T.CSV.GZ"], as_csv),
    "t.zip": zipped_on_a_mac,
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "indexed.xlsx": lambda table, path: table.to_excel(path),
    "titled.xlsx": titled_workbook,
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda table, path: table.to_json(path, orient="records", lines=True),
    "t.ndjson": json_lines_from_windows,
    "t.json": lambda table, path: table.to_json(path, orient="records", indent=2),
    "t.feather": lambda table, path: table.to_feather(path),
    "folder": parts,
}


def assert_same(found, expected):
    np.testing.assert_array_equal(found.records.inputs, expected.records.inputs)
    np.testing.assert_array_equal(found.records.labels, expected.records.labels)
    assert found.records.ids.tolist() == TABLE["person"].tolist()
    assert found.records.classes == ("high", "low")


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_records_of_a_plain_csv_file(name):
    TABLE.to_csv("plain.csv", index=False)
    WRITERS[name](TABLE, name)
    found = load(name, member="in_train")
    assert_same(found, load("plain.csv", member="in_train"))
    assert found.is_member.tolist() == (TABLE["in_train"] == 1).tolist()
    assert found.raw_features.table(["age", "monthly pay"]).equals(TABLE[["age", "monthly pay"]])


def european(table, path):
    table = table.assign(joined=pd.to_datetime(table["joined"]).dt.strftime("%d.%m.%Y"))
    table.rename(columns=str.title).iloc[:, ::-1].to_csv(path, index=False, sep=";", decimal=",")


@pytest.mark.parametrize("name", ["test.csv", "european.csv", "t.xlsx", "t.jsonl", "t.feather"])
def test_two_files_give_the_records_of_one_whatever_the_second_is_like(name):
    table = TABLE.drop(columns="in_train")
    table.to_csv("all.csv", index=False)
    table[:40].to_csv("train.csv", index=False)
    test = TABLE[40:].drop(columns="in_train").reset_index(drop=True)
    (WRITERS | {"test.csv": as_csv, "european.csv": european})[name](test, name)
    found = load("train.csv", test_path=name)
    assert_same(found, load("all.csv"))
    assert found.is_member.tolist() == [True] * 40 + [False] * 20


def test_a_column_that_holds_dates_in_one_file_only_is_refused():
    TABLE[:40].to_csv("train.csv", index=False)
    TABLE[40:].assign(joined=range(43_000, 43_020)).to_csv("test.csv", index=False)
    with pytest.raises(LeaklabError, match=r"'joined' holds dates in train\.csv, but not in test"):
        load("train.csv", test_path="test.csv")


@pytest.mark.parametrize(("pay", "rows"), [(TABLE["monthly pay"].sum(), 60), (2500, 61)])
def test_a_last_row_called_total_is_left_out_only_if_it_is_one(pay, rows):
    last = TABLE[:1].assign(person="Total", **{"monthly pay": pay})
    pd.concat([TABLE, last]).to_excel("t.xlsx", index=False)
    assert len(load("t.xlsx", label="monthly pay").records) == rows


def test_a_workbooks_dates_reach_the_model_as_dates():
    table = TABLE.assign(joined=pd.to_datetime(TABLE["joined"]).where(TABLE["age"] > 25))
    table.to_excel("t.xlsx", index=False)
    found = load("t.xlsx").raw_features.table()["joined"]
    pd.testing.assert_series_equal(found, pd.read_excel("t.xlsx")["joined"], check_dtype=False)


def test_of_two_fitting_sheets_one_must_be_chosen():
    with pd.ExcelWriter("t.xlsx") as book:
        TABLE[:40].to_excel(book, sheet_name="Train", index=False)
        TABLE[40:].to_excel(book, sheet_name="Test", index=False)
    with pytest.raises(LeaklabError, match=r"sheets Train, Test .* dataset\.sheet"):
        load("t.xlsx")
    assert (
        load("t.xlsx", sheet="train", test_path="t.xlsx", test_sheet="Test").is_member.sum() == 40
    )


def test_the_folders_of_a_partitioned_table_are_a_column():
    TABLE.to_parquet("folder", partition_cols=["in_train"], index=False)
    found = load("folder", member="in_train")
    members = TABLE.loc[TABLE["in_train"] == 1, "person"]
    assert set(found.records.ids[found.is_member]) == set(members)


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.csv.xz", "t.xlsx", "t.jsonl", "t.feather", "t.zip"]
)
def test_a_file_that_was_cut_short_gets_a_message(name):
    WRITERS[name](TABLE, name)
    Path(name).write_bytes(Path(name).read_bytes()[:-200])
    with pytest.raises(LeaklabError, match=f"Cannot read {name}"):
        load(name)


def test_the_size_limit_is_on_the_unpacked_text(monkeypatch):
    monkeypatch.setattr(capacity, "MAX_FILE_BYTES", 100_000)
    Path("t.csv.gz").write_bytes(gzip.compress(b"a,income\n" + b"1,2\n" * 100_000))
    with pytest.raises(LeaklabError, match="over the limit"):
        load("t.csv.gz")


def test_a_regressors_label_takes_its_decimal_mark_from_the_other_columns():
    prices = np.arange(60) * 111 + 1001
    table = TABLE.assign(income=[f"{price:,}".replace(",", ".") for price in prices])
    table.to_csv("t.csv", index=False, sep=";", decimal=",")
    assert load("t.csv", task="regression").labels.numbers.tolist() == prices.tolist()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 3), min_size=10, max_size=30).filter(lambda y: len(set(y[:5])) > 1))
def test_training_code_gets_back_the_very_labels_that_were_given(classes):
    inputs, rows = np.zeros((len(classes), 2)), np.array([7, 0, 3])
    for labels in (np.eye(4)[classes], np.array(classes)[:, None], np.array(list("dcba"))[classes]):
        test = inputs[5:], labels[5:]
        data = InMemoryTable(data=inputs[:5], label=labels[:5], test=test).load(Path())
        np.testing.assert_array_equal(data.training_labels(rows), labels[rows], strict=True)
        assert len(data.records.classes) == len(set(classes))
