"""The dashboards against Grafana's schema, and their queries against a real Prometheus. No Grafana runs."""

import json
import os
import re
import time
import urllib.parse
from datetime import datetime

import pytest
import yaml

from support.files import write_script
from support.hung_job import hung_job
from support.nights import card, write_hung_log, write_night
from support.program import PROGRAM, PROJECT, eventually, need_tool, process, run
from support.servers import free_port, get, running

GRAFANA = PROJECT / "dashboards/grafana"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in (GRAFANA / "dashboards").glob("*.json")}
# JSON has an enum's values where TypeScript wants its members.
SCHEMA = """
import type { Dashboard } from "@grafana/schema";
type Plain<T> = T extends string ? `${T}` : T extends object ? { [Key in keyof T]: Plain<T[Key]> } : T;
"""


def charts(dashboard):
    return [panel for panel in dashboard["panels"] if panel["type"] != "row"]


def type_check(tmp_path, dashboards):
    (tmp_path / "node_modules").symlink_to(PROJECT / "node_modules")
    lines = [
        f"export const {name}: Plain<Dashboard> = {json.dumps(dashboard)};" for name, dashboard in dashboards.items()
    ]
    (tmp_path / "all.ts").write_text("\n".join([*lines, SCHEMA]))
    flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"]
    return run(PROJECT / "node_modules/.bin/tsc", *flags, "all.ts", cwd=tmp_path).stdout


def test_the_dashboards_fit_grafanas_schema(tmp_path):
    misspelt = DASHBOARDS["run"] | {"panels": [{"type": "stat", "gridPoss": {}}]}
    errors = type_check(tmp_path, DASHBOARDS | {"misspelt": misspelt})
    assert re.findall(r"^all.ts\((\d+)", errors, re.MULTILINE) == [str(len(DASHBOARDS) + 1)], errors


def test_each_has_both_variables_and_panels_that_do_not_overlap():
    assert DASHBOARDS.keys() == {"fleet", "run", "pipeline"}
    for dashboard in DASHBOARDS.values():
        assert [variable["name"] for variable in dashboard["templating"]["list"]] == ["datasource", "run"]
        assert {panel["datasource"]["uid"] for panel in charts(dashboard)} == {"${datasource}"}
        cells = [
            (place["x"] + x, place["y"] + y)
            for place in (panel["gridPos"] for panel in dashboard["panels"])
            for x in range(place["w"])
            for y in range(place["h"])
        ]
        assert (len(set(cells)), max(cells)[0]) == (len(cells), 23)


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    """scripts/monitor on a week with every kind of trouble, and on a job that hangs now.

    A stand-in for Grafana notes its environment.
    """
    need_tool("prometheus")
    root = tmp_path_factory.mktemp("monitor")
    write_night(root / "in/good", -3, card())
    write_night(root / "in/straggler", -2, card(), slow={2: 1.5})
    write_night(root / "in/again", -1, slow={3: 1.5})
    write_night(root / "in/stall", 0, spike=(4, 1, 90_000), steps=8)
    write_hung_log(root / "in/hang")
    output = process(root / "in", out=root / "out")
    write_script(root / "grafana", f"env > {root}/env.part && mv {root}/env.part {root}/env\nexec sleep 600")
    ports = {"SITE_PORT": str(free_port()), "PROMETHEUS_PORT": str(free_port())}
    live = f"127.0.0.1:{free_port()}"
    settings = ports | {"LIVE_METRICS": live, "LOCKSTEP": str(PROGRAM), "PATH": f"{root}:{os.environ['PATH']}"}

    def ask(endpoint, **parameters):
        url = f"http://127.0.0.1:{ports['PROMETHEUS_PORT']}/api/v1/{endpoint}?{urllib.parse.urlencode(parameters)}"
        return json.loads(get(url))["data"]

    # A rate takes two scrapes.
    ready = (
        "lockstep_series and on () lockstep_live_alerts_standing > 0 and on () rate(lockstep_live_calls_received[1m])"
    )
    with (
        hung_job(root / "live", "--metrics", live),
        running(PROJECT / "scripts/monitor", output.folder, env=settings) as script,
    ):
        eventually(lambda: script.poll() is not None or ask("query", query=ready)["result"])
        yield ask, root / "env"
    assert script.returncode == 0


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_query_returns_data(monitor, name):
    ask, _ = monitor
    variable = DASHBOARDS[name]["templating"]["list"][1]
    metric, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
    assert "straggler" in ask(f"label/{label}/values", **{"match[]": metric})
    for panel in charts(DASHBOARDS[name]):
        for target in panel["targets"]:
            # Without its fallback, which would hide a misspelt name.
            query = target["expr"].replace("$run", variable.get("allValue", "straggler")).removesuffix(" or vector(0)")
            query = query.replace("$__rate_interval", "1m")
            now = time.time()
            period = {"start": now - 60, "end": now, "step": 1}
            found = ask("query_range", query=query, **period) if target.get("range") else ask("query", query=query)
            assert found["result"], (panel["title"], query)
            labels = set().union(*(sample["metric"] for sample in found["result"]))
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels, panel["title"]


def test_the_alerts_fire_on_a_real_result(monitor):
    ask, _ = monitor
    scraped = time.time()

    def is_evaluated():
        times = [datetime.fromisoformat(group["lastEvaluation"]) for group in ask("rules")["groups"]]
        return min(times).timestamp() > scraped

    eventually(is_evaluated)
    alerts = [alert["labels"] for alert in ask("alerts")["alerts"] if alert["state"] == "firing"]
    assert {(alert["alertname"], alert.get("run") or alert.get("host")) for alert in alerts} >= {
        ("LockstepStraggler", "straggler"),
        ("LockstepSlowCollective", "stall"),
        ("LockstepHang", "hang"),
        ("LockstepRepeatOffender", "gpu-001"),
        ("LockstepRegression", "straggler"),
    }
    assert [alert["rank"] for alert in alerts if alert["alertname"] == "LockstepLiveHang"] == ["1"]
    assert not any(alert.get("run") == "good" or alert["alertname"] == "LockstepNightlyStale" for alert in alerts)


def test_grafana_is_given_what_its_provisioning_files_need(monitor):
    _, noted = monitor
    given = dict(line.split("=", 1) for line in eventually(noted.read_text).splitlines() if "=" in line)
    folder = given["GF_PATHS_PROVISIONING"]
    (source,) = yaml.safe_load((PROJECT / folder / "datasources/lockstep.yml").read_text())["datasources"]
    (provider,) = yaml.safe_load((PROJECT / folder / "dashboards/lockstep.yml").read_text())["providers"]
    assert "Ready" in get(f"{given[source['url'].lstrip('$')]}/-/ready")
    assert (GRAFANA / "dashboards").samefile(given[provider["options"]["path"].lstrip("$")])
    assert given["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
