"""`db rotate-key`."""

import socket
import stat
from contextlib import closing
from datetime import UTC, datetime

import pytest

from headwater.app.stores import open_store
from headwater.model.errors import UnavailableError
from headwater.model.secrets import Variable
from headwater.model.waits import Deferral
from headwater.operations.key_rotation import rotate_key
from headwater.project.settings import load_settings
from headwater.store import installation, leases, schedulers, secrets, tasks
from headwater.store.cipher import Cipher
from headwater.store.database import Database
from headwater.store.schema import asset_policy
from tests.support.lived import KEY, opened
from tests.support.stocked import invoke, invoke_json, refusal


@pytest.fixture
def key_file(lived_file, home, monkeypatch):
    monkeypatch.delenv("HEADWATER_SECRET_KEY")
    (home / "secret.key").write_text(f"{KEY}\n")
    return home / "secret.key"


def drop_old_keys(key_file):
    key_file.write_text(key_file.read_text().split(",")[0])


def test_keys_in_the_setting_are_rotated(lived_url, monkeypatch):
    with opened(lived_url) as database, database.write() as tx:
        row = {"uri": "a", "file": "a.py", "policy": {}}
        tx.execute(asset_policy.insert(), row | {"sealed_urls": {"chat": tx.cipher.seal("x://y")}})
    monkeypatch.setenv("HEADWATER_DB", lived_url)
    assert "NEW,OLD" in refusal("db", "rotate-key")
    monkeypatch.setenv("HEADWATER_SECRET_KEY", "new")
    assert "is not the one that encrypted it" in refusal("db", "rotate-key")
    monkeypatch.setenv("HEADWATER_SECRET_KEY", f"new, {KEY}")
    done = invoke_json("db", "rotate-key")
    assert done["re_encrypted"] == done["secrets"] >= 3
    assert invoke_json("db", "rotate-key")["re_encrypted"] == 0
    monkeypatch.setenv("HEADWATER_SECRET_KEY", "new")
    assert invoke_json("db", "verify")["ok"]
    assert invoke("variables", "get", "region").stdout == "north\n"
    monkeypatch.setenv("HEADWATER_SECRET_KEY", KEY)
    assert "is not the one that encrypted it" in refusal("variables", "get", "region")


def test_a_running_process_follows_the_key_file(key_file):
    with closing(open_store(load_settings(None))) as running:
        with running.read() as tx:
            assert secrets.get_variable(tx, "region").value == "north"
        assert invoke_json("db", "rotate-key")["keys"] == 2
        with running.write() as tx:
            assert secrets.get_variable(tx, "region").value == "north"
            secrets.put_variable(tx, Variable("later", "on"))
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    drop_old_keys(key_file)
    assert KEY not in key_file.read_text()
    assert invoke_json("db", "verify")["ok"]


@pytest.mark.parametrize("commits", [1, 2])
def test_a_rotation_that_is_cut_off_loses_nothing(key_file, commits):
    class Failing(Database):
        left = commits

        def write(self):
            self.left -= 1
            if self.left < 0:
                raise UnavailableError("The power is off.")
            return super().write()

    failing = Failing(load_settings(None).db_url, Cipher(None, key_file))
    with closing(failing), pytest.raises(UnavailableError):
        rotate_key(failing, datetime.now(UTC))
    assert invoke_json("db", "verify")["ok"]
    invoke("db", "rotate-key")
    drop_old_keys(key_file)
    assert invoke_json("db", "verify")["ok"]


def test_a_missing_or_empty_key_file_is_named_and_not_replaced(key_file):
    key_file.write_text("\n")
    assert f"There is no key in {key_file}" in refusal("variables", "set", "a", "b")
    key_file.unlink()
    assert f"{key_file} is missing" in refusal("db", "rotate-key")
    assert not key_file.exists()


def test_a_key_file_is_not_rotated_behind_another_machine(key_file, lived_file):
    with opened(f"sqlite:///{lived_file}") as database, database.write() as tx:
        leases.write_lease(tx, leases.Lease("one", "far.test", 7, datetime.now(UTC), True, "", 32))
    assert "runs on far.test" in refusal("db", "rotate-key")
    assert key_file.read_text() == f"{KEY}\n"


def test_nor_behind_a_standby_on_another_machine(key_file, postgres):
    invoke("db", "copy", url := postgres.new_database())
    here = leases.Lease("one", socket.gethostname(), 7, datetime.now(UTC), True, "", 32)
    with opened(url) as database, database.write() as tx:
        leases.write_lease(tx, here)
        schedulers.enrol(tx, "two", "far.test", 8, "its sessions", 600)
    assert "runs on far.test" in refusal("db", "rotate-key", "--db", url)
    assert key_file.read_text() == f"{KEY}\n"


def test_after_a_lost_key_only_what_is_still_needed_must_be_set_again(key_file, lived_file):
    with opened(f"sqlite:///{lived_file}") as database, database.write() as tx:
        tasks.keep_deferral(tx, 1, Deferral())
        installation.keep_witness(tx)
    key_file.unlink()
    invoke("variables", "set", "region", "south")
    [breach] = invoke_json("db", "verify", status=1)["breaches"]
    assert breach["rows"] == [{"conn_id": "warehouse"}]
    invoke("connections", "delete", "warehouse")
    assert invoke_json("db", "rotate-key")["re_encrypted"] == 1
    assert invoke_json("db", "verify")["ok"]
