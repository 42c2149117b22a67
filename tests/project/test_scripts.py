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

    def script(*words):
        environment = {"PATH": f"{tools}:/usr/bin:/bin", "LOCKSTEP_TOOLS": str(tmp_path / "tools")}
        return run(checkout / "scripts/setup", *words, env=environment, cwd=tmp_path)

    return script


def test_setup_for_a_user_installs_once_and_builds_with_what_it_installed(as_user, tmp_path):
    assert "installing environment.yml" in as_user("--user", "-DLOCKSTEP_GRPC=OFF").stdout
    configure, build = (tmp_path / "calls").read_text().splitlines()
    assert configure.startswith(f"{tmp_path}/tools/environment/bin/cmake --preset user")
    assert configure.endswith("-DLOCKSTEP_GRPC=OFF")
    assert build.startswith(f"{tmp_path}/tools/environment/bin/cmake --build")

    again = as_user("--user")
    assert (again.returncode, "installing" in again.stdout) == (0, False)
    assert as_user().returncode == 0, "scripts/demo then asks for no root"


def test_setup_for_a_user_starts_again_after_a_failed_download(as_user, tmp_path):
    (tmp_path / "offline").touch()
    assert as_user("--user").returncode == 1
    (tmp_path / "offline").unlink()
    result = as_user("--user")
    assert (result.returncode, "installing" in result.stdout) == (0, True)


def test_setup_for_a_user_leaves_a_strangers_folder_alone(as_user, tmp_path):
    (tmp_path / "tools/environment").mkdir(parents=True)
    assert "was not made by this script" in as_user("--user").stderr
    assert not (tmp_path / "asked").exists()


def test_a_sites_mpi_takes_the_place_of_conda_forges(as_user, tmp_path):
    assert "is no program" in as_user("--user", "--mpicc", "./mpicc").stderr
    as_user("--user")
    for folder in ("bin", "tools/environment/bin", "."):
        fake(tmp_path / folder, "mpicc", "")
    assert as_user("--user", "--mpicc", "mpicc").returncode == 0
    assert f"-DMPI_CXX_COMPILER={tmp_path}/bin/mpicc" in (tmp_path / "calls").read_text()
    assert as_user("--user", "--mpicc", "./mpicc").returncode == 0
    assert "- openmpi" not in (tmp_path / "asked").read_text()
    assert f"-DMPI_CXX_COMPILER={tmp_path}/mpicc" in (tmp_path / "calls").read_text()
