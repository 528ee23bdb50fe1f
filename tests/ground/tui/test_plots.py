import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mirrorrig.ground.tui import braille
from mirrorrig.ground.tui.sheet import AXIS_COLUMNS, Band, Curve, Drawing, Marker, Sheet


def lines(drawing, rows, columns):
    sheet = Sheet(drawing, rows, columns)
    return ["".join(text for text, _ in sheet.runs(row)) for row in range(rows)]


def test_dots_are_numbered_as_unicode_names_them():
    for number, (x, y) in enumerate([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)], 1):
        pattern = braille.patterns(braille.dots(np.array([[x, y]], float), 1, 1))[0, 0]
        assert unicodedata.name(chr(braille.BLANK + int(pattern))) == f"BRAILLE PATTERN DOTS-{number}"


def test_a_gap_is_not_bridged():
    x, y = np.array([0, 1, 2, 3, 4.0]), np.array([0, 1, np.nan, 1, 0])
    drawn = [line[AXIS_COLUMNS:] for line in lines(Drawing([Curve(x, y)], Band(x, y - 1, y + 1)), 9, 46)[:-1]]
    filled = [any(line[column] != " " for line in drawn) for column in range(40)]
    assert all(filled[:10] + filled[30:]) and not any(filled[11:29])


def test_a_circle_is_as_high_as_it_is_wide_on_a_map():
    angle = np.linspace(0, 2 * np.pi, 200)
    drawn = lines(Drawing([Curve(np.cos(angle), np.sin(angle))], same_scale=True), 11, 80)[:-1]
    columns = [index for line in drawn for index, each in enumerate(line) if "⠁" <= each <= "⣿"]
    assert np.ptp(columns) + 1 == pytest.approx(2 * len(drawn), abs=1)  # a cell is twice as high as wide


NUMBERS = st.floats(-(2**40), 2**40, width=32, allow_subnormal=False) | st.sampled_from([np.nan, np.inf, 0.0])


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS), max_size=6), st.integers(1, 12), st.integers(1, 40), st.booleans()
)
def test_any_numbers_fill_any_sheet_exactly(points, rows, columns, same_scale):
    x, y = np.array(points).reshape(-1, 2).T
    markers = [Marker(*point, "●") for point in points]
    drawing = Drawing([Curve(x, y, label="a")], Band(x, y, y), markers, cursor_x=0.0, same_scale=same_scale)
    assert [len(line) for line in lines(drawing, rows, columns)] == [columns] * rows
