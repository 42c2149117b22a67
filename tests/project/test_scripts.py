import os
import shutil

import pytest

from support.program import PROJECT, run


def fake(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def test_setup_installs_only_what_is_missing_and_says_so(tmp_path):
    fake(tmp_path, "dpkg-query", 'case "$*" in *libisal-dev) exit 1;; *) echo installed;; esac')
    fake(tmp_path, "apt-get", f'echo "$@" >> {tmp_path}/calls')
    fake(tmp_path, "sudo", f'touch {tmp_path}/used-sudo; exec "$@"')
    result = run(PROJECT / "scripts/setup", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.stdout == "setup: installing from Debian: libisal-dev\n"
    assert (tmp_path / "calls").read_text().endswith("--no-install-recommends libisal-dev\n")
    assert (tmp_path / "used-sudo").exists() == (os.geteuid() != 0)


def test_setup_does_nothing_when_all_is_there(tmp_path):
    fake(tmp_path, "dpkg-query", "echo installed")
    fake(tmp_path, "apt-get", "exit 1")
    result = run(PROJECT / "scripts/setup", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.fixture
def as_user(tmp_path):
    """Runs `scripts/setup --user` in a copy of the scripts, with mocks of micromamba and of its CMake."""
    checkout, tools = tmp_path / "checkout", tmp_path / "bin"
    shutil.copytree(PROJECT / "scripts", checkout / "scripts")
    shutil.copy(PROJECT / "environment.yml", checkout)
    tools.mkdir()
    fake(tmp_path, "cmake", f'echo "$0 $*" >> {tmp_path}/calls; mkdir -p build; touch build/build.ninja')
    install = f'mkdir -p "$6/bin"; cp {tmp_path}/cmake "$6/bin"; cp "$8" {tmp_path}/asked; test ! -e {tmp_path}/offline'
    fake(tools, "micromamba", install)
    for name in ("apt-get", "sudo", "dpkg-query"):
        fake(tools, name, "exit 9")

    def script(*words, **variables):
        environment = {"PATH": f"{tools}:/usr/bin:/bin", "LOCKSTEP_TOOLS": str(tmp_path / "tools")}
        return run(checkout / "scripts/setup", *words, env=environment | variables, cwd=tmp_path)

    return script


def test_setup_for_a_user_installs_once_and_builds_with_what_it_installed(as_user, tmp_path):
    assert "installing environment.yml" in as_user("--user", "-DLOCKSTEP_GRPC=OFF").stdout
    configure, build = (tmp_path / "calls").read_text().splitlines()
    (environment,) = (tmp_path / "tools").iterdir()
    assert configure.startswith(f"{environment}/bin/cmake --preset user")
    assert configure.endswith("-DLOCKSTEP_GRPC=OFF")
    assert build.startswith(f"{environment}/bin/cmake --build")

    again = as_user("--user")
    assert (again.returncode, "installing" in again.stdout) == (0, False)
    assert as_user().returncode == 0, "scripts/demo then asks for no root"


def test_setup_for_a_user_starts_again_after_a_failed_download(as_user, tmp_path):
    (tmp_path / "offline").touch()
    assert as_user("--user").returncode == 1
    (tmp_path / "offline").unlink()
    result = as_user("--user")
    assert (result.returncode, "installing" in result.stdout) == (0, True)


def test_setup_for_a_user_deletes_no_environment_that_may_be_in_use(as_user, tmp_path):
    as_user("--user")
    (first,) = (tmp_path / "tools").iterdir()
    with (tmp_path / "checkout/environment.yml").open("a") as file:
        file.write("  - another\n")
    refused = as_user("--user", LOCKSTEP_ENVIRONMENT=str(first))
    assert (refused.returncode, "holds something else" in refused.stderr) == (1, True)
    assert "installing" in as_user("--user").stdout
    assert "another" not in (first / "lockstep.yml").read_text()


@pytest.mark.parametrize("words", [["--mpicc", "./nonesuch"], ["--mpicc"], ["--mpi"], ["test"]])
def test_setup_for_a_user_refuses_wrong_usage_before_it_downloads(as_user, tmp_path, words):
    assert as_user("--user", *words).returncode == 2
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    ("words", "meant"), [(["--mpicc", "mpicc"], "bin/mpicc"), (["-DA=1", "--mpicc=./mpicc"], "mpicc")]
)
def test_a_sites_mpi_takes_the_place_of_conda_forges(as_user, tmp_path, words, meant):
    as_user("--user")
    for folder in ("bin", "checkout/build/environment/bin", "."):
        fake(tmp_path / folder, "mpicc", "")
    assert as_user("--user", *words).returncode == 0
    assert "openmpi" not in (tmp_path / "asked").read_text()
    assert f"-DMPI_CXX_COMPILER={tmp_path}/{meant}" in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(("has_launcher", "chosen"), [(True, "beside the library"), (False, "on PATH")])
def test_without_pmix_the_slurm_script_takes_the_mpirun_of_the_programs_mpi(tmp_path, has_launcher, chosen):
    for folder in ("mpi/bin", "mpi/lib"):
        (tmp_path / folder).mkdir(parents=True)
    if has_launcher:
        fake(tmp_path / "mpi/bin", "mpirun", "echo beside the library")
    fake(tmp_path, "mpirun", "echo on PATH")
    fake(tmp_path, "ldd", f"echo '\tlibmpi.so.40 => {tmp_path}/mpi/lib/libmpi.so.40 (0x1)'")
    fake(tmp_path, "srun", "echo none")
    fake(tmp_path, "scontrol", "")
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "1", "LOCKSTEP": "lockstep"}
    result = run("bash", PROJECT / "slurm/process.sbatch", "in", "out", env=variables, cwd=tmp_path, status=0)
    assert result.stdout.strip() == chosen
