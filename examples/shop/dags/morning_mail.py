"""Mail a day's figures once its revenue and ad costs are both in, or at 07:00 with what there is.

headwater.toml pairs the two by date, and makes 07:00 a deadline in place of a second run.
Ad costs come from a job outside, which posts an event with a data date and {"cents": ...}.
The mail is left in the folder `outbox`.
"""

from email.message import EmailMessage

from airflow.sdk import dag, task
from airflow.timetables.assets import AssetOrTimeSchedule
from airflow.timetables.trigger import CronTriggerTimetable
from common.assets import AD_COSTS, REVENUE
from common.storage import save, warehouse


def figures(revenue_cents, ad_cents):
    if revenue_cents is None:
        return "Revenue has not come yet."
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
    @task
    def write_mail(data_date, triggering_asset_events):
        day = data_date.isoformat()
        with warehouse() as database:
            query = "SELECT sum(cents) FROM revenue WHERE day = ?"
            (cents,) = database.execute(query, [day]).fetchone()
        costs = triggering_asset_events[AD_COSTS]
        mail = EmailMessage()
        mail["To"] = "team@example.com"
        mail["Subject"] = f"The shop on {day}"
        mail.set_content(figures(cents, costs[-1].extra["cents"] if costs else None))
        save(f"outbox/{day}.eml", mail.as_string())

    write_mail()


morning_mail()
