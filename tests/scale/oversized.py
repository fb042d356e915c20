"""Inputs that take far more memory to read than their size suggests."""

import io
import json
import zipfile

SHEETS = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
TINY_SECTIONS = 1_800_000


def prose(size):
    sentences = (f"Sentence {n} tells of the rules for leave and travel. " for n in range(size // 50))
    return "".join(sentences)[:size]


def _heading():
    return " ".join(f"w{n}" for n in range(200_000))


def long_heading_as_markdown():
    return f"# {_heading()}\n\n{prose(1_900_000)}".encode()


def long_heading_as_json():
    return json.dumps({"sections": [{"headings": [_heading()], "text": prose(1_900_000)}]}).encode()


def tiny_sections_as_markdown():
    return "".join(f"# h{n % 1000}\n\nx\n\n" for n in range(TINY_SECTIONS)).encode()


def tiny_sections_as_json():
    sections = ",".join(f'{{"headings":["h{n % 1000}"],"text":"x"}}' for n in range(TINY_SECTIONS))
    return f'{{"sections":[{sections}]}}'.encode()


def spreadsheet():
    """0.4 MiB, whose rows each repeat the long headers as text: about 7 MB of it."""

    def relation(kind, target):
        start = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        return f'{start}<Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/></Relationships>'

    headers = [f"Days of paid leave that were carried over from month {n}" for n in range(10)]
    rows = ["".join(f'<c t="inlineStr"><is><t>{it}</t></is></c>' for it in headers)]
    rows += [
        "".join(f"<c><v>{row * 7919 * (n + 1) % 99991}</v></c>" for n in range(10)) for row in range(11_000)
    ]
    data = "".join(f"<row>{row}</row>" for row in rows)
    sheets = '<sheets><sheet name="Leave" sheetId="1" r:id="r1"/></sheets>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as parts:
        parts.writestr("_rels/.rels", relation("officeDocument", "xl/workbook.xml"))
        parts.writestr(
            "xl/workbook.xml", f'<workbook xmlns="{SHEETS}" xmlns:r="{RELATIONS}">{sheets}</workbook>'
        )
        parts.writestr("xl/_rels/workbook.xml.rels", relation("worksheet", "sheet.xml"))
        parts.writestr(
            "xl/sheet.xml", f'<worksheet xmlns="{SHEETS}"><sheetData>{data}</sheetData></worksheet>'
        )
    return file.getvalue()
