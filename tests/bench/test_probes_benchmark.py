from support.program import BUILD, PROJECT, run


def test_measures_every_row_of_the_manual():
    def works(text):
        return [line.split("|")[1] for line in text.splitlines() if "| Under " in line]

    result = run(PROJECT / "bench/probes.py", "--quick", "--build", BUILD)
    assert result.returncode in (0, 1), result.stderr  # whether the goals hold depends on the machine
    assert works(result.stdout) == works((PROJECT / "docs/probes.md").read_text()) != []
