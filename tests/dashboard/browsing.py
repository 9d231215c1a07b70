"""Steps that a user takes in the browser."""

from playwright.sync_api import expect

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
ONLY_THIS_MACHINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=60_000)


def open_page(page, title):
    page.get_by_role("link", name=title).first.click()
    expect(page.get_by_role("heading", name=f"{title}: ")).to_be_visible()
    settle(page)


def settle(page):
    page.wait_for_selector("[data-test-script-state=notRunning]")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def figure(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def tick(page, name, count):
    page.get_by_role("checkbox", name=name).check()
    expect(page.get_by_text(f"{count} ticked").first).to_be_visible()
