"""What a real task process reports and logs, with the test in the scheduler's place."""

import os
import re
import signal
from datetime import UTC, datetime, timedelta

import pytest

from headwater.model.assets import ByName, ByUri
from headwater.model.events import NewEvent
from headwater.model.jobs import TaskReport
from headwater.model.notices import Asked
from tests.support.executor import MOMENT, Driver

DAGS = """
import datetime as dt, logging, multiprocessing, os, subprocess, sys, time
from airflow.exceptions import AirflowFailException, AirflowSkipException
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import (
    DAG, Asset, AssetAlias, BaseOperator, ExceptionRetryPolicy, Metadata, RetryAction, RetryRule,
    Variable, task,
)

orders, costs = Asset("orders", "s3://shop/orders"), Asset("s3://shop/costs")
daily, latest = AssetAlias("daily"), AssetAlias("latest")
early = logging.getLogger("early")
early.addHandler(logging.StreamHandler())
early.propagate = False

def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}

BAD_EXTRAS = {
    "nan": lambda: {"mean": float("nan")},
    "date": lambda: {"days": [dt.date(2024, 3, 1)]},
    "list": lambda: [1],
    "deep": lambda: nested(150),
    "large": lambda: {"text": "x" * 2_000_000},
    "surrogate": lambda: {"name": "\\udc80"},
}

class Stubborn(BaseOperator):
    def execute(self, context):
        Variable.get(f"pids {os.getpid()}", None)
        while True:
            try:
                time.sleep(60)
            except Exception:
                pass

    def on_kill(self):
        print("on_kill ran")

class Yielding(BaseOperator):
    def pre_execute(self, context):
        yield Metadata(orders, {"before": 1})

    def execute(self, **kwargs):
        yield Metadata(orders, {"during": 2})
        return "done"

    def post_execute(self, context, result=None):
        context["outlet_events"][orders].extra["after"] = result

def fail(error):
    raise error

def square(x):
    return x * x

with DAG("d", params={"region": "north"}):
    def add(name, function, **options):
        PythonOperator(task_id=name, python_callable=function, **options)

    def talk(token):
        print("printed", Variable.get("api_key"))
        logging.getLogger("mine").info("logged %s", Variable.get("api_key"))
        early.warning("early %s", Variable.get("api_key"))
        subprocess.run(["echo", "from a child"], check=True)
        sys.stderr.write("unfinished")
        raise ValueError("rejected " + Variable.get("api_key"))

    add("talk", talk, op_kwargs={"token": "plain-text"}, op_args=[], templates_dict={
        "url": "https://x/?k={{ var.value.api_key }}", "region": "{{ params.region }}"})
    add("long", lambda text: None, op_args=["{{ 'x' * 4090 }}{{ var.value.api_key }}" * 2])
    add("skip", lambda: fail(AirflowSkipException("nothing new")), outlets=[orders])
    add("final", lambda ti: ti.xcom_push("seen", 1) or fail(AirflowFailException("no")))
    add("exit", lambda: sys.exit(0))
    add("object", lambda: object(), outlets=[orders])
    add("huge", lambda: "x" * 50 * 2**20, outlets=[orders])
    add("outputs", lambda: {"a": 1, "b": (2,)}, multiple_outputs=True)
    add("not_outputs", lambda: [1], multiple_outputs=True)
    add("unpushed", lambda: object(), do_xcom_push=False)
    add("own", lambda ti: ti.xcom_push("k", {1}) or ti.xcom_pull(key="k") == {1})
    add("named", lambda ti: ti.get_template_context().update(label="north"),
        map_index_template="{{ label | upper }}")
    add("variables", lambda: {k: v for k, v in os.environ.items() if k.startswith("AIRFLOW_CTX")})

    def pooled():
        with multiprocessing.get_context("fork").Pool(2) as pool:
            return pool.map(square, [2, 3])

    add("pooled", pooled)
    add("ds_key", lambda **context: context["ds"])
    add("ds_named", lambda ds: ds)
    add("ds_template", print, op_args=["{{ data_interval_start | ds }}"])
    add("ds_retired", print, op_args=["{{ execution_date }}"])
    add("ds_optional", lambda text, ds="none", **c: [text, ds, c.get("ts"), "logical_date" in c],
        op_args=["{{ ds | default('undated') }}"])

    @task
    def ds_decorated(logical_date):
        return logical_date

    ds_decorated()
    Stubborn(task_id="slow", execution_timeout=dt.timedelta(milliseconds=50))
    Stubborn(task_id="endless")
    Yielding(task_id="yielding", outlets=[orders])

    for name, make in BAD_EXTRAS.items():
        def set_extra(outlet_events, make=make):
            outlet_events[orders].extra = make()

        add(f"set_{name}", set_extra, outlets=[costs, orders])

    @task(outlets=[orders])
    def yield_list():
        yield Metadata(orders, ["a"])

    @task(outlets=[orders, costs, orders, Asset.ref(name="stock"), "a lineage entity"])
    def produce(*, outlet_events):
        yield Metadata(orders, {"rows": 3})
        outlet_events["orders"].extra["text"] = "{{ 1 + 1 }}"
        outlet_events[Asset("stock", "s3://shop/stock")].extra = {"items": (1, 2)}
        outlet_events[Asset("s3://shop/other")].extra = {"lost": True}

    @task(outlets=[daily, latest, AssetAlias("unused")])
    def aliased(outlet_events):
        day = Asset("s3://shop/day1", extra={"own": 1})
        yield Metadata(day, {"n": 1}, alias=daily)
        outlet_events[latest].add(day, extra={"n": 1})
        outlet_events["latest"].add(Asset("s3://shop/day2"))

    @task(outlets=[orders, costs])
    def partitioned(outlet_events):
        outlet_events[orders].add_partitions(["b", "a", "b"])

    yield_list(), produce(), aliased(), partitioned()

    policy = ExceptionRetryPolicy([
        RetryRule(PermissionError, RetryAction.FAIL, reason="no access"),
        RetryRule("builtins.OSError", retry_delay=dt.timedelta(seconds=7)),
        RetryRule(KeyError, RetryAction.RESCHEDULE, dt.timedelta(hours=1), max_reschedules=2),
    ])
    for error in (PermissionError, TimeoutError, KeyError, ValueError):
        add(error.__name__, lambda error=error: fail(error()), retry_policy=policy, retries=1)

    @task
    def each(x):
        return x

    for name, value in {"text": "abc", "nothing": None, "wide": [0] * 10_001, "list": [1]}.items():
        each.expand(x=task(task_id=f"gives_{name}")(lambda value=value: value)())
"""

ORDERS, COSTS = ByUri("s3://shop/orders"), ByUri("s3://shop/costs")


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with Driver(tmp_path_factory.mktemp("attempts")) as driver:
        driver.write("d.py", DAGS)
        driver.variables["api_key"] = "key-12345"
        driver.start()
        assert not driver.loads["d.py"].errors
        yield driver


def begin(driver, task_id, **run_fields):
    ticket = driver.fork("d.py").ticket
    driver.executor.send(ticket, driver.job(ticket, "d", task_id, **run_fields))
    return ticket


def end_of(driver, ticket):
    driver.exit_of(ticket)
    log = (driver.root / "home" / f"{ticket}.log").read_text()
    asked = [each.question for each in driver.told(Asked, ticket)]
    reports = [each for each in asked if isinstance(each, TaskReport)]
    assert len(reports) == 1, log
    return reports[0], log


def attempt(driver, task_id, **run_fields):
    return end_of(driver, begin(driver, task_id, **run_fields))


def test_the_log_has_all_output_with_times_and_only_the_authors_frames(driver):
    _, log = attempt(driver, "talk")
    for line in ("printed ***", "INFO logged ***", "early ***", "unfinished"):
        assert re.search(rf"^\[[-\d]+ [:.\d]+Z\] {re.escape(line)}$", log, re.M), log
    assert "\nfrom a child\n" in log
    assert re.findall(r'File ".*/(.*)", line \d+, in (\w+)', log) == [("d.py", "talk")]


def test_secrets_are_masked_in_the_reason_and_the_rendered_fields(driver):
    report, log = attempt(driver, "talk")
    assert "key-12345" not in log
    assert (report.outcome, report.may_retry, report.reason) == (
        ("failed", True, "ValueError: rejected ***")
    )
    assert report.rendered_fields == {
        "op_args": [],
        "op_kwargs": {"token": "***"},
        "templates_dict": {"url": "https://x/?k=***", "region": "north"},
    }


def test_a_long_field_is_cut_without_leaving_part_of_a_secret(driver):
    shown = attempt(driver, "long")[0].rendered_fields["op_args"]
    assert shown.endswith("xxx***x... (cut)")


def test_a_skip_has_a_reason_and_no_event(driver):
    report, _ = attempt(driver, "skip")
    assert (report.outcome, report.reason, report.events) == ("skipped", "nothing new", ())


def test_a_final_failure_still_sends_its_xcoms(driver):
    report, _ = attempt(driver, "final")
    assert (report.outcome, report.may_retry, report.xcoms) == ("failed", False, {"seen": "1"})


@pytest.mark.parametrize(
    ("task_id", "reason"),
    [
        ("exit", "The task called sys.exit()"),
        ("object", "return value cannot be stored: a value of type object"),
        ("huge", "past the limit of 50,331,648 for an XCom"),
        ("not_outputs", "must return a dict, not list"),
        ("set_nan", "event for 's3://shop/orders' is not JSON: ['mean'] is nan"),
        ("set_date", "['days'][0] is of type date. Pass its isoformat()"),
        ("set_list", "must be a dict, not list"),
        ("set_deep", "nested more than 100 deep"),
        ("set_large", "past the limit of 1,048,576"),
        ("set_surrogate", "is not JSON"),
        ("yield_list", "must be a dict, not list"),
        ("gives_text", "is mapped over this task's result, which is a str"),
        ("gives_nothing", "is mapped over this task's result, and there is none"),
        ("gives_wide", "10,001 items; the limit is 10,000"),
        ("ds_key", "'ds' is not set: the manual run 'manual' has no logical date. Use `dag_run."),
        ("ds_named", "'ds' is not set"),
        ("ds_decorated", "'logical_date' is not set"),
        ("ds_template", "'data_interval_start' is not set"),
        ("removed", "no longer has the task 'removed'"),
    ],
)
def test_a_fault_fails_the_task_with_a_clear_reason_and_no_event(driver, task_id, reason):
    report, _ = attempt(driver, task_id)
    assert (report.outcome, report.events) == ("failed", ())
    assert reason in report.reason


def test_a_date_that_airflow_3_removed_says_so(driver):
    report, _ = attempt(driver, "ds_retired", logical_date=MOMENT)
    assert "'execution_date' was removed in Airflow 3" in report.reason


@pytest.mark.parametrize(
    ("task_id", "xcoms", "length"),
    [
        ("unpushed", {}, None),
        ("gives_list", {"return_value": "[1]"}, 1),
        ("pooled", {"return_value": "[4,9]"}, 2),
        ("own", {"k": '{"__type__":"set","value":[1]}', "return_value": "true"}, -1),
        ("ds_optional", {"return_value": '["undated","none",null,false]'}, 4),
    ],
)
def test_results(driver, task_id, xcoms, length):
    report, log = attempt(driver, task_id)
    assert (report.outcome, report.xcoms, report.result_length) == ("success", xcoms, length), log


def test_multiple_outputs_are_pushed_apart_and_whole(driver):
    assert set(attempt(driver, "outputs")[0].xcoms) == {"a", "b", "return_value"}


def test_the_map_index_name_sees_what_the_task_put_in_the_context(driver):
    assert attempt(driver, "named")[0].rendered_map_index == "NORTH"


def test_the_environment_says_which_attempt_this_is(driver):
    text = attempt(driver, "variables", logical_date=MOMENT)[0].xcoms["return_value"]
    assert '"AIRFLOW_CTX_TASK_ID":"variables"' in text
    assert '"AIRFLOW_CTX_LOGICAL_DATE":"2024-03-01T00:00:00+00:00"' in text


def test_a_time_out_cannot_be_swallowed_and_calls_on_kill(driver):
    report, log = attempt(driver, "slow")
    assert (report.outcome, report.may_retry, log.count("on_kill ran")) == ("failed", True, 1)
    assert "ran past its execution_timeout" in report.reason


def test_sigterm_calls_on_kill_and_is_reported(driver):
    ticket = begin(driver, "endless")
    os.kill(driver.signal_from(ticket)[0], signal.SIGTERM)
    report, log = end_of(driver, ticket)
    assert (report.outcome, log.count("on_kill ran")) == ("failed", 1)
    assert "SIGTERM" in report.reason


def test_each_outlet_gets_one_event_with_its_extra_as_written(driver):
    report, log = attempt(driver, "produce")
    assert report.events == (
        NewEvent(ORDERS, extra={"rows": 3, "text": "{{ 1 + 1 }}"}),
        NewEvent(COSTS),
        NewEvent(ByName("stock"), extra={"items": [1, 2]}),
    )
    assert "'s3://shop/other' is not among this task's outlets" in log


def test_an_operators_own_methods_may_yield_metadata(driver):
    report, _ = attempt(driver, "yielding")
    assert report.events == (NewEvent(ORDERS, extra={"before": 1, "during": 2, "after": "done"}),)


def test_one_asset_and_extra_through_two_aliases_is_one_event(driver):
    first, second = attempt(driver, "aliased")[0].events
    assert (first.asset.value, first.aliases, first.extra, first.definition.extra) == (
        ("s3://shop/day1", ("daily", "latest"), {"n": 1}, {"own": 1})
    )
    assert (second.definition.uri, second.aliases) == ("s3://shop/day2", ("latest",))


def test_events_are_in_the_runs_partition_unless_the_task_names_others(driver):
    report, _ = attempt(driver, "partitioned", partition_key="a", partition_date=MOMENT)
    assert [(e.asset, e.partition_key, e.partition_date) for e in report.events] == [
        (ORDERS, "a", MOMENT),
        (ORDERS, "b", None),
        (COSTS, "a", MOMENT),
    ]


@pytest.mark.parametrize(
    ("error", "may_retry", "delay"),
    [
        ("PermissionError", False, None),
        ("TimeoutError", True, timedelta(seconds=7)),
        ("ValueError", True, None),
    ],
)
def test_a_retry_policy_decides_by_the_first_rule_that_matches(driver, error, may_retry, delay):
    report, _ = attempt(driver, error)
    assert (report.outcome, report.may_retry, report.retry_delay) == ("failed", may_retry, delay)


def test_a_retry_policy_may_reschedule(driver):
    report, _ = attempt(driver, "KeyError")
    assert (report.outcome, report.deferral.count) == ("rescheduled", 1)
    assert timedelta(minutes=55) < report.wake_at - datetime.now(UTC) < timedelta(hours=1)
