import copy
import json
import uuid

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from headwater.sdk import serde
from headwater.sdk.exceptions import AirflowNotFoundException
from headwater.sdk.storage import ObjectStoragePath


def test_a_remote_path_is_built_with_no_driver_and_no_connection():
    path = ObjectStoragePath("s3://lake@bucket/raw/") / "day.csv"
    assert (path.conn_id, path.bucket, path.key) == ("lake", "bucket", "raw/day.csv")
    assert str(path.with_suffix(".json")) == "s3://lake@bucket/raw/day.json"
    assert path == ObjectStoragePath("s3://bucket/raw/day.csv", conn_id="lake")
    assert path != ObjectStoragePath("s3://bucket/raw/day.csv")


def test_a_path_survives_xcom_and_copying():
    path = ObjectStoragePath("s3://lake@bucket/key")
    assert serde.loads(serde.dumps(path)) == copy.deepcopy(path) == path


def test_local_files_are_written_listed_and_moved(tmp_path):
    base = ObjectStoragePath(f"file://{tmp_path}", conn_id="local")
    (base / "in").mkdir()
    with (base / "in/a.txt").open("w") as stream:
        stream.write("hello")
    (base / "in/a.txt").move_into(base)
    assert sorted(each.name for each in base.iterdir()) == ["a.txt", "in"]
    assert ((base / "a.txt").read_text(), (base / "a.txt").size()) == ("hello", 5)


def test_a_folder_moves_between_stores_only_when_asked_to_recurse(tmp_path):
    source = ObjectStoragePath(f"memory://one@{uuid.uuid4()}/source")
    target = ObjectStoragePath(f"memory://two@{uuid.uuid4()}/target")
    (source / "deep/a.txt").write_text("a")
    with pytest.raises(IsADirectoryError, match="recursive=True"):
        source.move(target)
    source.move(target, recursive=True)
    (target / "deep/a.txt").copy(str(tmp_path / "a.txt"))
    assert (tmp_path / "a.txt").read_text() == "a"
    assert not (source / "deep/a.txt").exists()


@pytest.mark.filterwarnings("ignore:UPath")
def test_the_connection_configures_the_driver_at_the_first_io(monkeypatch):
    class Vault(MemoryFileSystem):
        protocol = "vault"

    fsspec.register_implementation("vault", Vault, clobber=True)
    with pytest.raises(AirflowNotFoundException, match="safe"):
        ObjectStoragePath("vault://safe@box/a").exists()
    connection = {"conn_type": "vault", "login": "me", "extra": {"tier": "cold"}}
    monkeypatch.setenv("AIRFLOW_CONN_SAFE", json.dumps(connection))
    path = ObjectStoragePath("vault://safe@box") / "a"
    assert path.fs.storage_options == {"username": "me", "tier": "cold"}
