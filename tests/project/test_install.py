"""However it is installed, Lockstep works from another folder, and without its checkout."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.files import write_script
from support.program import (
    BUILD,
    LIBRARIES,
    MPI_JOB,
    PROGRAM,
    PROJECT,
    Output,
    culprits,
    eventually,
    need_tool,
    run,
    unshare,
)
from support.servers import free_port, get, running
from support.slurm import slurm_cluster

SLOW_RANK = [("slow_rank", "compute", [3])]


def succeed(*command, **options):
    return run(*command, status=0, **options).stdout.strip()


@pytest.fixture(scope="module")
def without_checkout():
    """The words that run a command to which the checkout is an empty folder."""
    return [*unshare("--mount"), "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', PROJECT]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved") / "bin/lockstep"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    need_tool("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("package")
    succeed("cpack", "-B", folder, cwd=BUILD, umask=0o077)
    (file,) = folder.glob("*.deb")
    return file


@pytest.fixture(scope="module")
def packaged(package):
    succeed("dpkg-deb", "--extract", package, package.parent / "root")
    return package.parent / "root/usr/bin/lockstep"


@pytest.fixture(scope="module")
def bare_clone(tmp_path_factory):
    """The build's folder of a clone, without gRPC and XGBoost. Nearly all of it comes from ccache."""
    need_tool("ccache")
    if run("git", "-C", PROJECT, "rev-parse", "HEAD").returncode != 0:
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("clone")
    clone = folder / "lockstep"
    succeed("git", "clone", "--quiet", PROJECT.as_uri(), clone)
    # With what is not committed yet, since that is what the cache holds and what is under test.
    changed = succeed("git", "-C", PROJECT, "diff", "--name-only", "--no-renames", "-z", "HEAD")
    added = succeed("git", "-C", PROJECT, "ls-files", "--others", "--exclude-standard", "-z")
    for name in filter(None, (changed + added).split("\0")):
        (clone / name).unlink(missing_ok=True)
        if (PROJECT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, clone / name)

    cache = (PROJECT / "build/CMakeCache.txt").read_text()
    as_cached = [f"-D{line}" for line in re.findall(r"^LOCKSTEP_WERROR:.*", cache, re.MULTILINE)]
    options = [f"-DLOCKSTEP_{part}=OFF" for part in ("GRPC", "XGBOOST", "TESTS")]
    succeed("cmake", "--preset", "release", *options, *as_cached, cwd=clone)
    succeed("cmake", "--build", "--preset", "release", cwd=clone, timeout=3600)
    kept = (clone / "build").rename(folder / "kept")
    shutil.rmtree(clone)
    return kept / "lockstep"


@pytest.fixture(params=["installed", "packaged", "bare_clone"])
def program(request):
    return request.getfixturevalue(request.param)


def paths_of(program):
    return {
        name: Path(path) for name, path in (line.split(maxsplit=1) for line in succeed(program, "paths").split("\n"))
    }


def test_the_main_job_runs(program, without_checkout, tmp_path):
    traces = paths_of(program)["examples"] / "traces"
    succeed(*without_checkout, "mpirun", "-n", 2, program, "process", traces, "--out", "out", cwd=tmp_path)
    assert culprits(Output(tmp_path / "out").runs["slow-rank-3"]) == SLOW_RANK
    assert "slow-rank-3" in (tmp_path / "out/site/index.html").read_text()


def test_every_part_is_found_near_the_program(program):
    paths = paths_of(program)
    for name, path in paths.items():
        assert path.exists(), name
        assert path.is_relative_to(program.parents[1]), name
        assert succeed(program, "paths", name) == str(path)
    assert json.loads(paths["schema"].read_text()) == json.loads(succeed(program, "card", "schema"))
    for name in ("prometheus/alerts.yml", "grafana/dashboards/fleet.json"):
        assert (paths["dashboards"] / name).read_text() == (PROJECT / "dashboards" / name).read_text()
    built = {path.name for path in LIBRARIES.glob("*.so")} - {"liblockstep_grpc.so"}
    assert built <= {path.name for path in paths["probes"].iterdir()}


def test_the_probes_and_the_tuner_load(program, without_checkout, tmp_path):
    job = ["mpirun", "-n", 2, shutil.copy(MPI_JOB, tmp_path), "--steps", 300, "--work-ms", 0]
    succeed(*without_checkout, program, "watch", "--out", "watched", "--", *job, cwd=tmp_path)
    succeed(*without_checkout, program, "process", "watched/runs", "--out", "out", cwd=tmp_path)
    assert Output(tmp_path / "out").only_run["ranks_read"] == 2

    succeed(*without_checkout, program, "tune", "--out", "tuned", "--", *job, cwd=tmp_path)
    assert json.loads((tmp_path / "tuned/tuning.json").read_text())["classes"]

    modules = {"PYTHONPATH": str(paths_of(program)["probes"] / "python"), "PYTHONDONTWRITEBYTECODE": "1"}
    succeed(*without_checkout, sys.executable, "-c", "import lockstep_probe.ring", cwd=tmp_path, env=modules)


def test_the_slurm_script_finds_its_program(program, tmp_path):
    paths = paths_of(program)
    job = [paths["slurm"] / "process.sbatch", paths["examples"] / "traces", "out"]
    with slurm_cluster() as in_cluster:
        succeed(*in_cluster, "env", "-u", "LOCKSTEP", paths["slurm"] / "submit", "--wait", *job, cwd=tmp_path)
    assert culprits(Output(tmp_path / "out").runs["slow-rank-3"]) == SLOW_RANK


@pytest.mark.parametrize("chosen", ["", "noting", "./noting"])
def test_the_monitor_script_finds_its_program(installed, tmp_path, monkeypatch, chosen):
    monkeypatch.chdir(tmp_path)
    paths = paths_of(installed)
    succeed(installed, "process", paths["examples"] / "traces", "--out", "out")
    write_script(tmp_path / "noting", f'touch {tmp_path}/noted\nexec {installed} "$@"')
    ports = {"SITE_PORT": str(free_port()), "PROMETHEUS_PORT": str(free_port())}
    search_path = f"{tmp_path}:{Path(need_tool('prometheus')).parent}:{os.environ['PATH']}"
    with running(paths["monitor"], "out", env=ports | {"LOCKSTEP": chosen, "PATH": search_path}):
        assert "slow-rank-3" in eventually(lambda: get(f"http://127.0.0.1:{ports['SITE_PORT']}/metrics"))
        assert "Ready" in eventually(lambda: get(f"http://127.0.0.1:{ports['PROMETHEUS_PORT']}/-/ready"))
    assert (tmp_path / "noted").exists() == bool(chosen)


def test_the_monitor_script_names_a_program_that_is_missing(installed, tmp_path):
    result = run(paths_of(installed)["monitor"], tmp_path, env={"LOCKSTEP": "./absent"}, cwd=tmp_path, status=1)
    assert f"cannot run {tmp_path}/absent" in result.stderr


def test_no_library_is_sought_in_the_working_directory_or_the_checkout():
    for file in (PROGRAM, *LIBRARIES.glob("*.so")):
        for folders in re.findall(r"Library r(?:un)?path: \[(.*)\]", succeed("readelf", "--dynamic", file)):
            for folder in folders.split(":"):
                assert folder.startswith(("/", "$ORIGIN")), file
                assert not Path(folder).is_relative_to(PROJECT), file


def test_everybody_can_read_a_package_that_was_made_under_a_strict_umask(package):
    for line in succeed("dpkg-deb", "--contents", package).splitlines():
        assert re.match(r"(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--) root/root ", line)


def test_the_installed_manuals_links_lead_somewhere(installed):
    for page in paths_of(installed)["docs"].parent.rglob("*.md"):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
            assert (page.parent / target).exists(), page


def test_the_package_names_what_it_needs(package):
    needs = succeed("dpkg-deb", "--field", package, "Depends")
    assert {"libopenmpi3", "libsodium23"} <= set(re.findall(r"[\w+.-]+", needs))
    assert "-dev" not in needs
    listing = succeed("dpkg-deb", "--contents", package)
    assert "./usr/share/bash-completion/completions/lockstep" in listing
    assert "./usr/lib/lockstep/liblockstep_grpc.so" in listing


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("agent", "LOCKSTEP_GRPC"),
        ("collect --out out", "LOCKSTEP_GRPC"),
        ("train . --labels file --out model.json", "LOCKSTEP_XGBOOST"),
        ("process {examples}/traces --model file --out out", "LOCKSTEP_XGBOOST"),
    ],
)
def test_a_command_says_what_the_build_left_out(bare_clone, tmp_path, command, option):
    (tmp_path / "file").write_text("{}")
    result = run(bare_clone, *(word.format(**paths_of(bare_clone)) for word in command.split()), cwd=tmp_path)
    assert result.returncode == 1
    assert f"was built without it. Build it with -D{option}=ON" in result.stderr


def test_the_version_names_the_formats_that_are_written(installed, tmp_path):
    tool, *lines = succeed(installed, "--version").split("\n")
    assert (
        tool == "lockstep " + re.search(r"project\(lockstep VERSION (\S+)", (PROJECT / "CMakeLists.txt").read_text())[1]
    )
    formats = dict(line.rsplit(maxsplit=1) for line in lines)
    succeed(installed, "process", paths_of(installed)["examples"] / "traces/healthy", "--out", tmp_path)
    assert int(formats["report.json"]) == Output(tmp_path).report["format"]
    assert "results.h5" in formats


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("re", ["reprocess", "reveal"]),
        ("card ''", ["init", "check", "workloads", "schema"]),
        ("export perfetto run --r", ["--run", "--ranks"]),
        ("process ''", []),
        ("metric --metric step_time_p9", ["step_time_p90", "step_time_p99"]),
        ("paths s", ["slurm", "schema"]),
        ("process --anonymize p", ["public"]),
        ("watch --out out -- mpirun --", []),
    ],
)
def test_bash_completes(installed, line, offered):
    script = f"""source "$0"; COMP_WORDS=("$1" {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _lockstep; echo "${{COMPREPLY[*]}}" """
    completion = installed.parents[1] / "share/bash-completion/completions/lockstep"
    assert succeed("bash", "-c", script, completion, installed).split() == offered
