import os

import pytest

# So that a helper's assertion shows its values too. It has to come before they are imported.
pytest.register_assert_rewrite("support")

from support.program import DATA  # noqa: E402


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the real traces in ../shared/data are not here")
    return DATA


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if not report.skipped:
        return
    path, line, reason = report.longrepr
    report.longrepr = (path, line, f"{item.name}: {reason.removeprefix('Skipped: ')}")
    if os.environ.get("LOCKSTEP_SKIP_NOTHING"):
        report.outcome = "failed"
        report.longrepr = f"LOCKSTEP_SKIP_NOTHING forbids this. {reason}"
