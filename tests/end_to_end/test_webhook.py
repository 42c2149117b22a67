"""`process --webhook`."""

import shutil

from support.nights import write_hung_log, write_night
from support.program import Output, lockstep, process
from support.servers import free_port, webhook


def posted(taken):
    return [(notice["run"], notice["kind"], notice["ranks"]) for notice in taken]


def test_each_finding_is_posted_once_the_oldest_first(tmp_path):
    traces, out = tmp_path / "in", tmp_path / "out"
    write_night(traces / "b", -30, slow={3: 1.5})
    write_night(traces / "a", 0, slow={1: 1.5})
    with webhook() as (url, taken):
        assert lockstep("process", traces, "--out", out, "--webhook", url, "--dry-run").returncode == 0
        assert taken == []
        output = process(traces, "--webhook", url, out=out, processes=2)
        assert posted(taken) == [("b", "slow_rank", [3]), ("a", "slow_rank", [1])]
        assert taken[1].items() >= output.runs["a"]["findings"][0].items()
        assert (out / "site" / taken[1]["page"]).exists()

        shutil.rmtree(out / "cache")
        process(traces, "--webhook", url, "--force", out=out)
        assert len(taken) == 2

        # The same fault in a new capture is news; the archived run that gives up its name is not.
        shutil.rmtree(traces / "a")
        process(traces, out=out)
        write_night(traces / "a", 1, slow={1: 1.5}, seed=2)
        assert "a~1" in process(traces, out=out, env={"LOCKSTEP_WEBHOOK": url}).runs
        assert posted(taken[2:]) == [("a", "slow_rank", [1])]


def test_a_run_that_is_renamed_or_moved_is_no_news_but_another_hang_in_its_log_is(tmp_path):
    write_hung_log(tmp_path / "in/a/job")
    with webhook() as (url, taken):
        process(tmp_path / "in", "--webhook", url, out=tmp_path / "out")
        write_night(tmp_path / "in/b/job", 0)
        assert "a/job" in process(tmp_path / "in", "--webhook", url, out=tmp_path / "out").runs
        moved = (tmp_path / "in").rename(tmp_path / "moved")
        process(moved, "--webhook", url, out=tmp_path / "out")
        assert len(taken) == 1
        write_hung_log(moved / "a/job", call=10)
        process(moved, "--webhook", url, out=tmp_path / "out")
        assert len(taken) == 2


def test_a_busy_server_is_tried_again_and_a_refused_finding_holds_up_no_other(tmp_path):
    write_night(tmp_path / "in/a", 0, slow={1: 1.5})
    write_night(tmp_path / "in/b", 1, slow={3: 1.5})
    with webhook([500, 500, 500, 500, 429]) as (url, taken):
        result = lockstep("process", tmp_path / "in", "--out", tmp_path / "out", "--webhook", url, status=0)
        assert "could not post 1 finding" in result.stderr
        lockstep("reprocess", tmp_path / "out", "--webhook", url)
        assert [notice["run"] for notice in taken] == ["b", "a"]


def test_servers_that_are_down_lose_nothing_and_their_secrets_are_not_kept(tmp_path):
    job, out, port = write_night(tmp_path / "job", 0, slow={1: 1.5}), tmp_path / "out", free_port()
    url = f"http://127.0.0.1:{port}/hooks/s3cret"
    result = lockstep("process", job, "--out", out, "--webhook", url, "--push", f"http://me:s3cret@127.0.0.1:{port}")
    assert (result.returncode, Output(out).only_run["verdict"]) == (0, "degraded")
    assert f"could not push to 127.0.0.1:{port}" in result.stderr
    assert "could not post 1 finding" in result.stderr
    assert "s3cret" not in result.stdout + result.stderr

    with webhook(port=port) as (_, taken):
        process(job, "--webhook", url, out=out)
        assert posted(taken) == [("job", "slow_rank", [1])]
    assert not any(b"s3cret" in path.read_bytes() for path in out.rglob("*") if path.is_file())
