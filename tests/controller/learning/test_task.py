import math

import numpy as np
import pytest

from controller.learning.task import Task
from plant_adapters.protocol import Action, Channel, Phase, PlantSpec, Sample

ARM = PlantSpec(
    "arm", 0.02, (Channel("x", "m", 1.0), Channel("angle", "rad", 1.0, wraps=True)), (Action("u"),)
)


@pytest.mark.parametrize(
    ("reference", "angle", "seen"), [(0, 2 * math.tau + 0.1, 0.1), (3, -3, math.tau - 3), (0, 3, 3)]
)
def test_only_angles_wrap_and_about_their_reference(reference, angle, seen):
    task = Task(ARM)
    task.reference[1] = reference
    sample = Sample(0.0, 0, np.array([20.0, angle]), Phase.RUNNING, np.zeros(1))
    assert task.present(sample).state == pytest.approx([20, seen])
    assert sample.state[1] == angle
