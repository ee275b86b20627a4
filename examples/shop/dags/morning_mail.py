"""Mail the figures once revenue and ad costs are both in, and at 07:00 with whatever there is.

Ad costs come from a job outside, which posts an event whose `extra` is {"day": ..., "cents": ...}.
The mail is left in the folder `outbox`.
"""

from email.message import EmailMessage

from airflow.sdk import dag, task
from airflow.timetables.assets import AssetOrTimeSchedule
from airflow.timetables.trigger import CronTriggerTimetable
from common.assets import AD_COSTS, REVENUE
from common.storage import save, warehouse


def figures(revenue_cents, ad_cents):
    revenue = f"Revenue was {revenue_cents / 100:,.2f}."
    if ad_cents is None:
        return f"{revenue} Ad costs have not come yet."
    left_cents = revenue_cents - ad_cents
    return f"{revenue} Ads cost {ad_cents / 100:,.2f}, which leaves {left_cents / 100:,.2f}."


@dag(
    schedule=AssetOrTimeSchedule(
        timetable=CronTriggerTimetable("0 7 * * *", timezone="UTC"), assets=REVENUE & AD_COSTS
    ),
    max_active_runs=1,
)
def morning_mail():
    @task(inlets=[AD_COSTS])
    def write_mail(inlet_events):
        with warehouse() as database:
            query = "SELECT day, sum(cents) FROM revenue GROUP BY day ORDER BY day DESC"
            day, cents = database.execute(query).fetchone() or (None, None)
        costs = {e.extra.get("day"): e.extra.get("cents") for e in inlet_events[AD_COSTS]}
        mail = EmailMessage()
        mail["To"] = "team@example.com"
        mail["Subject"] = f"The shop on {day}" if day else "The shop"
        mail.set_content(figures(cents, costs.get(day)) if day else "There is no revenue yet.")
        save(f"outbox/{day or 'empty'}.eml", mail.as_string())

    write_mail()


morning_mail()
