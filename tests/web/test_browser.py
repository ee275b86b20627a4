"""One `up` and one Chromium, used as a person would."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import find_chromium, signed_in
from tests.support.morning import SHOP

pytestmark = pytest.mark.skipif(
    find_chromium() is None, reason="Chromium is not on the PATH (apt-get install chromium)"
)


def press(page, name):
    page.locator("main .button", has_text=re.compile(rf"^{name}$")).click()


def trigger(page, dag_id, run_id):
    page.goto(f"/dags/{dag_id}/trigger")
    page.get_by_label("Run id").fill(run_id)
    press(page, "Trigger")


def the_morning(project, server, page):
    trigger(page, "load_orders", "today")
    expect(page.locator("#head .badge")).to_have_text("Failed")
    server.post("shop://ads/costs")

    page.goto("/")
    waiting = page.locator(".concern[data-key=send_report]")
    expect(waiting).to_contain_text("Root cause: task load_orders.extract failed")
    expect(page.locator(".concern", has_text="Late")).to_contain_text("orders-db refused")
    expect(page.locator(".concern", has_text="Broken")).to_contain_text("pricing_sdk")
    waiting.get_by_role("link", name="send_report", exact=True).click()
    expect(page.locator("#condition")).to_contain_text("shop://warehouse/revenue missing")
    expect(page.locator("#condition")).to_contain_text("shop://ads/costs arrived")
    page.get_by_role("link", name="Open the log").click()
    expect(page.locator(".log")).to_contain_text("ConnectionError: orders-db refused")


def clearing(project, server, page):
    (project.out / "outage").unlink()
    press(page, "Clear")
    preview = page.locator("#preview")
    expect(preview).to_contain_text("2 task instances will change")
    expect(preview).to_contain_text(re.compile(r"Delivered to\s*build_revenue"))
    page.get_by_label("Quietly").check()
    expect(preview).to_contain_text("Nobody, as the run is quiet")
    page.get_by_label("Quietly").uncheck()
    expect(preview).to_contain_text(re.compile(r"Further down\s*send_report"))
    assert project.run_states("load_orders") == ["failed"]
    press(page, "Clear")
    expect(page.locator("#timeline")).to_contain_text("shop://mail/report")
    project.wait_for_runs("send_report", "success")

    page.goto("/dags/load_orders/runs/today/clear?cascade=1")
    expect(preview).to_contain_text("Then 2 runs downstream")
    press(page, "Clear")
    project.wait_for(
        lambda: project.sql("SELECT count(*) FROM asset_event") == [(7,)], "the cascade"
    )
    project.wait_for_runs("send_report", "success")

    page.goto("/dags/load_orders/runs/today/tasks/extract")
    expect(page.locator(".log")).to_contain_text("Starting try 3")
    page.get_by_role("link", name="Attempt 1").click()
    expect(page.locator(".log")).to_contain_text("orders-db refused")


def triggering_with_a_live_log(project, server, page):
    page.goto("/dags/export")
    press(page, "Trigger")
    page.get_by_label("rows").fill("25")
    page.get_by_label("format").select_option(label="parquet")
    page.get_by_label("note").fill("<img src=x>")
    press(page, "Trigger")
    page.get_by_role("link", name="write", exact=True).click()
    expect(page.locator(".log")).to_contain_text("writing 25 parquet <img src=x>")
    expect(page.locator("#head .badge")).to_have_text("Running")
    (project.out / "go").touch()
    expect(page.locator(".log")).to_contain_text("all written")
    expect(page.locator("#head .badge")).to_have_text("Success")
    assert page.locator(".log").inner_text().count("writing 25") == 1


def a_live_graph_keeps_the_readers_place(project, server, page):
    page.goto("/graph")
    expect(page.locator(".gate")).to_have_text(["OR", "AND"])
    expect(page.locator(".canvas .edge.sensor, .canvas .edge.trigger")).to_have_count(2)
    scene, node = page.locator(".scene"), page.locator("a.node", has_text="ad_estimate")
    fitted = scene.get_attribute("transform")
    page.get_by_label("Zoom in").click()
    page.keyboard.press("/")
    page.keyboard.type("estim")
    place = scene.get_attribute("transform")
    assert place != fitted
    expect(node).to_contain_text("no events")
    server.post("shop://ads/estimate")
    expect(node).to_contain_text("pending")
    assert scene.get_attribute("transform") == place
    expect(page.locator("#graph-search")).to_be_focused()
    expect(page.locator("#graph-search")).to_have_value("estim")
    expect(page.locator("a.node:not(.dimmed)")).to_have_count(1)

    node.click()
    expect(page.locator(".panel")).to_contain_text("shop://ads/estimate")
    assert scene.get_attribute("transform") == place
    press(page, "Downstream")
    expect(page.locator("a.node")).to_have_count(5)


def a_live_list_keeps_scroll_and_focus(project, server, page):
    page.set_viewport_size({"width": 390, "height": 300})
    page.goto("/events")
    rows = page.locator("tbody tr")
    count, last = rows.count(), rows.last.get_by_role("link").first
    last.focus()
    server.post("shop://ads/estimate")
    expect(rows).to_have_count(count + 1)
    expect(last).to_be_focused()
    expect(last).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.set_viewport_size({"width": 1360, "height": 860})


def preferences_and_keys(project, server, page):
    page.goto("/dags/load_orders/runs/today")
    time = page.locator(".facts time").first
    hour = int(time.get_attribute("datetime")[11:13])
    expect(time).to_contain_text(f" {(hour + 9) % 24:02}:")
    page.get_by_role("button", name="UTC").click()
    page.get_by_role("button", name="Dark").click()
    page.reload()
    expect(time).to_have_text(re.compile(rf" {hour:02}:.* UTC"))
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
    page.keyboard.type("gd")
    page.wait_for_url("**/dags")
    page.keyboard.type("jjj")
    page.keyboard.press("k")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("build_revenue")
    page.goto("/dags/load_orders/docs")
    expect(page.locator(".prose")).to_contain_text("<b>raw</b>")


@pytest.mark.timeout(400)
def test_a_morning_in_the_browser(project):
    """One test, so that parallel workers do not each start a scheduler and a browser."""
    project.write("shop.py", SHOP)
    project.write("pricing.py", "from airflow import DAG\nimport pricing_sdk\n")
    (project.out / "outage").touch()
    server = project.up()
    with signed_in(server.url) as (page, complaints):
        for step in (
            the_morning,
            clearing,
            triggering_with_a_live_log,
            a_live_graph_keeps_the_readers_place,
            a_live_list_keeps_scroll_and_focus,
            preferences_and_keys,
        ):
            step(project, server, page)
            assert complaints == [], step.__name__
        server.stop()
    assert "Traceback" not in server.output().partition("Headwater is up")[2]
