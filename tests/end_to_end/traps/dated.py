"""Data dates and versions as tasks give and see them."""

from datetime import date

from evidence import events_in, note

from headwater import (
    DAG,
    Asset,
    AssetAlias,
    BashOperator,
    CronPartitionTimetable,
    Metadata,
    TriggerDagRunOperator,
    When,
    file_version,
    task,
)

first, second = Asset("test://dated/a"), Asset("test://dated/b")
given, alias = Asset("test://given/a"), AssetAlias("given")


@task
def see(data_date, data_dates, **context):
    events = [[event.data_date, event.version, event.warnings] for event in events_in(context)]
    note(context, day=data_date, days=data_dates, events=events, ds=context.get("ds"))


with DAG("source", schedule=None, data_date_offset="-1d"):
    BashOperator(task_id="make", bash_command="true", outlets=[first])

with DAG("relay", schedule=When([first], on_pause="keep")):
    BashOperator(task_id="make", bash_command="true", outlets=[second])

with DAG("sink", schedule=[second]):
    see()
    TriggerDagRunOperator(task_id="undated", trigger_dag_id="child")
    TriggerDagRunOperator(task_id="dated", trigger_dag_id="dated_child", logical_date="2020-01-01")

for dag_id in ("child", "dated_child"):
    with DAG(dag_id, schedule=None):
        see()

with DAG("by_month", schedule=CronPartitionTimetable("0 0 29 2 *", timezone="UTC")):
    see()

with DAG("giver", schedule=None):

    @task(outlets=[given, alias])
    def give(outlet_events):
        outlet_events[given].data_date = date(2024, 2, 1)
        outlet_events[given].version = file_version(__file__)
        yield Metadata(Asset("test://given/b"), alias=alias, data_date="2024-02-02", version=3)

    @task(outlets=[given])
    def garble():
        yield Metadata(given, data_date="01/02/2024")

    give()
    garble()

for dag_id, inputs in {"mixed": [given, alias], "undated": [Asset("test://undated/a")]}.items():
    with DAG(dag_id, schedule=inputs):

        @task
        def without_it(data_date="own", **context):
            print(context, dict(context))
            events = [[event.data_date, event.version] for event in events_in(context)]
            note(context, day=data_date, days=context["data_dates"], events=events)

        without_it()
        see()
        task(task_id="by_key")(lambda **context: context["data_date"])()
        task(task_id="optional")(lambda data_date=None: data_date)()
        BashOperator(task_id="template", bash_command="echo {{ data_date }}")

with DAG("macro", schedule=[second], user_defined_macros={"data_date": "own"}):
    BashOperator(task_id="template", bash_command="test {{ data_date }} = own")
