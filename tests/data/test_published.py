import hashlib

import numpy as np
import pytest

from leaklab.data.named.adult import Adult
from leaklab.data.named.download import Source
from leaklab.data.named.location import Location
from leaklab.errors import InputError
from tests.generated import write_tar
from tests.helpers import free_port


def location_archive(path):
    write_tar(path, {"bangkok": b'"2",0,1\n"10",1,1\n"2",1,0\n'})
    return "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_named_set_downloads_once_with_a_progress_bar(file_server, tmp_path, monkeypatch, capsys):
    served, address = file_server
    source = Source(f"{address}/a.tgz", location_archive(served / "a.tgz"), "a.tgz")
    monkeypatch.setattr(Location, "sources", (source,))
    data = Location().load(tmp_path / "data")
    assert "100%" in capsys.readouterr().err
    assert (data.name, data.records.classes) == ("location", ("2", "10"))
    assert data.records.labels.tolist() == [0, 1, 0]
    (served / "a.tgz").unlink()
    assert Location().load(tmp_path / "data").records.digest == data.records.digest


def test_a_damaged_download_is_not_kept(file_server, tmp_path):
    served, address = file_server
    (served / "a.tgz").write_text("damaged")
    with pytest.raises(InputError, match="checksum"):
        Source(f"{address}/a.tgz", "sha256:" + "0" * 64, "a.tgz").fetch(tmp_path / "set")
    assert list((tmp_path / "set").iterdir()) == []


def test_a_failed_download_says_which_file_to_put_where(file_server, tmp_path):
    for url in (f"{file_server[1]}/a.tgz", f"http://127.0.0.1:{free_port()}/a.tgz"):
        with pytest.raises(InputError) as caught:
            Source(url, "sha256:" + "0" * 64, "a.tgz").fetch(tmp_path / "set")
        assert url in str(caught.value)
        assert f"save it as {tmp_path / 'set/a.tgz'}" in str(caught.value)


def test_another_file_in_its_place_is_left_alone_and_can_be_used_as_a_subset(tmp_path):
    path = tmp_path / "location/dataset_location.tgz"
    path.parent.mkdir()
    location_archive(path)
    with pytest.raises(InputError, match=r"dataset\.path="):
        Location().load(tmp_path)
    assert Location(path=path).load(tmp_path).name.endswith("altered copy, 3 records)")
    path.write_text("junk")
    with pytest.raises(InputError, match="not in the format of location"):
        Location(path=path).load(tmp_path)


def test_real_location(real_data):
    data = Location().load(real_data)
    assert (data.name, data.records.inputs.shape) == ("location", (5010, 446))
    counts = np.bincount(data.records.labels)
    assert (len(counts), counts.min(), counts.max()) == (30, 97, 308)


def test_real_adult(real_data):
    records = Adult().load(real_data).records
    assert records.inputs.shape == (32_561 + 16_281, 91)
    assert records.labels.sum() == 7_841 + 3_846
    assert (records.inputs.max(axis=0) == 1).all()
