"""A log as people save it reads as the clean one does, or is refused with the cause."""

import math
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from controller.lab.identify import table
from controller.lab.identify.csv_log import read_csv
from controller.spreadsheet.units import Column
from plant_adapters.errors import InputError

NAMES = {"time": "t", "command": "pwm", "position": "x", "angle": "theta"}
TICKS = np.arange(60)
TRUE = np.column_stack([TICKS / 50, (TICKS % 7 - 3) * 1500, (TICKS - 20) / 80, (TICKS % 9) / -8])
ROWS = [[f"{value:g}" for value in row] for row in TRUE]


def text_of(rows=ROWS, header="t,pwm,x,theta"):
    return "".join(f"{line}\n" for line in [header, *map(",".join, rows)] if line)


def with_column(index, spell, header="t,pwm,x,theta"):
    rows = [
        [*r[:index], spell(v), *r[index + 1 :]] for r, v in zip(ROWS, TRUE[:, index], strict=True)
    ]
    return text_of(rows, header)


def read(folder, content, **names):
    path = folder / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_csv(path, [Column.parse(*pair) for pair in (NAMES | names).items()], 7200)


def values_of(log):
    time_s = log.time_s - log.time_s[0]
    return np.column_stack([time_s, log.effort * 7200, log.position_m, log.angle_rad])


@st.composite
def saved_files(draw):
    def maybe(*choices):
        return draw(st.sampled_from(choices))

    separator, mark = maybe(",", ", ", ";", "\t", "|", "  "), maybe(".", ",")
    is_quoted = maybe(False, True) or mark in separator
    order = draw(st.permutations(range(5)))

    def line(cells):
        quoted = [f'"{c}"' if is_quoted or " " in c else c for c in (cells[at] for at in order)]
        return separator.join(quoted) + trailing

    trailing = maybe("", separator)
    rows = [line([*(cell.replace(".", mark) for cell in row), "a, b; c"]) for row in ROWS]
    rows.insert(draw(st.integers(1, 50)), maybe("", "# a remark, 1, 2", 'a stray " quote', "ok"))
    title = maybe([], ["Run 7, 12 May", ""], ["# gain: 1.5"] * 40, [line(list("12345"))])
    has_header = maybe(True, False) or any("3" in text for text in title)
    header = [maybe("", "# ") + line([*NAMES.values(), "note"])] * has_header
    header += maybe([], [line(["s", "-", "[m]", "rad", "-"])]) * has_header
    ending = maybe([""], [], ["", "", ""], ["Total 60 rows", ""], ["\0" * 30_000])
    text = maybe("", "\ufeff") + maybe("\n", "\r\n", "\r").join(title + header + rows + ending)
    numbers = {name: str(order.index(at) + 1) for at, name in enumerate(NAMES)}
    return text, maybe(
        NAMES, numbers
    ) if has_header and not title else NAMES if has_header else numbers


@settings(max_examples=80)
@given(saved_files())
def test_any_way_of_saving_gives_the_same_values(tmp_path_factory, saved):
    text, names = saved
    assert values_of(read(tmp_path_factory.getbasetemp(), text, **names)) == pytest.approx(
        TRUE[:-1]
    )


@settings(max_examples=100)
@given(st.integers(0, 900), st.integers(0, 20), st.binary(max_size=12), st.booleans())
def test_damage_is_read_or_refused_but_never_a_crash(tmp_path_factory, at, lost, junk, is_cut):
    clean = text_of().encode()
    damaged = clean[:at] + junk + clean[at + lost :] * (not is_cut)
    try:
        log = read(tmp_path_factory.getbasetemp(), damaged)
    except InputError:
        return
    assert np.isfinite(log.time_s).all()
    assert np.sum(~np.isin(log.position_m, TRUE[:, 2])) <= 2


def test_a_cut_off_last_line_gives_no_wrong_value(tmp_path):
    for lost in range(1, 20):
        found = values_of(read(tmp_path, text_of()[:-lost]))
        assert found == pytest.approx(TRUE[: len(found)])
        assert len(found) >= len(TRUE) - 2


def clock(seconds):
    return datetime(2026, 5, 1, 9, 59, 59, 500_000) + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (with_column(0, lambda v: f"{v * 1e6:.0f}", "time_us,pwm,x,theta"), {"time": "time_us"}),
        (with_column(0, lambda v: f"{v * 1e3:g}", "T [ms], PWM ,X,Theta"), {}),
        (with_column(0, lambda v: f"{v * 50:g}"), {"time": "t:50/s"}),
        (with_column(0, lambda v: f'"{v * 1e6:,.0f}"'), {"time": "t:µs"}),
        (with_column(0, lambda v: clock(v).isoformat(" ")), {}),
        (with_column(0, lambda v: clock(v).strftime("%H:%M:%S.%f")), {}),
        *(
            (with_column(0, lambda v, form=form: clock(v + 3 * 3600).strftime(form)), {})
            for form in (
                "%d/%m/%Y %H:%M:%S.%f",
                "%m/%d/%y %I:%M:%S.%f %p",
                "%d.%m.%Y %H:%M:%S.%f",
                "%Y/%m/%d %H:%M:%S.%f",
                "%d-%b-%Y %H:%M:%S.%f",
                '"%b %d, %Y %H:%M:%S.%f"',
            )
        ),
        (with_column(0, lambda v: clock(v + 14 * 3600).isoformat(" ")), {}),
        (with_column(0, lambda v: f"{v * 1e3:g}", "Time Ms,pwm,x,theta"), {"time": "time_ms"}),
        (with_column(3, lambda v: f"{v * 1e3:g}", "t,pwm,x,theta [mrad]\ns,-,m,-"), {}),
        (with_column(1, lambda v: f'"{v:,.0f}"'), {}),
        (with_column(1, lambda v: f"{v:,.0f}".replace(",", "\u202f").replace("-", "−")), {}),
        (with_column(2, lambda v: f"{v * 1e3:g}", "t,pwm,x,theta\ns,,mm,rad"), {}),
        (with_column(2, lambda v: f"{v * 1e3:g}", "t,pwm,x (m),theta"), {"position": "x:mm"}),
        (with_column(2, lambda v: f"{v / 25e-6:.0f}"), {"position": "x:25um"}),
        (with_column(2, lambda v: f"{v:.4E}", "t,pwm,cart:x,theta"), {"position": "cart:x"}),
        (with_column(3, lambda v: f"{math.degrees(v)}", "t,pwm,x,theta (°)"), {}),
        (with_column(3, lambda v: f"{v / math.tau * 4000}"), {"angle": "4:4000/turn"}),
    ],
    ids=lambda value: "" if isinstance(value, dict) else repr(value[:45]),
)
def test_units_and_spellings(tmp_path, content, names):
    assert values_of(read(tmp_path, content, **names)) == pytest.approx(TRUE[:-1], abs=1e-6)


@pytest.mark.parametrize(
    ("content", "names", "cause"),
    [
        ("", {}, "is empty"),
        ("t,pwm,x,theta\n", {}, "table of numbers"),
        (text_of().encode("utf-16"), {}, "UTF-8"),
        ("1," * 20_000, {}, "20,000 characters"),
        (text_of(), {"angle": "phi"}, "no such column. The header has 't', 'pwm'"),
        (text_of(header=""), {}, "no header. Give the column's number, from 1 to 4"),
        (text_of(header="t,pwm,x,x"), {}, "columns 3 and 4"),
        (text_of(), {"angle": "x"}, "the same column"),
        (text_of(), {"position": "x:furlong"}, "'furlong' is no unit"),
        (text_of(header="t,pwm,x,theta (counts)"), {}, "4000/turn"),
        (text_of(header="t (µs),pwm,x,theta").encode("cp1252"), {}, "size is not known"),
        (text_of().replace(".", ","), {}, "cells, not 4"),
        (with_column(1, lambda v: f"({-v})" if v < 0 else f"{v}"), {}, "line 2, .* is no number"),
        (with_column(1, lambda v: f"{v * 3}"), {}, "beyond --full-scale 7200, up to 13500"),
        (with_column(3, lambda v: ""), {}, "angle column has no values"),
        (text_of(header="t,pwm,x,theta\ns,-,m,-"), {}, "size is not known"),
        (with_column(0, lambda v: "1 May"), {}, "no valid time"),
        (text_of([["1", '"1,500"', "2", "3"]] * 50), {}, "decimals or thousands"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, names, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, **names)


def test_missing_and_bad_cells_are_left_out_and_reported(tmp_path):
    rows = [["0", "0", "NA", "#DIV/0!"], *ROWS[1:]]
    log = read(tmp_path, text_of(rows))
    assert np.isnan([log.position_m[0], log.angle_rad[0]]).all()
    missing, bad = log.notes
    assert "line 2, '#DIV/0!'" in bad
    assert "position column left out: 1." in missing


def test_reading_ends_once_there_is_enough_to_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "MOST_DRIVEN_ROWS", 30)
    idle = [[str(tick), "0", "0", "0"] for tick in range(-100, 0)]
    log = read(tmp_path, text_of(idle + ROWS))
    assert len(log.time_s) == 100 + 35 - 1
    assert log.notes == ["Only the first 136 lines were read."]
