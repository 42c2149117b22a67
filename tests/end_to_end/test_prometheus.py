"""metrics.prom, `serve` and `--push`."""

import http.client
import urllib.error

import pytest

from support.nights import card, write_hung_log, write_night
from support.program import EXAMPLES, PROJECT, copy_example, eventually, lockstep, need_tool, process, run
from support.servers import free_port, get, running, series, serving


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    root = tmp_path_factory.mktemp("nights")
    write_night(root / "old", -30, slow={0: 1.5})
    write_night(root / "monday", -3, slow={3: 1.5})
    write_night(root / "tuesday", -2, slow={2: 1.5})
    write_night(root / "thursday", 0)
    return root


def exported(output, name):
    return series(output.prometheus_text, name)


def by(label, samples):
    return {sample.labels[label]: sample.value for sample in samples}


@pytest.mark.parametrize(
    ("since", "runs"),
    [
        ([], {"monday", "tuesday", "thursday"}),
        (["--since", "60h"], {"tuesday", "thursday"}),
        (["--since", "2025-12-29"], {"tuesday", "thursday"}),
        (["--since", "2025-12-29T17:00+01:00"], {"thursday"}),
        (["--since", "all"], {"old", "monday", "tuesday", "thursday"}),
    ],
)
def test_only_recent_captures_are_exported(nights, tmp_path, since, runs):
    output = process(nights, *since, out=tmp_path)
    assert {sample.labels["run"] for sample in exported(output, None) if "run" in sample.labels} == runs
    assert by("run", exported(output, "run_capture_timestamp_seconds")).keys() == runs
    assert by("reason", exported(output, "runs_left_out")) == {"old": 4 - len(runs), "cap": 0}
    assert len(output.runs) == 4


@pytest.mark.parametrize(("since", "runs"), [("60h", {"thursday"}), ("all", {"old", "monday", "thursday"})])
def test_forget_keeps_the_last_jobs_window(nights, tmp_path, since, runs):
    output = process(nights, "--since", since, out=tmp_path)
    lockstep("forget", tmp_path, "tuesday", status=0)
    assert by("run", exported(output, "run_info")).keys() == runs


def test_the_default_window_moves_back_when_the_newest_runs_are_forgotten(nights, tmp_path):
    output = process(nights, out=tmp_path)
    lockstep("forget", tmp_path, "monday", "tuesday", "thursday", status=0)
    assert by("run", exported(output, "run_info")).keys() == {"old"}


def test_a_long_job_is_as_recent_as_its_last_capture(nights, tmp_path):
    write_night(tmp_path / "long/iteration_10", -40)
    write_night(tmp_path / "long/iteration_9000", 0, first_step=9000)
    output = process(nights, tmp_path / "long", out=tmp_path / "out")
    begins, ends = (by("run", exported(output, f"run_{end}_timestamp_seconds")) for end in ("capture", "last_seen"))
    assert ends["long"] - begins["long"] == pytest.approx(40 * 86400, abs=1)


def test_a_log_without_a_date_is_as_old_as_its_first_processing(tmp_path):
    def last_seen(*options):
        output = process(tmp_path / "job", *options, out=tmp_path / "out")
        return exported(output, "run_last_seen_timestamp_seconds")[0].value

    write_hung_log(tmp_path / "job")
    first = last_seen()
    assert last_seen("--force") == first
    write_hung_log(tmp_path / "job", call=10)
    assert last_seen() > first


def test_the_culprit_of_a_slow_link_is_among_the_exported_ranks(tmp_path):
    output = process(write_night(tmp_path / "job", 0, tp=4, dp=16, slow_link={37: 4.0}), out=tmp_path / "out")
    (finding,) = output.only_run["findings"]
    lost = {rank: value for rank, value in by("rank", exported(output, "rank_lost_seconds")).items() if value}
    assert (lost.keys(), sum(lost.values())) == (
        set(map(str, finding["ranks"])),
        pytest.approx(finding["lost_seconds"]),
    )
    assert "37" in lost


def test_a_clock_in_the_future_hides_no_run(nights, tmp_path):
    output = process(nights, write_night(tmp_path / "future", 30_000), out=tmp_path / "out")
    assert by("run", exported(output, "run_info")).keys() == {"monday", "tuesday", "thursday", "future"}


@pytest.mark.parametrize(
    "option", [["--since", "yesterday"], ["--push", "ftp://127.0.0.1"], ["--webhook", "file:///x"]]
)
def test_a_bad_option_is_refused_before_any_work(tmp_path, option):
    result = lockstep("process", EXAMPLES, "--out", tmp_path / "out", *option)
    assert (result.returncode, option[0] in result.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_host_starts_clean_from_its_repair_and_the_folder_remembers(nights, tmp_path):
    output = process(nights, out=tmp_path / "out")
    assert by("host", exported(output, "host_culprit_runs")) == {"gpu-001": 2}
    lost = sum(output.runs[name]["findings"][0]["lost_seconds"] for name in ("monday", "tuesday"))
    assert by("host", exported(output, "host_lost_seconds")) == {"gpu-001": pytest.approx(lost)}

    (tmp_path / "repairs").write_text("gpu-001 2025-12-29 new fan\n")
    process(nights, "--repairs", tmp_path / "repairs", out=output.folder)
    assert lockstep("forget", output.folder, "old").returncode == 0
    assert lockstep("reprocess", output.folder).returncode == 0
    assert by("host", exported(output, "host_culprit_runs")) == {"gpu-001": 1}

    (tmp_path / "repairs").write_text("gpu-001 2025-12-29\ngpu-002 soon\n")
    result = lockstep("reprocess", output.folder, "--repairs", tmp_path / "repairs", status=1)
    assert "repairs: line 2: no date" in result.stderr


def test_the_slowest_collective_is_the_one_that_stalled(tmp_path):
    output = process(write_night(tmp_path / "job", 0, spike=(4, 1, 90_000)), out=tmp_path / "out")
    slowest = max(exported(output, "slow_collective_transfer_seconds"), key=lambda sample: sample.value)
    assert [slowest.labels[key] for key in ("collective", "op", "group", "step")] == ["0", "all_reduce", "1,3", "4"]
    assert 0.09 < slowest.value < 0.1


def test_the_series_stay_under_their_caps_and_findings_are_the_last_to_go(tmp_path):
    (tmp_path / "sql").mkdir()
    for number in range(1010):
        (tmp_path / f"sql/m{number}.sql").write_text("SELECT 1")
    write_night(tmp_path / "in/slow", -1, slow={1: 1.5}, tp=1)
    for number in range(50):
        write_night(tmp_path / f"in/sound-{number}", 0, tp=1, dp=1, steps=1, layers=1, seed=number)
    output = process(tmp_path / "in", "--metrics-dir", tmp_path / "sql", out=tmp_path / "out")
    samples = exported(output, None)
    own = {sample.name.removeprefix("lockstep_"): sample for sample in samples}
    assert 48_000 < len(samples) == own["series"].value <= 50_000
    assert 900 < sum(sample.labels.get("run") == "slow" for sample in samples) <= 2000
    assert own["finding_lost_seconds"].labels["run"] == "slow"
    left_out = by("reason", [sample for sample in samples if sample.name == "lockstep_runs_left_out"])
    assert left_out["old"] == 0 < left_out["cap"]


def test_users_text_stays_text(tmp_path):
    name = 'a"} 1\nlockstep_forged{x="\\'
    write_night(tmp_path / name, 0, card(), slow={1: 1.5})
    (tmp_path / "sql").mkdir()
    (tmp_path / "sql/own.sql").write_text('-- description: C:\\temp "x" \\n\nSELECT 1')
    output = process(tmp_path / name, "--metrics-dir", tmp_path / "sql", out=tmp_path / "out")
    assert by("run", exported(output, "own")) == {name: 1}
    run(need_tool("promtool"), "check", "metrics", input=output.prometheus_text, status=0)


def test_the_alert_rules_pass_their_cases():
    result = run(need_tool("promtool"), "test", "rules", PROJECT / "dashboards/prometheus/alerts_test.yml")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.threaded
@pytest.mark.parametrize("options", [[], ["--since", "all"]])
def test_serve_follows_the_folder_without_a_restart(nights, tmp_path, options):
    process(nights / "thursday", out=tmp_path)
    with serving(tmp_path, *options) as url:
        assert series(get(f"{url}/metrics"), "finding_lost_seconds") == []
        process(nights, out=tmp_path)
        text = get(f"{url}/metrics")
        assert by("run", series(text, "finding_lost_seconds")).keys() == {"monday", "tuesday", *["old"][: len(options)]}
        assert series(text, "files_parsed")[0].value == 12
        assert get(f"{url}/") == (tmp_path / "site/index.html").read_text()
        assert lockstep("forget", tmp_path, "monday", "tuesday", "old").returncode == 0
        assert series(get(f"{url}/metrics"), "finding_lost_seconds") == []


def test_serve_gives_out_nothing_but_the_site(tmp_path):
    process(EXAMPLES, out=tmp_path)
    with serving(tmp_path) as url:
        for method, path, status in [
            ("GET", "/../report.json", 404),
            ("GET", "/%2e%2e/report.json", 404),
            ("GET", f"/{tmp_path}/report.json", 404),
            ("GET", "/runs/", 404),
            ("GET", "/benchmark_data.json?x=1", 200),
            ("HEAD", "/fleet.html", 200),
            ("DELETE", "/index.html", 405),
        ]:
            connection = http.client.HTTPConnection(url.removeprefix("http://"))
            connection.request(method, path)
            assert connection.getresponse().status == status, path
            connection.close()

        taken = lockstep("serve", tmp_path, "--listen", url.removeprefix("http://"), status=1)
        assert "cannot listen on" in taken.stderr
        (tmp_path / "current").unlink()
        with pytest.raises(urllib.error.HTTPError, match="503"):
            get(f"{url}/metrics")
    assert lockstep("serve", tmp_path, "--listen", "everywhere").returncode == 2
    assert "not an output folder" in lockstep("serve", EXAMPLES).stderr


def test_a_push_replaces_the_last_one(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    gateway = [need_tool("prometheus-pushgateway"), f"--web.listen-address={address}", "--persistence.file="]
    job = copy_example(tmp_path / 'a"b')
    with running(*gateway, "--log.level=error"):
        eventually(lambda: get(f"http://{address}/-/ready"))
        process(job, "--push", f"http://{address}", out=tmp_path / "out", processes=2)
        (finding,) = series(get(f"http://{address}/metrics"), "finding_lost_seconds")
        assert [finding.labels[key] for key in ("job", "run", "rank")] == ["lockstep", 'a"b', "3"]

        process(EXAMPLES / "healthy", out=tmp_path / "out")
        lockstep("forget", tmp_path / "out", 'a"b', status=0)
        assert lockstep("reprocess", tmp_path / "out", "--push", address).returncode == 0
        text = get(f"http://{address}/metrics")
        assert (series(text, "finding_lost_seconds"), by("run", series(text, "run_info"))) == ([], {"healthy": 1})
