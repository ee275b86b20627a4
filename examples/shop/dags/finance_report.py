"""Whenever the revenue table is updated, write the report for the day that was updated."""

from airflow.sdk import dag, task
from common.assets import REVENUE
from common.storage import save, warehouse


def report_for(day):
    with warehouse() as database:
        query = "SELECT product, orders, cents FROM revenue WHERE day = ? ORDER BY cents DESC"
        rows = database.execute(query, [day]).fetchall()
    rows.append(("total", sum(row[1] for row in rows), sum(row[2] for row in rows)))
    lines = [f"{name:<8} {orders:>4} orders {cents / 100:>10,.2f}" for name, orders, cents in rows]
    return "\n".join([f"Revenue for {day}", *lines, ""])


@dag(schedule=[REVENUE])
def finance_report():
    @task
    def write_report(triggering_asset_events):
        for day in {event.extra["data_date"] for event in triggering_asset_events[REVENUE]}:
            save(f"reports/{day}.txt", report_for(day))

    write_report()


finance_report()
