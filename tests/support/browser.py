"""Chromium, as found on the PATH, kept off the network and watched for complaints."""

import shutil
from contextlib import contextmanager

from tests.support.project import PASSWORD, PATIENCE_SECONDS

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def signed_in(url):
    """Gives a page, and the list that its errors and its requests to other origins go to."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_SECONDS * 500)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        page = browser.new_page(
            base_url=url, viewport={"width": 1360, "height": 860}, timezone_id="Asia/Tokyo"
        )
        page.set_default_timeout(PATIENCE_SECONDS * 500)
        complaints = []
        page.on("console", lambda m: m.type in ("error", "warning") and complaints.append(m.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda r: r.url.startswith(f"{url}/") or complaints.append(r.url))
        page.goto("/")
        page.get_by_label("User name").fill("admin")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{url}/")
        yield page, complaints
        browser.close()
