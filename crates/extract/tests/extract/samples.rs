//! A small file of each format, which the tests read and damage and the fuzzer starts from.

use crate::build::{Parts, lines, links, package, pdf, set};

pub const MARKDOWN: &str = "---\ntitle: Leave\ntags: [hr, 2024]\nversion: 1.10\n---
# Leave {#leave}

Ask *your* [manager](a.md)\nwith `<form>` or <your-name>.<!-- no -->

```sh\n# no heading\n  indented\n```

Days\n----

| Site | Days |\n|-|-|\n| Oslo | 25 |

3. Ask\n   - [x] early\n4. Go

## Unwritten\n# Pay

<table><tr><th>Grade</th><th>Pay</th></tr>

    <tr><td>A</td><td>5</td></tr>
</table>

End";

pub const RST: &str = ".. _label:\n\n=====\nLeave\n=====

Ask :ref:`your boss <boss>` for **all** ``*days*``,\nsee `this <a.html>`_::

    Title\n    -----

.. a comment\n\n.. note::\n\n   Be early.

.. code-block:: sh\n   :linenos:\n\n   ask --now

Days\n====

* one\n  more\n* two

+------+------+\n| Site | Days |\n+======+======+\n| 東京 | 20   |\n| HQ   |      |\n+------+------+

====  ====\nSite  Days\n====  ====\nOslo  25\n====  ====

.. list-table::\n   :header-rows: 1\n\n   * - Site\n     - Days\n   * - Rome\n       Nord\n     - 26
";

pub const PAGE: &str = r#"<title>Leave - Acme</title><style>p{}</style>
<header>Acme intranet</header><nav><a href=/>Home</a></nav>
<div class="left-menu"><a href=a>Pay</a> <a href=b>Sites</a></div>
<main><header><h1>Leave<a class=headerlink href=#>¶</a></h1></header>
<p>Thirty&nbsp;<b>da</b>ys
  &amp; more<br>a year<script>track()</script>
<div><button>Copy</button></div><div class=menu>Soup of the day</div>
<h2><button>Steps</button></h2><ol start=2><li><p>Ask<li>Go</ol><pre>a
  b</pre>
<div hidden>A closed tab with the rules for parental leave.</div>
<table><caption>Days</caption>
<tr><th rowspan=2>Site<th colspan=2>Days<tr><th>New<th>Senior
<tr><td rowspan=2>Oslo<td>25<td>30<tr><td colspan=2>28</table>
</main><aside>Advert</aside><footer>© Acme</footer>"#;

pub const LINES: &str = r#"{"_id": "a", "title": "Café", "text": "One\n\ntwo\u0000", "year": 2024, "metadata": {"k\u0000": "v\u0000"}}

{"id": 7, "title": "", "page_content": "Zoë Müller", "tags": ["x"], "other": {"k": 1}}
{"Body": "Three"}
"#;

pub const CSV: &str = "sep=;\nTitle\n\nA;B;2024\n\"x;\"\"y\";2;3\n\nC;D\n1;2";

pub fn paragraph(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>")
}

pub fn document() -> Parts {
    let item = |level, text| {
        paragraph(&format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr>"#), text)
    };
    let cell =
        |properties, text| format!("<w:tc><w:tcPr>{properties}</w:tcPr>{}</w:tc>", paragraph("", text));
    let text_box = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("", "Boxed"));
    let body = [
        paragraph(r#"<w:pStyle w:val="Inhalt"/>"#, "Leave 1"),
        paragraph(r#"<w:pStyle w:val="Own"/>"#, "Leave"),
        format!(
            r#"<w:p><w:r><w:t>R&amp;D gets </w:t></w:r><w:del><w:r><w:delText>20</w:delText></w:r></w:del>
            <w:ins><w:r><w:t>30</w:t></w:r></w:ins><w:r><w:instrText>PAGE</w:instrText><w:footnoteReference w:id="5"/>
            <mc:AlternateContent><mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback>
            </mc:AlternateContent></w:r></w:p>"#
        ),
        item(0, "Ask") + &item(1, "early") + &item(0, "Go") + &item(1, "far"),
        "<w:p><w:r><w:rPr><w:b/></w:rPr><w:t>Staff</w:t></w:r></w:p>".into(),
        format!("<w:tbl><w:tr>{}{}</w:tr>", cell("", "Team"), cell("", "Name")),
        format!("<w:tr>{}{}</w:tr>", cell(r#"<w:vMerge w:val="restart"/>"#, "Support"), cell("", "Ada")),
        format!("<w:tr>{}{}</w:tr></w:tbl>", cell("<w:vMerge/>", ""), cell("", "Bo")),
    ];
    let styles = r#"<w:styles><w:style w:styleId="berschrift1"><w:name w:val="heading 1"/></w:style>
        <w:style w:styleId="Own"><w:name w:val="Own"/><w:basedOn w:val="berschrift1"/></w:style>
        <w:style w:styleId="Inhalt"><w:name w:val="toc 1"/></w:style></w:styles>"#;
    let numbering = r#"<w:numbering><w:abstractNum w:abstractNumId="0">
        <w:lvl w:ilvl="0"><w:start w:val="4"/><w:lvlText w:val="%1."/></w:lvl>
        <w:lvl w:ilvl="1"><w:numFmt w:val="lowerLetter"/><w:lvlText w:val="%1(%2)"/></w:lvl></w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num></w:numbering>"#;
    let notes =
        format!(r#"<w:footnotes><w:footnote w:id="5">{}</w:footnote></w:footnotes>"#, paragraph("", "Paid"));
    let header = format!("<w:hdr>{}</w:hdr>", paragraph("", "HR-7"));
    let linked = [
        ("styles", "s.xml", styles),
        ("numbering", "n.xml", numbering),
        ("footnotes", "f.xml", &notes),
        ("header", "h1.xml", &header),
        ("header", "h2.xml", &header),
    ];
    package("document", &format!("<w:document><w:body>{}</w:body></w:document>", body.concat()), &linked)
}

pub fn presentation() -> Parts {
    let shape = |kind, text| {
        format!(
            r#"<p:sp><p:nvSpPr><p:ph type="{kind}"/></p:nvSpPr><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:sp>"#
        )
    };
    let row = |a, b| {
        format!("<a:tr><a:tc><a:p><a:t>{a}</a:t></a:p></a:tc><a:tc><a:p><a:t>{b}</a:t></a:p></a:tc></a:tr>")
    };
    let first = format!(
        r#"<p:sld><p:grpSp>{}</p:grpSp>{}{}<a:graphicData><c:chart r:id="c.xml"/></a:graphicData></p:sld>"#,
        shape("body", "Grouped"),
        shape("title", "Plan"),
        shape("sldNum", "1"),
    );
    let second = format!(
        "<p:sld><a:graphicData><a:tbl>{}{}</a:tbl></a:graphicData></p:sld>",
        row("Name", "Team"),
        row("Ada", "Ops")
    );
    let point = |value| format!(r#"<c:pt idx="0"><c:v>{value}</c:v></c:pt>"#);
    let chart = format!(
        "<c:ser><c:tx>{}</c:tx><c:cat>{}</c:cat><c:val>{}</c:val></c:ser>",
        point("Sales"),
        point("Q1"),
        point("10")
    );
    let order = r#"<p:presentation><p:sldIdLst><p:sldId id="1" r:id="slide2.xml"/><p:sldId id="2" r:id="slide1.xml"/>
        </p:sldIdLst></p:presentation>"#;
    let mut parts =
        package("presentation", order, &[("slide", "slide1.xml", &second), ("slide", "slide2.xml", &first)]);
    parts.extend([
        ("x/_rels/slide2.xml.rels".into(), links([("notesSlide", "../notes.xml"), ("chart", "c.xml")])),
        (
            "notes.xml".into(),
            format!("<p:notes>{}{}</p:notes>", shape("body", "Smile"), shape("sldNum", "1")),
        ),
        ("x/c.xml".into(), format!("<c:chartSpace>{chart}</c:chartSpace>")),
    ]);
    parts
}

/// A workbook whose style 1 has the number format `code`.
pub fn workbook_of(sheet: &str, code: &str, properties: &str) -> Parts {
    let listing = format!(
        r#"<workbook><workbookPr {properties}/><sheets><sheet name="Staff" r:id="a.xml"/>
        <sheet name="Unused" r:id="b.xml"/></sheets></workbook>"#
    );
    let styles = format!(
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode='{code}'/></numFmts>
        <cellXfs><xf/><xf numFmtId="164"/><xf numFmtId="14"/></cellXfs></styleSheet>"#
    );
    let strings = "<sst><si><t>Team</t></si><si><r><t>Sup</t></r><r><t>port_x000D_</t></r><rPh><t>x</t></rPh></si></sst>";
    let sheet = format!("<worksheet>{sheet}</worksheet>");
    let linked = [
        ("worksheet", "a.xml", &*sheet),
        ("worksheet", "b.xml", "<worksheet/>"),
        ("styles", "s.xml", &styles),
        ("sharedStrings", "t.xml", strings),
    ];
    package("workbook", &listing, &linked)
}

pub fn workbook() -> Parts {
    let text = |at, text| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let rows = [
        format!(r#"<row r="1">{}</row>"#, text("B1", "All staff")),
        format!(
            r#"<row r="3"><c r="B3" t="s"><v>0</v></c>{}{}</row>"#,
            text("C3", "Start"),
            text("D3", "Paid")
        ),
        r#"<row r="4"><c r="B4" t="s"><v>1</v></c><c s="2"><v>45351</v></c><c t="b"><v>1</v></c></row>"#
            .into(),
        r#"<row><c r="D5"><f>NOT(D4)</f><v/></c></row>"#.into(),
        format!(r#"<row r="1048576">{}</row>"#, text("XFD1048576", "far")),
    ];
    let merged = r#"<mergeCells><mergeCell ref="B1:D1"/><mergeCell ref="B4:B5"/></mergeCells>"#;
    workbook_of(&format!("<sheetData>{}</sheetData>{merged}", rows.concat()), "0", "")
}

pub const SENTENCE: &str = "Every employee has thirty days of paid leave in a year.";

/// Rows of text 20 points apart, in columns 100 points wide.
pub fn cells(top: u32, rows: &[[&str; 3]]) -> String {
    let row = |(row, index): (&[&str; 3], u32)| -> String {
        row.iter()
            .zip(0..)
            .map(|(text, column)| set("R", 10, 55 + 100 * column, top + 14 + 20 * index, text))
            .collect()
    };
    rows.iter().zip(0..).map(row).collect()
}

pub fn grid(top: u32, rows: &[[&str; 3]]) -> String {
    let frame =
        |index: u32| format!("{} {} 100 20 re S\n", 50 + 100 * (index % 3), 780 - top - 20 * (index / 3));
    (0..3 * rows.len() as u32).map(frame).collect::<String>() + &cells(top, rows)
}

pub fn staff_page() -> String {
    let rows = [["Name", "Team", "Desk"], ["Ada", "Support", "1"], ["Bo", "", "2"]];
    set("B", 16, 50, 100, "Staff") + &grid(120, &rows) + &lines(50, 220, &[SENTENCE]) + &cells(300, &rows)
}

pub fn staff_pdf() -> Vec<u8> {
    pdf(&[staff_page()])
}

pub const PYTHON: &str = "import os\n\n# Gross.\n@cached\ndef pay(hours):\n    rate = 5\n\n    return hours * rate\n\nif DEBUG:\n    pay(1)\n";

pub const MAIL: &str = "From: =?utf-8?q?Zo=C3=AB?= <zoe@a.example>\nTo: bo@a.example\nSubject: =?iso-8859-1?q?Caf=E9?= fees
Date: Thu, 29 Feb 2024 09:30:00 +0100\nContent-Type: multipart/mixed; boundary=a

--a\nContent-Type: multipart/alternative; boundary=b

--b\nContent-Type: text/plain\n\nIt is 45 euros.
--b\nContent-Type: text/html; charset=windows-1252\nContent-Transfer-Encoding: quoted-printable

It is <s>4</s>5 =80.\n--b--
--a\nContent-Disposition: attachment; filename=fees.csv\nContent-Transfer-Encoding: base64\n\nTmFtZSxGZWUKQWRhLDU=
--a\nContent-Disposition: attachment; filename=id_rsa\n\nkey
--a\nContent-Type: image/png; name=logo.png\nContent-ID: <1>\n\nx
--a\nContent-Type: message/rfc822\n\nFrom: bo@a.example\nSubject: Earlier\n\nHow much?
--a--\n";

pub const NOTEBOOK: &str = r##"{"metadata": {"language_info": {"name": "python"}}, "cells": [
{"cell_type": "markdown", "source": "# Pay\nBy *site*."},
{"cell_type": "code", "source": ["x = 5\n", "x"], "outputs": [
  {"output_type": "stream", "text": ["\u001b[32mLoaded\n"]},
  {"output_type": "display_data", "data": {"image/png": "AAAA", "text/plain": "<Figure>"}},
  {"output_type": "display_data", "data": {"text/html": "<table><tr><th>Site<th>Pay<tr><td>Oslo<td>5</table>"}},
  {"output_type": "execute_result", "data": {"text/plain": ["5"]}}]}]}"##;

pub const ASCIIDOC: &str = "= Leave\n:firm: Acme\n:toc:

{firm} gives 10^2^ *days*, [.line-through]#30# https://a.example/form[here].

== Days\n\n|===\n|Site |Days\n\n|Oslo |25\n|===\n\nWARNING: Ask first.\n\ninclude::Cargo.toml[]\n";

pub fn book() -> Parts {
    let list = r#"<package><metadata><dc:title>Handbook</dc:title></metadata><manifest><item id="2" href="two.xhtml"/>
        <item id="1" href="caf%C3%A9.xhtml"/><item id="n" href="nav.xhtml" properties="nav"/></manifest>
        <spine><itemref idref="n"/><itemref idref="1"/><itemref idref="2"/></spine></package>"#;
    let parts = [
        ("META-INF/container.xml", r#"<container><rootfile full-path="b/book.opf"/></container>"#),
        ("b/book.opf", list),
        ("b/two.xhtml", "<html><body><h1>Two</h1><p>Second.</p></body></html>"),
        ("b/café.xhtml", "<html><head><title/></head><body><h1>One</h1><p>First.</p></body></html>"),
    ];
    parts.map(|(name, content)| (name.into(), content.into())).into()
}

pub const MDX: &str = "+++\ntitle = 'A'\n[b]\nc = 1.10\n+++\nimport A from 'a'\n\n<Tabs>\n  <Tab label={'é'} a>\n    2<sup>3</sup> `{{< a >}}`
  </Tab>\n</Tabs>\n{{% alert title=\"B\" %}}[c](https://d.example){{% /alert %}}\n=== \"E\"\n\n    !!! note\n        f\n:::tip G\n```\n:::\n```";

pub const WIDGETS: &str = "<style>.a{vertical-align:sub}</style><a role=tab href=#p>One</a><div id=p hidden><h2><a href=//a.example>B</a></h2>
<del>1<sup>1</sup>/<i class=a>2</i></del> <input type=radio checked><font face=Symbol>m</font><ac:x /><![CDATA[<]]>
<math><mfrac><mn>1</mn><msqrt><mi>x</mi></msqrt></mfrac></math></div>";

pub const SHEET: &str = ",2024,,2025,,,Rooms\nSite,Plan,Real,Plan,Real,,Room,Seats\nOslo,1,2,3,4,,\"Heron,8\nRome,5,6,7,8,,Ibis 2\",9\n\nOwner,Ada\nTeam,Ops";
