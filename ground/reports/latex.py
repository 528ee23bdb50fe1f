"""A table as a LaTeX float. It needs the package booktabs and, if it is very wide, graphicx."""

from pylatexenc.latexencode import unicode_to_latex

from ..text import printable
from .cells import Written, footnote, word_columns, written
from .exhibits import Table

# At footnote size, in a two-column paper.
COLUMN_LETTERS, PAGE_LETTERS = 62, 128
GAP_LETTERS = 3


def latex_table(table: Table) -> str:
    rows = [[Written(heading) for heading in table.columns], *([*map(written, row)] for row in table.rows)]
    letters = sum(max(len(str(cell)) for cell in column) + GAP_LETTERS for column in zip(*rows, strict=True))
    heading, *body = (" & ".join(map(_cell, row)) + r" \\" for row in rows)
    alignment = "".join("l" if words else "r" for words in word_columns(table))
    tabular = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", heading, r"\midrule", *body, r"\bottomrule"]
    tabular.append(r"\end{tabular}")
    if letters > PAGE_LETTERS:
        tabular = [r"\resizebox{\linewidth}{!}{%", *tabular[:-1], tabular[-1] + "}"]
    kind = "table" if letters <= COLUMN_LETTERS else "table*"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{kind}}}",
        r"\centering",
        rf"\caption{{{_text(f'{table.caption} {footnote(table)}')}}}",
        rf"\label{{tab:{table.name}}}",
        r"\smallskip\footnotesize",
        *tabular,
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


def _cell(cell: Written) -> str:
    value = _text(cell.value)
    if value.startswith(("[", "*")):  # the line break before a row would take these as its own
        value = f"{{{value}}}"
    mark = rf"\textsuperscript{{{_text(cell.mark)}}}" if cell.mark else ""
    return value + mark + (rf" {{\scriptsize {_text(cell.interval)}}}" if cell.interval else "")


def _text(words: str) -> str:
    """A letter that LaTeX has no name for stays as it is, for XeLaTeX or LuaLaTeX."""
    escaped = unicode_to_latex(" ".join(printable(words).split()), unknown_char_warning=False)
    # The default font encoding prints a bar as a dash, and two hyphens as one.
    return escaped.replace("|", r"\textbar{}").replace("--", "-{}-").replace("--", "-{}-")
