import random

import pytest

from tests.crashes import INTERVAL_S, kill_runs


# What a kill loses is counted in ticks, and a machine that stalls the writer adds to it.
@pytest.mark.real_time
def test_each_kill_9_loses_little_and_the_next_run_resumes(tmp_path):
    kills = list(kill_runs(tmp_path, 3, random.Random(5)))
    losses = list(filter(None, kills))
    assert len(losses) >= 2
    assert all(loss.telemetry_s <= 1 and loss.learning_s <= INTERVAL_S for loss in losses), losses
