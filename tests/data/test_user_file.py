import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaklab.data.user.cells import Conventions, type_columns
from leaklab.data.user.dataset import UserFile
from leaklab.errors import InputError
from tests.helpers import people

ROLES = {"label": "income", "member": "in_train", "id": "person"}
TABLE = people()


def load(tmp_path, content, name="people.csv", **options):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    return UserFile(path=tmp_path / name, **(ROLES | options)).load(tmp_path)


def csv(table=TABLE, **options):
    return table.to_csv(**({"index": False} | options))


def dates(layout):
    return csv(TABLE.assign(joined=pd.to_datetime(TABLE["joined"]).dt.strftime(layout)))


def assert_same(data, expected):
    np.testing.assert_array_equal(data.records.inputs, expected.records.inputs)
    assert data.records.labels.tolist() == expected.records.labels.tolist()
    assert data.records.ids.tolist() == expected.records.ids.tolist()
    assert data.is_member.tolist() == expected.is_member.tolist()


def test_roles_are_never_features_and_values_are_right(tmp_path):
    data = load(tmp_path, csv())
    records = data.records
    assert records.inputs.shape == (len(TABLE), 1 + 1 + 3 + 1)
    assert records.continuous.tolist() == [True, True, False, False, False, True]
    np.testing.assert_allclose(records.inputs[:, 1], TABLE["monthly pay"])
    assert records.inputs[0, 5] == (pd.Timestamp(TABLE["joined"][0]) - pd.Timestamp(0)).days
    assert records.ids.tolist() == TABLE["person"].tolist()
    assert [records.classes[label] for label in records.labels] == TABLE["income"].tolist()
    assert data.is_member.tolist() == TABLE["in_train"].astype(bool).tolist()


SAVED = {
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "tabs": csv(sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + csv(lineterminator="\r\n"),
    "title": "Report on income, 2020\n\n" + csv(),
    "padded title that is the label": "income,,,,,,\n" + csv(),
    "empty rows": csv().replace("\n", "\n\n,,,,,,\n"),
    "trailing separators": csv().replace("\n", ",\n"),
    "row numbers": csv(index=True),
    "upper case": csv().upper(),
    "spaces": csv().replace(",", " , "),
    "thousands": csv(TABLE.assign(**{"monthly pay": TABLE["monthly pay"].map("${:,.2f}".format)})),
    "yes and no": csv(TABLE.assign(in_train=TABLE["in_train"].map({1: "Yes", 0: "no"}))),
    "TRUE and FALSE": csv(TABLE.assign(in_train=TABLE["in_train"].map({1: "TRUE", 0: "FALSE"}))),
    "1.0 and 0.0": csv(TABLE.assign(in_train=TABLE["in_train"] * 1.0)),
    "a full stop": csv().replace("high", "high.", 1),
    "other code points": csv().replace("ã", "a\u0303", 1).replace("low", "ｌｏｗ", 1),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%y"),
    "month names": dates("%d %b %Y"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, form):
    assert_same(load(tmp_path, SAVED[form]), load(tmp_path, csv()))


def test_parquet_reads_like_csv(tmp_path):
    typed = TABLE.assign(joined=pd.to_datetime(TABLE["joined"]), in_train=TABLE["in_train"] == 1)
    typed.set_index("person").to_parquet(tmp_path / "a.parquet")
    assert_same(
        UserFile(path=tmp_path / "a.parquet", **ROLES).load(tmp_path), load(tmp_path, csv())
    )


def test_npz_takes_features_or_images_but_no_pickles(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(8, 6, 6, 3), dtype=np.uint8)
    file = UserFile(path=tmp_path / "a.npz", label="y", member="m")
    np.savez(file.path, x=images, y=np.arange(8) % 2, m=np.arange(8) < 3)
    data = file.load(tmp_path)
    np.testing.assert_allclose(data.records.inputs[2, 1], images[2, :, :, 1] / 255, rtol=1e-6)
    assert data.is_member.sum() == 3
    np.savez(file.path, x=np.eye(8), y=np.arange(8) % 2, m=np.arange(8) < 3)
    assert (file.load(tmp_path).records.inputs == np.eye(8)).all()
    np.savez(file.path, x=np.eye(8), y=np.array([{}] * 8), m=np.arange(8) < 3)
    with pytest.raises(InputError, match="without objects"):
        file.load(tmp_path)


def test_auxiliary_rows_share_the_encoding_and_need_no_roles(tmp_path):
    extra = people(30, seed=1).drop(columns=["person", "in_train"]).iloc[:, ::-1]
    (tmp_path / "aux.csv").write_text(csv(extra))
    data = load(tmp_path, csv(), aux_path=tmp_path / "aux.csv")
    assert (len(data.records), len(data.is_member)) == (270, 240)
    assert data.records.inputs[240:, 0].tolist() == extra["age"].tolist()


def test_missing_numbers_are_marked(tmp_path):
    inputs = load(tmp_path, csv(TABLE.assign(age=["N/A", "", *TABLE["age"][2:]]))).records.inputs
    assert np.isnan(inputs[:2, 0]).all()
    assert inputs[:3, 1].tolist() == [1, 1, 0]


def test_rare_categories_are_pooled_with_a_note(tmp_path):
    data = load(tmp_path, csv(people(600).assign(city=[f"c{i}" for i in range(600)])))
    assert data.records.inputs.shape[1] == 3 + 257
    assert "'city' keeps its 256" in data.encoding_notes[0]


def first_cell(column, value):
    return csv(TABLE.assign(**{column: [value, *TABLE[column][1:]]}))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (csv(), {"label": "incme"}, "no column 'incme'.*Did you mean 'income'"),
        (csv(), {"member": "income"}, "both name 'income'"),
        (csv(), {"label": "monthly pay", "task": "classification"}, "too many to be classes"),
        ("", {}, "holds no table"),
        (csv() + "00999,31\n", {}, "line 242, has 2 cells"),
        (csv().replace("city", "age"), {}, "two columns named 'age'"),
        (first_cell("income", ""), {}, "'income' is empty in row 2"),
        (first_cell("in_train", 2), {}, "has '2' in row 2"),
        (first_cell("age", "forty"), {}, "has 'forty' in row 2, among numbers"),
        (first_cell("age", "1e999"), {}, "has '1e999' in row 2"),
        (first_cell("person", TABLE["person"][1]), {}, "and in another row too"),
        (csv(TABLE.assign(in_train=0)), {}, "same value in every row"),
        (csv(TABLE.assign(joined="01/02/2024")), {}, "dataset.dates=day_first"),
        (csv(TABLE.assign(**{"monthly pay": ["1,234", "7"] * 120})), {}, "dataset.decimal=point"),
    ],
    ids=range(14),
)
def test_bad_files_get_the_cause(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content, **options)


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8), st.booleans(), st.booleans())
def test_amounts_survive_any_spelling(cents, grouped, european):
    text = [format(amount / 100, ",.2f" if grouped else ".2f") for amount in cents]
    if european:
        text = [cell.translate(str.maketrans(".,", ",.")) for cell in text]
    assert type_columns(pd.DataFrame({"a": text}), Conventions()).values["a"].tolist() == [
        c / 100 for c in cents
    ]
