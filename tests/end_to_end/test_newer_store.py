"""A home that a later release of Headwater has used."""


def test_a_store_from_a_newer_release_is_refused_untouched(own_on_both):
    stage = own_on_both
    stage.command("variables", "set", "kept", "yes")
    stage.sql("UPDATE alembic_version SET version_num = '9999'")
    refused = stage.cli("up", stage.dags, "--port", 0, code=1)
    assert "newer" in refused.stderr
    assert stage.sql("SELECT version_num FROM alembic_version") == [("9999",)]
    assert stage.sql("SELECT dag_id FROM dag") == []
