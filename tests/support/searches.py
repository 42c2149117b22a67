"""A search over a script that writes one tiny trace, whose step takes as many milliseconds as it is told."""

import json
import shlex
import subprocess

import yaml

from support.files import json_lines
from support.program import PROGRAM, eventually, lockstep

CARD = """\
description: A job that isn't real
workload:
  model: {phase: training, model_family: Tiny Model}
  data: {batch_size: 8, seq_len: 100}
  hardware:
    xpu_spec: {type: CPU, total_count: 4}
Model-executor:
  framework: {name: pytorch, run_script: run.sh}
runs:
  - {config: {ms: 1}, score: 1}
"""

PRELUDE = r"""set -eu
echo "$LOCKSTEP_TRIAL.$LOCKSTEP_REPEAT" >> started
# trace MILLISECONDS [RANK WORLD]
trace() {
  local events='' header=''
  for step in 1 2 3 4; do
    events+="${events:+,}{\"ph\":\"X\",\"cat\":\"user_annotation\",\"name\":\"ProfilerStep#$step\","
    events+="\"pid\":0,\"tid\":0,\"ts\":$((step * $1 * 1000)),\"dur\":$(($1 * 1000))}"
  done
  [ $# = 1 ] || header="\"distributedInfo\":{\"rank\":$2,\"world_size\":$3},"
  echo "{$header\"traceEvents\":[$events]}" > "$TRACE_DIR/rank${2:-0}_trace.json"
}
await() { until [ -e "$1" ]; do sleep 0.02; done; }
"""


def goal(*metrics, direction="minimize"):
    terms = [{"name": term} if isinstance(term, str) else term for term in metrics]
    return {"direction": direction, "metrics": terms}


class Search:
    def __init__(self, folder, script='trace "$MS"', space=None, card=CARD, **settings):
        self.home = folder / "job"
        self.out = folder / "out"
        self.home.mkdir(parents=True)
        (self.home / "card.yaml").write_text(card)
        (self.home / "run.sh").write_text(PRELUDE + script + "\n")
        self.tune(space, **settings)

    def tune(self, space=None, **settings):
        """By default it tries 30, 10 and 20 ms, in that order."""
        if space is None:
            space, settings = {"ms": [10, 20, 30]}, {"first": {"ms": 30}} | settings
        choices = [{"key": key, "choices": values} for key, values in space.items()]
        tuning = {"config_space": choices, "optimization_goal": goal("avg_step_time")} | settings
        if "agent" not in tuning:
            tuning.setdefault("policy", "grid")
        (self.home / "tuning.yaml").write_text(yaml.safe_dump(tuning, sort_keys=False, default_flow_style=None))

    def words(self, *flags):
        return ["search", self.home / "tuning.yaml", "--card", self.home / "card.yaml", "--out", self.out, *flags]

    def run(self, *flags, status=0):
        return lockstep(*self.words(*flags), status=status)

    def start(self):
        """Its stderr goes to the file `progress`."""
        with (self.home / "progress").open("w") as progress:
            return subprocess.Popen([PROGRAM, *self.words()], stdin=subprocess.DEVNULL, stderr=progress)

    def verify(self):
        lockstep("verify", self.out, status=0)

    @property
    def history(self):
        return json_lines(self.out / "history.jsonl")

    @property
    def best(self):
        return json.loads((self.out / "best.json").read_text())

    @property
    def started(self):
        """TRIAL.REPEAT of each job that has begun."""
        return (self.home / "started").read_text().split() if (self.home / "started").exists() else []

    def run_folder(self, trial):
        return self.out / f"trials/{trial:03}/trial-{trial:03}"

    def card(self, trial):
        return yaml.safe_load((self.run_folder(trial) / "workload_card.yaml").read_text())

    def wait_for(self, job):
        eventually(lambda: job in self.started)


def simulation(flags):
    """A script that leaves the traces of a simulated job."""
    return f'{shlex.quote(str(PROGRAM))} simulate --out "$TRACE_DIR" --steps 4 --layers 1 --threads 1 {flags}'
