import pytest

from controller.app.recorded_goal import MOST_ROWS, read_recording
from controller.config import load_config
from controller.learning.tracking.goals import GoalSettings
from plant_adapters.errors import InputError
from plant_adapters.protocol import Channel

X = Channel("x", "m", 1.0)


def read(tmp_path, content, **keys):
    (path := tmp_path / "goal.csv").write_bytes(content.encode())
    return read_recording(GoalSettings(csv=str(path), **keys), X)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ("0,0\n2,0.1\n4,-0.1", {}),
        ("\ufeffZeit;Soll\r\n0;0\r\n2;0,1\r\n4;-0,1\r\n;\r\n", {}),
        ("Lab 3,,\n\nx (mm),t (ms),note\n0,0,start\n100,2000,\n,3000,\n-100,4000,end\n", {}),
        ("clock\ty\tz\n14:00:00\t9\t0\n14:00:02\t9\t10\n14:00:04\t9\t-10\n", {"column": "z:cm"}),
        (
            "a,b,c\n0,5,1700000000\n0.1,5,1700000002\n-0.1,5,1700000004",
            {"column": 1, "time_column": 3},
        ),
        ("tick,time_s,state_x,goal_x\n1,0,7,0\n2,2,7,0.1\n3,4,7,-0.1\n", {}),
    ],
)
def test_the_same_path_as_spreadsheets_save_it(tmp_path, content, keys):
    path = read(tmp_path, content, **keys)
    assert [path.at(t) for t in (-1, 1, 2, 3, 99)] == pytest.approx([0, 0.05, 0.1, 0, -0.1])
    assert path.farthest == pytest.approx(0.1)


def test_it_can_repeat_and_jump(tmp_path):
    path = read(tmp_path, "0,0\n2,0\n2,1\n4,1", repeat=True)
    assert [path.at(t) for t in (1.9, 2, 5, 7)] == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("t,x\n0,0\n1,left\n2,0\n", "Line 3, '1,left'"),
        ("t,x\n0,0\n#REF!,1\n2,0\n", "Line 3"),
        ("t,x\n0,0\n1,inf\n2,0\n", "Line 3"),
        ("t,x\n0,0\n1,0,5\n2,0\n", "Line 3"),
        ("t,x\n0,0\n2,0\n1,0\n", "goes back on line 4"),
        ("t,a,b\n0,0,0\n1,0,0\n", "Set column to .* 3 columns: t, a, b"),
        ("t,x (counts)\n0,0\n1,0\n", "column = COL:UNIT"),
        ("P\0K\0", "not UTF-8"),
        pytest.param("0,0\n" * (MOST_ROWS + 100), "Keep fewer rows", id="too many rows"),
    ],
)
def test_a_file_that_cannot_be_read_surely_is_refused(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


def test_a_relative_path_starts_from_the_config(tmp_path):
    (config := tmp_path / "rig.toml").write_text('[goal]\nx = { csv = "path.csv" }')
    assert load_config(config).common.goal["x"].csv == str(tmp_path / "path.csv")
