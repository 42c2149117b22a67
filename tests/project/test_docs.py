"""The docs say what the program does."""

import json
import re
import sys

import h5py
import pytest

from support.program import EXAMPLES, PROJECT, lockstep, process, run

PAGES = [PROJECT / "README.md", PROJECT / "examples/README.md", *PROJECT.glob("docs/*.md")]
FORMAT = PROJECT / "docs/results-format.md"


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    return process(EXAMPLES, out=tmp_path_factory.mktemp("docs") / "out")


def test_the_demo_prints_what_the_readme_shows(tmp_path):
    result = run(PROJECT / "scripts/demo", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "installing" not in result.stdout
    assert re.search(r"```text\n(.*?)```", (PROJECT / "README.md").read_text(), re.DOTALL)[1] in result.stdout
    assert f"{tmp_path}/site/index.html" in result.stdout


def test_every_column_of_the_results_is_described(output):
    sections = dict(re.findall(r"^### `/(\w+)`\n(.*?)(?=^#)", FORMAT.read_text(), re.DOTALL | re.MULTILINE))
    with h5py.File(output.folder / "results.h5") as results:
        assert sections.keys() == set(results)
        for name, table in results.items():
            first_cells = " ".join(re.findall(r"^\| ([^|]*)\|", sections[name], re.MULTILINE))
            assert set(re.findall(r"`(\w+)`", first_cells)) == set(table) - {"run"}, name


def test_every_series_and_metric_is_described(output):
    metrics = re.findall(r"^\w+", lockstep("metrics").stdout, re.MULTILINE)
    described = (PROJECT / "docs/monitoring.md").read_text()
    for name in re.findall(r"^# TYPE (\w+)", (output.folder / "metrics.prom").read_text(), re.MULTILINE):
        stem = re.sub(r"^lockstep_|_(seconds|ratio|bytes|bytes_per_second)$", "", name)
        assert f"`{name}`" in described or {stem, f"{stem}_gb", f"{stem}_ratio"} & set(metrics), name
    for name in metrics:
        assert f"`{name}`" in (PROJECT / "docs/metrics.md").read_text()


def test_the_h5py_example_runs(output):
    example = re.search(r"```python\n(.*?)```", FORMAT.read_text(), re.DOTALL)[1]
    result = run(sys.executable, "-c", example, cwd=output.folder.parent)
    assert "slow-rank-3: rank 3" in result.stdout, result.stderr


def test_the_finding_that_is_explained_is_the_examples(output):
    shown = json.loads(re.search(r"```json\n(.*?)```", (PROJECT / "docs/findings.md").read_text(), re.DOTALL)[1])
    to_three_digits = json.loads(
        json.dumps(output.runs["slow-rank-3"]["findings"]), parse_float=lambda number: float(f"{float(number):.3g}")
    )
    assert to_three_digits == [shown]


def test_every_command_is_described():
    commands = re.findall(r"^  ([a-z]+)  ", lockstep("--help").stdout, re.MULTILINE)
    assert set(commands) == set(re.findall(r"`lockstep ([a-z]+)", (PROJECT / "docs/usage.md").read_text()))


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links_of(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    return [((page.parent / (file or page.name)).resolve(), anchor) for file, anchor in links]


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links_of(PAGES[0])} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_files_exist(page):
    for file, anchor in links_of(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors_of(file), f"{file}#{anchor}"
    for path in re.findall(r"`(\w+/[\w/]+\.(?:h|cpp|py|sbatch))`", page.read_text()):
        assert (PROJECT / path).exists(), path
