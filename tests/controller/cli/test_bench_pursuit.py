import json
import sys

import pytest

from controller.cli.main import main
from tests.command import adhdp

QUICK = ("bench", "pursuit", "--seeds", "2", "--steps", "1500", "--short-steps", "500")


def test_every_experiment_gives_rows_and_a_plot(tmp_path):
    done = adhdp(*QUICK, "--json", "--output", tmp_path / "plots")
    result = json.loads(done.stdout)
    assert "NaN" not in done.stdout
    assert "Warning" not in done.stderr
    assert "Learners at 1,500 steps: 100%" in done.stderr
    for name in ("trajectories", "error_against_time_step", "error_against_time", "two_states"):
        assert result[name]
        assert (tmp_path / "plots" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    rows = result["error_against_time"]
    assert len({(row["learner"], row["start"], row["dt_s"]) for row in rows}) == 4 * 2 * 4
    assert all((row["squared_error"] is None) == bool(row["diverged"]) for row in rows)
    assert (result["draw"], result["discount"]) == ("paper", 0.4)
    assert rows[0]["squared_error"] < rows[0]["first_squared_error"]


def test_runs_that_all_diverge_still_make_tables_and_plots(tmp_path):
    arguments = ("--learners", "advantage", "--experiments", "2", "3", "--seeds", 1)
    arguments += ("--draw", "centred", "--discount", 0.9)
    steps = ("--short-steps", 40000, "--steps", 40000)
    done = adhdp("bench", "pursuit", *arguments, *steps, "--output", tmp_path)
    assert done.stdout.count("| advantage ") == done.stdout.count("| -  ") / 2 == 16
    assert "Warning" not in done.stderr


def test_without_matplotlib_only_plots_are_refused(tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "controller.lab.papers.pursuit_plots", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib.axes", None)
    command = [*QUICK, "--experiments", "1", "b"]
    assert main([*command, "--output", str(tmp_path / "plots")]) == 2
    assert 'pip install ".[plots]"' in capsys.readouterr().err
    assert not (tmp_path / "plots").exists()
    assert main(command) == 0
    printed = capsys.readouterr()
    assert "| head-on " in printed.out
    assert "| residual " in printed.out


@pytest.mark.parametrize("discount", ["0", "1.5", "nan"])
def test_a_bad_discount_is_refused(discount, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*QUICK, "--discount", discount])
    assert "above 0 and up to 1" in capsys.readouterr().err


def test_a_bad_output_folder_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    done = adhdp(*QUICK, "--output", tmp_path / "file" / "plots", status=2)
    assert "a folder that you can write to" in done.stderr
    assert "Learners at" not in done.stderr
