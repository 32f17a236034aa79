import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaklab.data.dataset import Data
from leaklab.data.splits.membership import Splitter
from leaklab.errors import InputError
from tests.helpers import noise


@given(st.integers(4, 300), st.integers(0, 2**40))
def test_default_split_is_a_quarter_a_quarter_and_the_rest(count, seed):
    split = Splitter().split(Data("x", noise(count)), seed)
    assert sorted(split.rows) == list(range(count))
    assert split.is_member.sum() == (~split.is_member).sum() == count // 4
    assert (split.records.ids == split.rows).all()


def test_order_of_candidates_says_nothing_even_if_the_file_is_sorted():
    stated = np.arange(4000) < 2000
    split = Splitter().split(Data("x", noise(4000), stated), 0)
    assert (stated[split.rows] == split.is_member).all()
    assert abs(np.corrcoef(np.arange(4000), split.is_member)[0, 1]) < 4 / np.sqrt(4000)


def test_counts_are_honoured_or_refused():
    data = Data("x", noise(100))
    assert Splitter(members=80).split(data, 0).is_member.mean() == 0.8
    with pytest.raises(InputError, match=r"do not fit in 100 rows\. Lower split\.members"):
        Splitter(members=80, non_members=21).split(data, 0)


def test_only_duplicates_that_cross_the_split_are_marked():
    records = noise(8)
    records.labels[:] = 0
    records.inputs[[1, 4]] = records.inputs[0]  # two members and a non-member
    records.inputs[3] = records.inputs[2]  # members only
    records.inputs[5], records.labels[5] = records.inputs[2], 1  # another label
    split = Splitter().split(Data("x", records, np.arange(8) < 4), 0)
    assert sorted(split.rows[split.duplicated()]) == [0, 1, 4]
