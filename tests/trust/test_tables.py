"""Files that could be misread give the right values, or a message that names the cause."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from sklearn.linear_model import LogisticRegression

import leaklab as package
from leaklab import memory
from leaklab.data.user.dataset import UserFile
from leaklab.data.user.formats import capacity, text_file
from leaklab.data.user.formats.reading import read_table
from leaklab.errors import InputError
from tests.helpers import OWN, QUICK, fitted, people

TABLE = people(200).drop(columns="joined")
LOSS = ("adversary=loss", "policy=none")


def load(content, **options):
    text = content if isinstance(content, str) else content.to_csv(index=False)
    Path("people.csv").write_text(text, newline="")
    roles = {"label": "income", "member": "in_train", "id": "person"}
    return UserFile(path="people.csv", **roles | options).load(Path())


def with_notes(notes):
    lines = TABLE.assign(note="seen").to_csv(index=False).splitlines()
    for line, note in notes.items():
        lines[line - 1] = lines[line - 1].replace("seen", note)
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("later", [{}, {150: '"said so"'}, {150: 'height 70"'}])
def test_a_stray_quote_is_refused_with_its_line(later):
    with pytest.raises(InputError, match="line 101, opens a quote"):
        load(with_notes({101: '"as told by'} | later))


def test_quoted_cells_may_hold_lines_separators_and_quotes():
    data = load(with_notes({3: '"one, two\nthree ""4"""', 5: ' "five, six"', 7: '5" nail'}))
    assert len(data.records) == 200
    notes = data.raw_features.table()["note"].tolist()
    assert notes[1:6:2] == ['one, two\nthree "4"', "five, six", '5" nail']


def test_a_column_of_short_lists_does_not_turn_decimals_into_thousands():
    table = TABLE.assign(tags=["1,2", "3,4"] * 100, dose=np.arange(6001, 6401, 2) / 1000)
    assert load(table).records.columns["dose"].tolist() == table["dose"].tolist()
    with pytest.raises(InputError, match=r"'6\.001' in row 2.*dataset\.decimal=point"):
        load(table.to_csv(index=False, sep=";", float_format="%.3f"))


def test_thousands_points_are_read_beside_decimal_commas():
    table = TABLE.assign(savings=[f"{n}.{n:03d}" for n in range(1, 201)])
    data = load(table.to_csv(index=False, sep=";", decimal=","))
    assert data.records.columns["savings"].tolist() == [1001 * n for n in range(1, 201)]


@pytest.mark.parametrize("codes", [("AA", "Aa", "aa"), ("1.1", "1.10", "1.2"), ("Baa", "BAA", "B")])
def test_codes_that_look_alike_stay_apart(codes):
    labels = np.resize(codes, 200)
    records = load(TABLE.assign(income=labels, gene=np.resize(["AA", "Aa"], 200))).records
    assert [records.classes[label] for label in records.labels] == labels.tolist()
    assert records.columns["gene"].nunique() == 2


def test_words_in_another_case_are_one_class_unless_they_are_declared_codes():
    table = TABLE.assign(income=np.resize(["High", "HIGH", "low"], 200))
    assert load(table).records.classes == ("High", "low")
    assert load(table, categorical="income").records.classes == ("HIGH", "High", "low")


def test_missing_categories_are_those_that_pandas_finds():
    data = load(TABLE.assign(city=np.resize(["NA", "None", "-", "?", "none", "Oslo"], 200)))
    expected = pd.read_csv("people.csv")["city"]
    assert data.records.columns["city"].isna().tolist() == expected.isna().tolist()
    assert data.records.columns["city"].nunique() == expected.nunique() == 4
    assert data.raw_features.table()["city"].fillna("").tolist() == expected.fillna("").tolist()


@pytest.mark.parametrize("mark", [".", r"\N"])
def test_many_unknown_marks_among_numbers_are_named(mark):
    pay = TABLE["monthly pay"].astype(str).mask(np.arange(200) % 6 == 2, mark)
    with pytest.raises(InputError) as raised:
        load(TABLE.assign(**{"monthly pay": pay}))
    assert f"has '{mark}' in row 4, among numbers" in str(raised.value)


def test_an_unnamed_column_is_a_feature_unless_it_names_the_rows():
    assert load(TABLE.rename(columns={"age": ""})).records.inputs.shape[1] == 5
    pay_first = TABLE.set_index("monthly pay").rename_axis(None).to_csv()
    assert load(pay_first).records.inputs[:, 0].tolist() == pytest.approx(TABLE["monthly pay"])
    joined = pd.concat([TABLE[:120], TABLE[120:].reset_index(drop=True)])
    for table in (TABLE.sample(frac=1, random_state=0), joined):
        assert list(load(table.to_csv()).records.columns) == ["age", "monthly pay", "city"]


def test_rows_that_are_all_wider_than_the_header_are_refused():
    with pytest.raises(InputError, match="rows of 7 cells under a header of 6"):
        load(TABLE.to_csv(index=False, float_format="%.2f").replace(".", ","))


@pytest.fixture
def chances():
    TABLE.to_csv("people.csv", index=False)
    return pd.Series(special.expit((TABLE["monthly pay"] - 2500) / 400).to_numpy(), TABLE["person"])


def true_class(chances):
    return np.log(np.where(TABLE["income"] == "high", chances, 1 - chances))


def test_predictions_as_percentages(leaklab, chances):
    job = (*OWN, "target=predictions", "target.path=p.csv", *LOSS)
    (100 * chances).map("{:.8f}%".format).to_frame("high").to_csv("p.csv")
    np.testing.assert_allclose(leaklab(*job).scores["loss"], true_class(chances), atol=1e-6)
    (100 * chances).to_frame("high").to_csv("p.csv")
    assert "a percentage or a logit" in leaklab(*job).err
    scores = leaklab(*job, "target.output=percentages").scores
    np.testing.assert_allclose(scores["loss"], true_class(chances))


def test_log_probabilities_with_minus_infinity_under_an_unnamed_index(leaklab, chances):
    chances[(TABLE["income"] == "high").to_numpy() & (chances > 0.9)] = 1
    job = (*OWN, "target=predictions", "target.path=p.csv", *LOSS)
    with np.errstate(divide="ignore"):
        logs = np.log(pd.DataFrame({"high": chances, "low": 1 - chances})).rename_axis(None)
    for table in (logs, chances.rename_axis(None).to_frame("high")):
        table[::-1].to_csv("p.csv")
        np.testing.assert_allclose(leaklab(*job).scores["loss"], true_class(chances), atol=1e-9)
    logs.reset_index(drop=True).to_csv("p.csv")
    assert "its first column only counts the rows" in leaklab(*job).err


def test_labels_with_leading_zeros_fit_a_model_trained_through_pandas(leaklab):
    codes = TABLE["income"].map({"high": "01", "low": "02"})
    TABLE.assign(income=codes).to_csv("people.csv", index=False)
    table = pd.read_csv("people.csv")
    joblib.dump(model := fitted(LogisticRegression(), table, ["monthly pay"]), "m.joblib")
    run = leaklab(*OWN, "target=file", "target.path=m.joblib", "target.trusted=true", *LOSS)
    chances = model.predict_proba(table[["monthly pay"]])[:, 0]
    np.testing.assert_allclose(run.scores["loss"], true_class(chances))


def test_members_of_a_class_that_the_model_lacks_are_refused():
    model = fitted(LogisticRegression(), TABLE, ["age"])
    table = TABLE.assign(income=TABLE["income"].mask(np.arange(200) < 9, "middle"))
    with pytest.raises(InputError, match="no output for the class 'middle'"):
        package.audit(model, table, "income", "in_train")


def test_parquet_with_binary_ids_or_nested_cells():
    ids = [bytes([255, number]) for number in range(200)]
    TABLE.assign(person=ids).to_parquet("a.parquet")
    file = UserFile(path="a.parquet", label="income", id="person")
    assert file.load(Path()).records.ids.tolist() == [own.hex() for own in ids]
    TABLE.assign(city=[[1, 2]] * 200).to_parquet("a.parquet")
    with pytest.raises(InputError, match="'city' holds lists"):
        file.load(Path())


def test_a_comma_in_a_name_gets_its_quoting(leaklab):
    TABLE.rename(columns={"income": "pay, net"}).to_csv("people.csv", index=False)
    job = ("dataset=file", "dataset.path=people.csv", *QUICK, *LOSS)
    assert """"dataset.label='pay, net'\"""" in leaklab(*job, "dataset.label=pay, net").err
    assert leaklab(*job, "dataset.label='pay, net'").status == 0
    for sweep in ((), ("-m",)):
        assert """"output_dir='a,b'\"""" in leaklab(*sweep, *QUICK, folder="a,b").err


@pytest.mark.parametrize("name", ["people.csv", "people.parquet"])
def test_a_file_that_cannot_fit_in_memory_is_refused_unread(monkeypatch, name):
    table = people(20_000).assign(city=np.arange(20_000).astype(str) + "x")
    table.to_parquet(name) if "parquet" in name else table.to_csv(name, index=False)
    monkeypatch.setattr(capacity, "WORTH_CHECKING", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: 540 << 20)
    assert len(read_table(Path(name), "income", ["city"]).table) == 20_000
    monkeypatch.delattr(text_file, "read_delimited")
    monkeypatch.delattr(pd, "read_parquet")
    with pytest.raises(InputError, match=f"Reading {name} needs about 0.6 GB"):
        read_table(Path(name), "income")


@given(
    st.lists(
        st.text('ab ,;"\n\té', min_size=1).map(lambda text: f"x{text}x"), min_size=4, max_size=9
    ),
    st.sampled_from(",;\t|"),
)
def test_any_text_that_pandas_writes_is_read_back(tmp_path_factory, cells, separator):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    table = pd.DataFrame({"label": np.arange(len(cells)) % 2, "note": cells, "size": 1})
    table.to_csv(path, sep=separator, index=False)
    assert read_table(path, "label").table["note"].tolist() == cells
