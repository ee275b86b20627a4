import os
import subprocess
import sys

import pytest
import yaml

from headwater.cli.main import main
from headwater.cli.streams import BackgroundWriter, write_or_drop
from headwater.model.assets import AssetDefinition, ByUri
from headwater.model.definitions import DagDefinition, Schedule, TaskDefinition
from tests.support.stocked import invoke, invoke_json, refusal

ORDERS = AssetDefinition("s3://shop/orders", "orders", named=True)


@pytest.fixture
def linked(stocked):
    outlet = TaskDefinition("load", outlets=(ByUri(ORDERS.uri),))
    stocked.add(DagDefinition("shop", "shop.py", (outlet,), assets=(ORDERS,)))
    for dag_id in ("finance", "mail"):
        schedule = Schedule(condition=ByUri(ORDERS.uri))
        stocked.add(DagDefinition(dag_id, "c.py", schedule=schedule), paused=dag_id == "mail")
    return stocked


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from headwater.cli.main import main\n"
        "main(['dags', 'trigger', '--help'], standalone_mode=False)\n"
        "heavy = {'sqlalchemy', 'fastapi', 'rich', 'pendulum', 'croniter', 'jinja2', 'yaml'}\n"
        "sys.exit(' '.join(heavy & set(sys.modules)) or None)"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_list_of_commands_imports_none_of_them():
    program = (
        "import sys; from headwater.cli.main import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "sys.exit(' '.join(m for m in sys.modules if m.startswith(('headwater.cli.', 'msgspec'))))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stderr.split() == ["headwater.cli.main"]
    assert all(f"\n  {name} " in result.stdout for name in main.commands)


def test_every_command_has_help_and_json():
    for name, entry in main.commands.items():
        assert entry.name == name
        for command in getattr(entry, "commands", {name: entry}).values():
            flags = {flag for parameter in command.params for flag in parameter.opts}
            assert command.help
            assert "--json" in flags or name == "python"


def test_mistakes_get_a_suggestion_and_no_traceback(folder):
    assert "Did you mean 'trigger'?" in refusal("dags", "triger", status=2)
    assert "There is no store" in refusal("dags", "list")
    (folder / "dags").mkdir()
    assert "Did you mean 'dags'?" in refusal("check", "dag")
    assert not (folder / ".headwater").exists()


def test_users_text_is_neither_markup_nor_a_terminal_escape(folder):
    invoke("pools", "set", "[bold]x[/red] :smile:", "1", "\x1b]0;title\x07")
    table = invoke("pools", "list").stdout
    assert "[bold]x[/red] :smile:" in table
    assert r"\x1b]0;title\x07" in table
    assert invoke_json("pools", "list")[1]["description"] == "\x1b]0;title\x07"


def test_airflows_output_flag_gives_the_same_document(linked):
    document = invoke_json("assets", "list")
    assert yaml.safe_load(invoke("datasets", "list", "-o", "yaml").stdout) == document
    assert (document[0]["producers"], document[0]["consumers"]) == (
        ["shop.load"],
        ["finance", "mail"],
    )


def test_each_event_shows_what_became_of_it_for_each_consumer(linked):
    invoke("events", "post", "orders", "--extra", '{"rows": 3}')
    [event] = invoke_json("events", "list", "S3://shop/orders/")
    assert event["extra"] == {"rows": 3}
    assert [(each["dag_id"], each["state"], each["reason"]) for each in event["deliveries"]] == [
        ("finance", "pending", None),
        ("mail", "dropped", "the DAG was paused"),
    ]
    assert "mail: dropped, as the DAG was paused" in invoke("events", "list").stdout
    assert "Did you mean 'orders'?" in refusal("events", "post", "ordres")


def test_materializing_an_asset_starts_its_producer(linked):
    assert invoke_json("assets", "materialize", "--name", "orders")["dag_id"] == "shop"


def test_a_reader_that_stalls_or_leaves_does_not_hold_up_the_writer():
    reading, writing = os.pipe()
    writer = BackgroundWriter(writing)
    for _ in range(20_000):
        writer.write("x" * 99 + "\n")
    assert os.read(reading, 3) == b"xxx"
    os.close(reading)
    write_or_drop(writing, "nobody reads this")
    writer.close()
    os.close(writing)
