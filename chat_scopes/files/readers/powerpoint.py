"""Each slide's text, tables, chart data and speaker's notes."""

from collections.abc import Iterator
from typing import Any

from pptx import Presentation
from pptx.shapes.group import GroupShape
from pptx.shapes.picture import Picture

from . import tables
from .job import PICTURE, Facts, Job

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.presentation"


def read(job: Job) -> Facts:
    slides = Presentation(str(job.path())).slides
    job.check_pages(len(slides))
    job.write_text(line.replace("\v", "\n") for line in _lines(slides) if line.strip())
    return Facts(media_type=MEDIA_TYPE)


def _lines(slides: Any) -> Iterator[str]:
    for number, slide in enumerate(slides, 1):
        yield f"[Slide {number}]"
        yield from _shapes(slide.shapes)
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text.strip():
            yield f"[Notes]\n{notes.text}"


def _shapes(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif isinstance(shape, Picture):
            yield PICTURE
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from tables.rows([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield from _chart(shape.chart)


def _chart(chart: Any) -> list[str]:
    table = []
    try:
        for plot in chart.plots:
            table.append(["", *plot.categories])
            table += [[each.name, *(tables.cell_text(value, None) for value in each.values)] for each in plot.series]
    except (ValueError, NotImplementedError):  # python-pptx does not know every type of chart.
        return ["[A chart, which was not read]"]
    return ["[Chart]", *tables.rows(table)]
