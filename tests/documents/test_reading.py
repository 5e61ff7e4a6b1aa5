"""Real files go through the real child process."""

import asyncio
import random
import zipfile
from base64 import b64encode
from io import BytesIO

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.chart import BarChart, Reference
from openpyxl.styles import Font
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from aces_ci.documents import pdf, reading, slides, word, workbook
from aces_ci.documents.extract import Damaged
from aces_ci.redaction import conceal
from aces_ci.results.trial import ProducedFile, TrialOutput
from tests.support.trajectories import outcome


def saved(document, *arguments):
    content = BytesIO()
    document.save(content, *arguments)
    return content.getvalue()


def book(*rows):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    return made


def small_pdf(text, annotation="", form=""):
    stream = f"BT /F1 18 Tf 20 100 Td ({text}) Tj ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return f"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R {form}>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 400 200]/Contents 4 0 R/Resources{font}/Annots[5 0 R]>> endobj
4 0 obj <</Length {len(stream)}>> stream
{stream}
endstream endobj
5 0 obj <<{annotation}>> endobj
trailer <</Root 1 0 R>>
%%EOF""".encode()


def read_all(files):
    packed = {path: ProducedFile(size=len(data), packed=b64encode(data).decode()) for path, data in files.items()}
    output = asyncio.run(reading.with_documents_read(outcome("Done.").model_copy(update={"files": packed})))
    return TrialOutput.model_validate_json(output.model_dump_json()).files


def read(path, content):
    return read_all({path: content})[path]


def test_a_formula_that_was_never_calculated_is_computed():
    file = read("Totals.XLSX", saved(book(["Rent", 120], ["Food", 250], ["Total", "=SUM(B1:B2)"])))
    assert "A3: Total | B3: 370 (=SUM(B1:B2))" in file.text
    assert file.packed is None


@pytest.mark.parametrize(("result", "shown"), [(0, "42"), (41, "41")])
def test_a_saved_result_is_believed_unless_it_is_a_placeholder(result, shown):
    content = BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as made:
        made.add_worksheet().write_formula("A1", "=6*7", None, result)
    assert f"A1: {shown} (=6*7)" in workbook.read(content.getvalue()).text


def test_a_formulas_own_error_is_shown():
    extract = workbook.read(saved(book(["=1/0", "=Gone!#REF!", "=NA()"])))
    assert "A1: #DIV/0! (=1/0)" in extract.text
    assert "C1: #N/A" in extract.text


def test_a_function_that_the_engine_lacks_leaves_the_text_partial():
    extract = workbook.read(saved(book(['=STOCKHISTORY("X",1)', "=1+1"])))
    assert extract.is_partial
    assert "B1: 2 (=1+1)" in extract.text


def test_styles_and_charts_stay_out_of_the_text():
    made = book(["Rent", 120], ["Food", 250])
    made.active["B1"].font = Font(bold=True, color="0000FF")
    made.active["XFD1048576"] = "far away"
    chart = BarChart()
    chart.title = "Costs"
    chart.add_data(Reference(made.active, 2, 1, 2, 2))
    made.active.add_chart(chart)
    extract = workbook.read(saved(made))
    assert "Sheet: bold, text colour 0000FF in B1" in extract.layout
    assert "Sheet: charts barChart 'Costs' of 'Sheet'!$B$1:$B$2" in extract.layout
    assert extract.text.splitlines()[1:] == ["A1: Rent | B1: 120", "A2: Food | B2: 250", "XFD1048576: far away"]


def test_a_word_document_is_read_in_order():
    made = docx.Document()
    made.add_heading("Offer", 1)
    first, second = made.add_table(1, 2).rows[0].cells
    first.text, second.text = "Salary", "51,000"
    closing = made.add_paragraph("Reply by ")
    closing._p.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>Friday</w:t></w:r></w:ins>"))
    made.sections[0].footer.paragraphs[0].text = "Private"
    made.add_picture(BytesIO(saved(Image.new("RGB", (9, 9)), "PNG")))
    file = read("offer.docx", saved(made))
    assert file.text.splitlines() == ["Offer", "| Salary | 51,000 |", "Reply by Friday", "Footer: Private"]
    assert file.layout.splitlines() == ["Tracked insertion: Friday", "Style Heading1: Offer"]
    assert len(file.images) == 1


def test_slides_give_their_text_charts_and_notes():
    made = pptx.Presentation()
    slide = made.slides.add_slide(made.slide_layouts[5])
    slide.shapes.title.text = "Results"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    data = CategoryChartData()
    data.categories = ["Q1", "Q2"]
    data.add_series("Sales", [3, 4.5])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "Pause here"
    assert read("deck.pptx", saved(made)).text.splitlines() == [
        *("## Slide 1", "Results", "Grouped", "Chart (LinePlot): ", "|  | Q1 | Q2 |", "| Sales | 3 | 4.5 |"),
        "Speaker notes: Pause here",
    ]


def test_a_pdf_gives_its_text_and_a_picture_of_each_page():
    file = read("invoice.pdf", small_pdf("Total due 370"))
    assert file.text == "## Page 1\nTotal due 370"
    assert [Image.open(BytesIO(image)).size for image in file.images] == [(1024, 512)]


def test_what_is_filled_into_a_form_is_text():
    field = "/Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Ada Boyd)/Rect[20 20 200 50]/F 4/DA(/Helv 12 Tf 0 g)"
    assert "Ada Boyd" in pdf.read(small_pdf("Name", field, "/AcroForm<</Fields[5 0 R]>>")).text


def test_a_scanned_pdf_has_text_that_is_not_known():
    assert pdf.read(saved(Image.new("RGB", (50, 50)), "PDF")).is_partial


def test_a_page_that_shows_a_secret_is_not_kept_as_a_picture():
    assert read("keys.pdf", small_pdf(conceal("not-for-pictures"))).images == []


def test_an_image_is_made_small_and_laid_on_white():
    file = read("plot.png", saved(Image.new("RGBA", (3000, 1500)), "PNG"))
    shown = Image.open(BytesIO(file.images[0]))
    assert shown.size == (1024, 512)
    assert shown.getpixel((0, 0)) == (255, 255, 255)
    assert "3000 by 1500" in file.layout


def test_a_file_that_only_has_a_documents_name_is_damaged():
    files = read_all(
        {"a.xlsx": b"Total,370\n", "b.pdf": b"", "c.png": saved(Image.effect_noise((99, 99), 9), "PNG")[:500]}
    )
    assert [path for path, file in files.items() if not file.damaged] == []


@pytest.mark.parametrize("reader", [workbook, word, slides, pdf])
def test_random_bytes_are_damaged(reader):
    for seed in range(20):
        with pytest.raises(Damaged):
            reader.read(random.Random(seed).randbytes(seed * 50))


def test_a_file_that_unpacks_past_the_limit_is_not_shown_and_not_blamed():
    content = BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.writestr("xl/workbook.xml", bytes(201 * 2**20))
    assert read("big.xlsx", content.getvalue()) == ProducedFile(size=len(content.getvalue()))


def test_a_reader_that_runs_out_of_time_is_stopped(monkeypatch):
    monkeypatch.setattr(reading, "START", "import time; time.sleep(600)")
    monkeypatch.setattr(reading, "WALL_SECONDS", 0.1)
    assert read("slow.pdf", small_pdf("x")).text_is_unknown


def test_the_reader_inherits_no_variable_and_is_capped(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    report = "print(json.dumps({'size': resource.getrlimit(resource.RLIMIT_CPU)[0], 'text': str(os.environ)}))"
    start = reading.START.partition("from aces_ci")[0] + "from aces_ci.documents import worker; "
    monkeypatch.setattr(reading, "START", f"{start}import json, os, resource; worker._limit_this_process(); {report}")
    file = read("any.pdf", b"")
    assert "dummy-key" not in file.text
    assert file.size == 20


def test_documents_come_before_images_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(reading, "MAX_DOCUMENTS", 1)
    files = read_all({"a.png": b"x", "z.pdf": small_pdf("Seen")})
    assert "Seen" in files["z.pdf"].text
    assert files["a.png"] == ProducedFile(size=1)
