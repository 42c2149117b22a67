"""The leaderboard in a real browser, from file://."""

import os

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.program import copy_example, need_tool, process
from support.synthetic import write_job

MARKUP = "<img src=x onerror=alert(1)>"
CARD = f"workload:\n  model:\n    model_family: '</script><!--{MARKUP}'\n"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    root = tmp_path_factory.mktemp("site")
    write_job(root / "in/long", layers=30, steps=3)
    write_job(root / "in/no-steps", step_marks=False)
    write_job(root / "in/short", layers=1, steps=3)
    (copy_example(root / "in" / MARKUP) / "workload_card.yaml").write_text(CARD)
    output = process(root / "in", out=root / "out")

    options = webdriver.ChromeOptions()
    options.binary_location = need_tool("chromium")
    for flag in [
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
        "window-size=1400,900",
    ]:
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(service=Service(need_tool("chromedriver")), options=options) as browser:
        browser.get((output.folder / "site/index.html").as_uri())
        yield browser


def run_names(page):
    return [cell.text for cell in page.find_elements(By.CSS_SELECTOR, "#runs tbody td:first-child")]


def test_a_heading_sorts_by_value_with_missing_values_last(page):
    heading = page.find_element(By.XPATH, "//button[text()='Step time']")
    heading.click()
    assert run_names(page) == ["short", MARKUP, "long", "no-steps"]
    heading.click()
    assert run_names(page) == ["long", MARKUP, "short", "no-steps"]


def test_a_missing_value_has_its_reason(page):
    assert page.find_elements(By.XPATH, "//tr[td='no-steps']/td[contains(@title, 'marks no steps')]")


def test_findings_come_first_and_users_text_stays_text(page):
    assert f"{MARKUP}: rank 3" in page.find_element(By.CSS_SELECTOR, "main section").text
    assert f"</script><!--{MARKUP}" in page.find_element(By.ID, "runs").text
    assert page.find_elements(By.TAG_NAME, "img") == []
    assert page.get_log("browser") == []
