"""Each night, load yesterday's orders and build the revenue table. It knows no consumer."""

from datetime import UTC, datetime, timedelta

from airflow.sdk import Metadata, dag, task
from common.assets import ORDERS, REVENUE
from common.sources import orders_of
from common.storage import warehouse


@dag(schedule="@daily", start_date=datetime(2024, 1, 1, tzinfo=UTC), catchup=False)
def shop():
    @task(outlets=[ORDERS])
    def load_orders(dag_run, outlet_events):
        day = ((dag_run.logical_date or dag_run.run_after) - timedelta(days=1)).date().isoformat()
        orders = list(orders_of(day))
        with warehouse() as database:
            database.execute("DELETE FROM orders WHERE day = ?", [day])
            database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", orders)
        outlet_events[ORDERS].extra = {"rows": len(orders)}
        return day

    @task(outlets=[REVENUE])
    def build_revenue(day):
        with warehouse() as database:
            database.execute("DELETE FROM revenue WHERE day = ?", [day])
            database.execute(
                "INSERT INTO revenue SELECT day, product, count(*), sum(quantity * price_cents)"
                " FROM orders WHERE day = ? GROUP BY day, product",
                [day],
            )
        yield Metadata(REVENUE, {"data_date": day})

    build_revenue(load_orders())


shop()
