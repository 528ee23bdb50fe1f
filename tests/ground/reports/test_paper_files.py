import csv
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from mirrorrig.ground.reports.cells import written
from mirrorrig.ground.reports.exhibits import Estimate, Figure, Panel, Published, Series, Table
from mirrorrig.ground.reports.latex import latex_table
from mirrorrig.ground.reports.looks import looks_of
from mirrorrig.ground.reports.paper_files import paper_files
from mirrorrig.ground.reports.screen import plotly_json

NAMES = ["=1+1", r"$\frac{a$ & <b>", "_first", "bell\a"]
LINES = [
    Series(name, [1, 2, 3], np.array([1, np.nan, 3]) * k, [0.5] * 3, [20] * 3)
    for k, name in enumerate(NAMES, 1)
]
POINTS = [Series.of(NAMES[0], ["$x$", "b"], [Estimate(2, 1, 3), Estimate(5, np.nan, np.nan)])]
FIGURE = Figure("f", "", [Panel("A", "s", "m", LINES, log_y=True), Panel("B", "", "m", POINTS)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("figures")
    for name, write in paper_files([FIGURE], []).items():
        write(folder / name)
    return folder


def test_the_pdf_is_a_column_wide_with_truetype_embedded(folder):
    pdf = (folder / "f.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == 3.5 * 72
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_names_stay_text_in_the_drawing_and_on_the_screen(folder):
    texts = {each.text for each in ElementTree.parse(folder / "f.svg").iterfind(".//{*}text")}
    assert {*NAMES[:3], "bell?", "$x$", "10"} <= texts
    assert r"$\frac{a$ &amp; &lt;b&gt;" in {trace["name"] for trace in plotly_json(FIGURE)["data"]}


def test_the_csv_holds_what_was_drawn_and_no_formula(folder):
    with (folder / "f.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["y"] for row in rows if row["series"] == "_first"] == ["3.0", "", "9.0"]
    assert [rows[-2][key] for key in ("series", "x", "y", "low", "high")] == [
        "'=1+1",
        "$x$",
        "2.0",
        "1.0",
        "3.0",
    ]


def test_lines_differ_without_colour():
    looks = looks_of(FIGURE).values()
    assert len({each.dashes for each in looks}) == len({each.marker for each in looks}) == len(NAMES)


def test_names_stay_text_in_latex():
    rows = [[r"\input{x} 5% a_b & $#", Published(0.5, "hardware")], ["[1]\n\nθ--x", None]]
    latex = latex_table(Table("t", "50% }", ["Name", "Value"], rows))
    assert r"{\textbackslash}input\{x\} 5\% a\_b \& \$\# & 0.5" in latex
    assert r"{[1] \ensuremath{\theta}-{}-x} &" in latex
    assert r"\caption{50\% \} {\textdagger} Published, from hardware.}" in latex and latex.isascii()


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (Estimate(-46.234, -51.01, -41.57), "−46.2 [−51.0, −41.6]"),
        (Estimate(0.00694, 0.0037, 0.0108), "0.0069 [0.0037, 0.0108]"),
        (Estimate(0.0, 0.0, 0.0), "0 [0, 0]"),
        (Estimate(1.23456, np.nan, np.nan), "1.23"),
        (Estimate(np.nan, np.nan, np.nan), "–"),
        (Estimate(2.0, 1.0, np.inf), "2.0 [1.0, ∞]"),
        (2.3456e-8, "2.35e−08"),
        (np.int64(128), "128"),
    ],
)
def test_numbers_are_written_to_the_precision_that_they_have(cell, text):
    assert str(written(cell)) == text
