from pathlib import Path

import pytest

from headwater.model.errors import InvalidError
from headwater.project.settings import load_settings, remember_dags_folder


def test_a_full_disk_stops_only_a_change_of_folder_and_is_left_no_litter(tmp_path, monkeypatch):
    def no_space(path, data):
        path.touch()
        raise OSError(28, "No space left on device")

    (other := tmp_path / "other").mkdir()
    same, moved = (load_settings(dags, home=tmp_path / "home") for dags in (tmp_path, other))
    remember_dags_folder(same, replace=True)
    monkeypatch.setattr(Path, "write_bytes", no_space)
    remember_dags_folder(same, replace=True)
    with pytest.raises(InvalidError, match="No space left"):
        remember_dags_folder(moved, replace=True)
    assert [each.name for each in (tmp_path / "home").iterdir()] == ["dags-folder"]
