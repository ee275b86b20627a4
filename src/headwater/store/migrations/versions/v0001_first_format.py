"""The first format."""

from alembic import op

from headwater.store.schema import metadata

revision = "0001"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
    op.execute("CREATE VIEW dataset AS SELECT id, uri, extra, created_at, updated_at FROM asset")
    op.execute(
        "CREATE VIEW dataset_event AS SELECT id, asset_id AS dataset_id, extra, source_dag_id,"
        " source_task_id, source_run_id, source_map_index, timestamp FROM asset_event"
    )
