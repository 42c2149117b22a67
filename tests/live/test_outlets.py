"""Where the alert of a real job goes."""

import re
import shlex

from support.files import json_lines
from support.hung_job import hung_job
from support.program import PROJECT, eventually
from support.servers import free_port, get, series, webhook


def test_an_alert_reaches_every_outlet_once_and_is_withdrawn_on_recovery(tmp_path):
    out, remedied, address = tmp_path / "out", tmp_path / "remedied", f"127.0.0.1:{free_port()}"
    remedy = f"cat >> {shlex.quote(str(remedied))}"

    def scrape():
        return get(f"http://{address}/metrics")

    def exported():
        return [s.labels for s in series(scrape(), "live_alert_confidence_ratio") if s.labels["alert"] == alert["id"]]

    def about_it(records):
        return [record for record in records if record["id"] == alert["id"]]

    def lines(path):
        return about_it(json_lines(path))

    with (
        webhook([503]) as (url, posted),
        hung_job(out, "--metrics", address, "--webhook", url, "--remedy", remedy) as (alert, go_on),
    ):
        (labels,) = exported()
        assert (labels["run"], labels["cause"], labels["rank"]) == (alert["job"], alert["cause"], "1")
        eventually(lambda: series(scrape(), "live_world_size"))
        described = re.findall(r"`(lockstep_live_\w+)`", (PROJECT / "docs/monitoring.md").read_text())
        assert {sample.name for sample in series(scrape())} == set(described)
        go_on()
        eventually(lambda: not exported())

    (withdrawal,) = lines(out / "withdrawn.jsonl")
    assert withdrawal["reason"] == "recovered"
    assert lines(out / "alerts.jsonl") == lines(remedied) == [alert]
    assert about_it(posted) == [alert | {"state": "firing"}, alert | withdrawal | {"state": "withdrawn"}]
