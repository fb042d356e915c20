//! Formatting that carries meaning is kept, in every format that can have it.

use llmgw_extract::{Refusal, UNREAD_FILES, extract};
use serde_json::json;

use crate::build::{Pdf, lines, package, pdf, set, stream, zip};
use crate::samples::{SENTENCE, workbook_of};
use crate::{read, refusal};

const FORM: &str = "https://hr.example/form";

fn external(id: &str) -> String {
    format!(
        r#"<Relationships><Relationship Id="{id}" Target="{FORM}" TargetMode="External"/></Relationships>"#
    )
}

/// One paragraph of Word, in which the link `L` and the character style `Up` are known.
fn word(content: &str) -> String {
    let styles = r#"<styles><style styleId="Up"><rPr><vertAlign val="superscript"/></rPr></style></styles>"#;
    let mut parts = package("document", &format!("<p>{content}</p>"), &[("styles", "s.xml", styles)]);
    parts[2].1 = parts[2].1.replace("</Relationships>", &external("L").replace("<Relationships>", ""));
    read("a.docx", zip(&parts)).join("\n")
}

fn run(format: &str, text: &str) -> String {
    format!("<r><rPr>{format}</rPr><t>{text}</t></r>")
}

fn slide(shapes: &str) -> Vec<String> {
    let order = r#"<presentation><sldIdLst><sldId r:id="s.xml"/></sldIdLst></presentation>"#;
    let mut parts = package("presentation", order, &[("slide", "s.xml", &format!("<sld>{shapes}</sld>"))]);
    parts.push(("x/_rels/s.xml.rels".into(), external("L")));
    read("a.pptx", zip(&parts)).split_off(1)
}

fn slide_text(runs: &str) -> String {
    slide(&format!("<sp><p>{runs}</p></sp>")).concat()
}

/// A cell of Excel, which has the link `L` if `after` says so.
fn cell(runs: &str, after: &str) -> String {
    let mut parts =
        workbook_of(&format!(r#"<row><c t="inlineStr"><is>{runs}</is></c></row>{after}"#), "0", "");
    parts.push(("x/_rels/a.xml.rels".into(), external("L")));
    read("a.xlsx", zip(&parts)).remove(1)
}

fn text(name: &str, source: &str) -> String {
    read(name, source).join("\n")
}

/// A page with annotations, and the objects that they refer to.
fn annotated(content: &str, annotations: &str, file: Pdf) -> String {
    let file = String::from_utf8(file.with_pages(&[content])).unwrap();
    read("a.pdf", file.replace("/Type /Page ", &format!("/Type /Page /Annots [{annotations}] ")))[1..]
        .join("\n")
}

fn drawn(content: &str) -> String {
    annotated(content, "", Pdf::default())
}

#[test]
fn powers_and_indices_do_not_run_into_their_base() {
    let expected = "10^-6 g of H₂O";
    let runs = |up: &str, down: &str| {
        [run("", "10"), run(up, "-"), run(up, "6"), run("", " g of H"), run(down, "2"), run("", "O")].concat()
    };
    let (up, down) = (r#"<vertAlign val="superscript"/>"#, r#"<vertAlign val="subscript"/>"#);
    assert_eq!(word(&runs(up, down)), expected);
    assert_eq!(word(&runs(r#"<rStyle val="Up"/>"#, r#"<position val="-6"/>"#)), expected);
    assert_eq!(cell(&runs(up, down), ""), expected);
    let shifted =
        runs("UP", "DOWN").replace(">UP", r#" baseline="30000">"#).replace(">DOWN", r#" baseline="-25000">"#);
    assert_eq!(slide_text(&shifted), expected);
    for name in ["a.html", "a.md"] {
        assert_eq!(text(name, "10<sup>-6</sup> g of H<sub>2</sub>O"), expected);
    }
    let styled = "<style>.c1{vertical-align:super}</style>10<span class=c1>-6</span> g of H<i style='vertical-align: sub'>2</i>O";
    assert_eq!(text("a.html", styled), expected);
    assert_eq!(text("a.rst", r"10\ :sup:`-6` g of H\ :sub:`2`\ O"), expected);
    let page = "BT /R 10 Tf 99 400 Td (10) Tj /R 7 Tf 4 Ts (-6) Tj /R 10 Tf 0 Ts ( g of H) Tj \
        /R 7 Tf -2 Ts (2) Tj /R 10 Tf 0 Ts (O) Tj ET";
    assert_eq!(drawn(page), expected);
}

#[test]
fn raised_text_is_written_as_people_type_it() {
    for (html, typed) in [
        ("the 2<sup>nd</sup> floor", "the 2nd floor"),
        ("Acme<sup>®</sup> at 20<sup>o</sup>C", "Acme® at 20°C"),
        ("2<sup>n+1</sup> and x<sup>2</sup>y and a<sub>ij</sub>", "2^(n+1) and x^(2)y and a_ij"),
        ("1<sup>1</sup>/<sub>2</sub> cups", "1 1/2 cups"),
        ("$250<sup><a href=#f>1</a></sup> or $9<a href=#g><sup>2</sup></a>", "$250[1] or $9[2]"),
        ("<sup>1</sup>Paid yearly", "^1 Paid yearly"),
    ] {
        assert_eq!(text("a.html", html), typed);
    }
}

#[test]
fn struck_text_is_marked() {
    let expected = "Give ~~30~~ 60 days";
    let runs = |struck| [run("", "Give "), run(struck, "30"), run("", "60 days")].concat();
    assert_eq!(word(&runs("<dstrike/>")), expected);
    assert_eq!(word(&runs(r#"<strike val="0"/>"#)), "Give 3060 days");
    assert_eq!(cell(&runs("<strike/>"), ""), expected);
    assert_eq!(slide_text(&runs("X").replace(">X", r#" strike="sngStrike">"#)), expected);
    for struck in ["<s>30</s>", "<del>30</del>", "<span style='text-decoration: line-through'>30</span>"] {
        assert_eq!(text("a.html", &format!("Give {struck}60 days")), expected);
        assert_eq!(text("a.md", &format!("Give {struck}60 days")), expected);
    }
    let table = "<table><tr><th>Name<th>Fee<tr style='text-decoration:line-through'><td>Ada<td>5</table>";
    assert_eq!(text("a.html", table), "Name: ~~Ada~~; Fee: ~~5~~");
    let long = text("a.html", &format!("<del>{}</del>", format!("{SENTENCE} ").repeat(4)));
    assert_eq!(long, vec![format!("~~{SENTENCE}~~"); 4].join(" "));
}

#[test]
fn only_a_line_through_the_words_strikes_them_out() {
    let page = set("R", 10, 100, 400, "Give 3060 days");
    assert_eq!(drawn(&format!("{page}123.4 403 m 134.4 403 l S")), "Give ~~30~~ 60 days");
    assert_eq!(drawn(&format!("100 402.6 70 .6 re f {page}")), "~~Give 3060 days~~");
    let review = "<< /Subtype /StrikeOut /Rect [0 0 1 1] /QuadPoints [123 409 134 409 123 398 134 398] >>";
    assert_eq!(annotated(&page, review, Pdf::default()), "Give ~~30~~ 60 days");
    for line in ["100 399 m 170 399 l S", "20 403 m 500 403 l S"] {
        assert_eq!(drawn(&format!("{page}{line}")), "Give 3060 days");
    }
}

#[test]
fn symbol_fonts_give_what_they_show() {
    let runs = |symbol, wingdings| {
        [run(symbol, "£"), run("", "50 "), run(symbol, "m"), run("", "g "), run(wingdings, "ü")].concat()
    };
    let expected = "≤50 μg ✓";
    assert_eq!(word(&runs(r#"<rFonts ascii="Symbol"/>"#, r#"<rFonts ascii="Wingdings"/>"#)), expected);
    assert_eq!(cell(&runs(r#"<rFont val="Symbol"/>"#, r#"<rFont val="Wingdings"/>"#), ""), expected);
    assert_eq!(
        slide_text(&runs(r#"<latin typeface="Symbol"/>"#, r#"<latin typeface="Wingdings"/>"#)),
        expected
    );
    let html = "<font face=Symbol>£</font>50 <span style='font-family:Symbol'>m</span>g <font face=wingdings>ü</font>";
    assert_eq!(text("a.html", html), expected);
    assert_eq!(slide_text(&run(r#"<sym typeface="Symbol"/>"#, "\u{f06d}g")), "μg");
    assert_eq!(
        word(r#"<r><sym font="Wingdings 2" char="F04F"/><sym font="Own" char="F041"/></r>"#),
        "✗\u{fffd}"
    );
    assert_eq!(word(&run(r#"<rFonts ascii="Segoe UI Symbol"/>"#, "mg")), "mg");
    assert_eq!(word(&run(r#"<rFonts ascii="Symbol"/>"#, "aWz~\u{b3}\u{d6}\u{e5}\u{f2}")), "αΩζ∼≥√∑∫");
}

#[test]
fn a_glyph_without_a_name_is_not_dropped_from_a_number() {
    // The table to Unicode hides what the standard font draws: a dash, and a plus-minus sign.
    let table =
        b"1 begincodespacerange <00> <FF> endcodespacerange 2 beginbfchar <96> <0003> <B1> <E000> endbfchar";
    let font =
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding /ToUnicode 4 0 R >>";
    let file = Pdf { objects: vec![font.into(), stream("", table)], ..Pdf::default() };
    let page = r"BT /X 10 Tf 99 400 Td (\261 It is \2260.93 or 5\2611) Tj ET";
    assert_eq!(annotated(page, "", file), "It is −0.93 or 5\u{fffd}1");
}

#[test]
fn equations_keep_their_arrangement() {
    let t = |text| format!("<r><t>{text}</t></r>");
    let equation = format!(
        "<oMath><f><num>{}</num><den>{}</den></f>{}<rad><deg/><e>{}</e></rad>{}<sSup><e><d><e>{}</e></d></e><sup>{}</sup></sSup></oMath>",
        t("a+1"),
        t("12"),
        t("x+"),
        t("16"),
        t("-"),
        t("b"),
        t("2"),
    );
    let expected = "((a+1)/12)x+√16-(b)^2";
    assert_eq!(word(&equation), expected);
    assert_eq!(slide_text(&equation), expected);
    let mathml = "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>12</mn></mfrac> <mi>x</mi><mo>+</mo>\
        <msqrt><mn>16</mn></msqrt><mo>-</mo><msup><mfenced><mi>b</mi></mfenced><mn>2</mn></msup></math>";
    assert_eq!(text("a.html", mathml), expected);
    let sum = format!(
        r#"<oMath><nary><naryPr><chr val="∑"/></naryPr><sub>{}</sub><sup>{}</sup><e>{}</e></nary></oMath>"#,
        t("i=1"),
        t("n"),
        t("i")
    );
    assert_eq!(word(&sum), "∑_(i=1)^n i");
}

#[test]
fn forms_give_their_values() {
    let expected = "Risk: High [ ] Yes [x] No";
    let field = |data| {
        format!(
            r#"<r><fldChar fldCharType="begin"><ffData>{data}</ffData></fldChar><fldChar fldCharType="end"/></r>"#
        )
    };
    let list = field(r#"<ddList><result val="1"/><listEntry val="Low"/><listEntry val="High"/></ddList>"#);
    let control =
        format!(r#"<sdt><sdtPr><checkbox><checked val="1"/></checkbox></sdtPr>{}</sdt>"#, run("", "☒"));
    let runs = [run("", "Risk: "), list, field("<checkBox/>"), run("", " Yes"), control, run("", "No")];
    assert_eq!(word(&runs.concat()), expected);
    let html = "Risk:<select><option>Low<option selected>High</select><input type=radio>Yes <input type=radio checked> No\
        <input type=password value=secret><input type=hidden value=1>";
    assert_eq!(text("a.html", html), expected);

    let page =
        set("R", 10, 100, 400, "Risk:") + &set("R", 10, 165, 400, "Yes") + &set("R", 10, 200, 400, "No");
    let widget = |left: u32, width: u32, entries| {
        format!("<< /Subtype /Widget /Rect [{left} 398 {} 409] {entries} >>", left + width)
    };
    let widgets = [
        widget(125, 22, "/FT /Ch /V (h) /Opt [[(l) (Low)] [(h) (High)]]"),
        widget(151, 11, "/Parent 3 0 R /AP << /N << /Yes null >> >>"),
        widget(186, 11, "/Parent 3 0 R /AS /No"),
        widget(220, 50, "/FT /Tx /Ff 8192 /V (secret)"),
    ];
    let group = Pdf { objects: vec!["<< /FT /Btn /V /No >>".into()], ..Pdf::default() };
    assert_eq!(annotated(&page, &widgets.concat(), group), expected);
}

#[test]
fn a_field_is_read_as_it_is_drawn_unless_that_may_be_stale() {
    let font = "/Resources << /Font << /R << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
    let look =
        stream(&format!("/Subtype /Form /BBox [0 0 60 12] {font}"), b"BT /R 10 Tf 0 2 Td ($5.00) Tj ET");
    let widget = "<< /Subtype /Widget /FT /Tx /V (7) /Rect [125 398 185 410] /AP << /N 3 0 R >> >>";
    for (catalog, expected) in [("", "Fee: $5.00"), ("/AcroForm << /NeedAppearances true >>", "Fee: 7")] {
        let file = Pdf { objects: vec![look.clone()], catalog, ..Pdf::default() };
        assert_eq!(annotated(&set("R", 10, 100, 400, "Fee:"), widget, file), expected);
    }
}

#[test]
fn links_keep_their_addresses() {
    let expected = format!("Use this form <{FORM}>.");
    let (before, label, after) = (run("", "Use "), run("", "this ") + &run("", "form"), run("", "."));
    assert_eq!(word(&format!(r#"{before}<hyperlink r:id="L">{label}</hyperlink>{after}"#)), expected);
    let mark = |kind| format!(r#"<r><fldChar fldCharType="{kind}"/></r>"#);
    let field = format!(
        r#"{}<r><instrText> HYPERLINK "{FORM}" </instrText></r>{label}{}"#,
        mark("begin"),
        mark("end")
    );
    assert_eq!(word(&format!("{before}{field}{after}")), expected);
    let linked = label.replace("<rPr>", r#"<rPr><hlinkClick r:id="L"/>"#);
    assert_eq!(slide_text(&format!("{before}{linked}{after}")), expected);
    assert_eq!(cell(&label, r#"<hyperlink ref="A1" r:id="L"/>"#), format!("this form <{FORM}>"));
    for (name, source) in [
        ("a.html", format!("Use <a href='{FORM}'>this <b>form</b></a>.")),
        ("a.md", format!("Use [this *form*]({FORM}).")),
        ("a.md", format!("Use <a href='{FORM}'>this form</a>.")),
        ("a.rst", format!("Use `this form <{FORM}>`_.")),
        ("a.rst", format!("Use this form_.\n\n.. _Form: {FORM}")),
    ] {
        assert_eq!(text(name, &source), expected, "{source}");
    }
    let link = format!("<< /Subtype /Link /Rect [120 398 160 410] /A << /URI ({FORM}) >> >>");
    assert_eq!(annotated(&set("R", 10, 100, 400, "Use this form."), &link, Pdf::default()), expected);
}

#[test]
fn an_address_is_written_once_and_only_if_it_leads_somewhere() {
    let source = format!(
        "[hr.example/form]({FORM}), <{FORM}>, [up](#top), [next](b.md), [run](javascript:x), <a@b.example>"
    );
    assert_eq!(text("a.md", &source), format!("hr.example/form, {FORM}, up, next, run, a@b.example"));
    assert_eq!(read("a.md", format!("# [Leave]({FORM})")), ["# Leave".to_owned(), format!("Leave <{FORM}>")]);
    let table = format!("| Name | [Fee]({FORM}) |\n|-|-|\n| Ada | 5 |");
    assert_eq!(read("a.md", table), ["Name: Ada; Fee: 5".to_owned(), format!("Fee <{FORM}>")]);
}

#[test]
fn what_a_reader_can_open_or_see_on_a_page_is_kept() {
    for (html, expected) in [
        (
            "<button>Parking?</button><div hidden>Yes.</div><p>Buy<span hidden>Sold out</span>",
            "Parking?\nYes.\nBuy",
        ),
        (
            "<p><a href=#a>More</a><div id=a style='display: none'>No.</div><div hidden>Saved</div>",
            "More\nNo.",
        ),
        (
            "<p>Press<button>Approve</button>now.<div><button>Copy</button><pre>ls</pre></div>",
            "Press Approve now.\nls",
        ),
        ("<p>Click <img alt=Save>.<p><img alt=Logo>", "Click Save."),
        (
            "<table><tr><th>A<th>B<th>C<th>D<tr><td><img alt=No><td><svg><title>Yes</title></svg>\
             <td><i class='fa fa-check' aria-hidden=true></i><td><span aria-hidden=true>✗</span></table>",
            "A: No; B: Yes; C: ✓; D: ✗",
        ),
        (
            "<ac:structured-macro ac:name=code><ac:parameter ac:name=language>sh</ac:parameter><ac:plain-text-body>\
             <![CDATA[a > b && c]]></ac:plain-text-body></ac:structured-macro><p>See <ac:link>\
             <ri:page ri:content-title=Leave /></ac:link> by <time datetime='2025-03-01' /> sharp.",
            "a > b && c\nSee Leave by 2025-03-01 sharp.",
        ),
    ] {
        assert_eq!(text("a.html", html), expected);
    }
}

#[test]
fn a_tab_heads_its_text() {
    let expected = ["# Leave > Oslo > Days", "25", "# Leave > Rome", "26", "# Leave", "Ask."];
    for (name, source) in [
        (
            "a.html",
            "<h1>Leave</h1><nav><a data-toggle=tab href=#r>Rome</a><a data-toggle=tab href=#o>Oslo</a></nav>\
             <div id=o><h1>Days</h1>25</div><div id=r hidden>26</div>Ask.",
        ),
        (
            "a.html",
            "<h1>Leave</h1><div><button role=tab>Oslo</button><button role=tab>Rome</button></div>\
             <div role=tabpanel><h2>Days</h2>25</div><div role=tabpanel hidden>26</div>Ask.",
        ),
        (
            "a.mdx",
            "import {\n  Tabs } from 'a'\n\n# Leave\n{/* no */}\n<Tabs a={{b: 1 > 0}}>\n  <Tab\n    title=\"Oslo\">\n    ## Days\n\n    25\n  \
             </Tab>\n  <Tab label={'Rome'}>26</Tab>\n</Tabs>\nAsk.",
        ),
        (
            "a.md",
            "# Leave\n{{< tabs >}}{{% tab name=\"Oslo\" %}}\n## Days\n25\n{{% /tab %}}{{< tab Rome >}}26{{< /tab >}}{{< /tabs >}}\nAsk.",
        ),
        ("a.md", "# Leave\n=== \"Oslo\"\n\n    ## Days\n    25\n\n=== \"Rome\"\n    26\n\nAsk."),
        (
            "a.md",
            "# Leave\n{% tab title=\"Oslo\" %}\n## Days\n25\n{% endtab %}\n{% tab title=\"Rome\" %}\n26\n{% endtab %}\nAsk.",
        ),
        (
            "a.rst",
            "Leave\n=====\n\n.. tab:: Oslo\n\n   Days\n   ----\n\n   25\n\n.. tab:: Rome\n\n   26\n\nAsk.",
        ),
    ] {
        assert_eq!(read(name, source), expected, "{source}");
    }
}

#[test]
fn a_generators_markup_goes_except_from_code() {
    for source in [
        ":::warning[Interns]\nAsk.\n:::",
        "!!! warning \"Interns\"\n\n    Ask.",
        "{{% alert color=\"warning\" title=\"Interns\" %}}Ask.{{% /alert %}}",
        "import A from 'a'\n\n<Callout type=\"warning\" title=\"Interns\">\n    Ask.\n</Callout>",
    ] {
        assert_eq!(read("a.md", source), ["Warning: Interns", "Ask."], "{source}");
    }
    let code = "```\n{{< tab a >}}\n:::tip\n```";
    let kept = format!("Type `{{{{< a >}}}}`, {{{{ name }}}} or <Name>.\n\n{code}");
    assert_eq!(read("a.md", kept), ["Type {{< a >}}, {{ name }} or <Name>.", code]);
}

#[test]
fn the_title_in_front_matter_heads_the_text_once() {
    assert_eq!(
        read("a.md", "---\ntitle: Norway\n---\n49 weeks\n# Pay\nFull"),
        ["# Norway", "49 weeks", "# Norway > Pay", "Full"]
    );
    assert_eq!(read("a.md", "+++\ntitle = 'Norway'\n+++\n# Norway\n49 weeks"), ["# Norway", "49 weeks"]);
}

#[test]
fn a_slide_is_read_as_it_is_laid_out() {
    let boxes = |boxes: &[(u32, u32, u32, &str)]| {
        let shape = |&(x, y, width, text): &(u32, u32, u32, &str)| {
            format!(
                r#"<sp><spPr><xfrm><off x="{x}" y="{y}"/><ext cx="{width}" cy="10"/></xfrm></spPr><p><t>{text}</t></p></sp>"#
            )
        };
        slide(&boxes.iter().map(shape).collect::<String>()).join("|")
    };
    let columns = [
        (50, 40, 40, "Ship in June"),
        (0, 20, 40, "One"),
        (50, 20, 40, "Two"),
        (0, 40, 40, "Design in May"),
        (0, 0, 90, "Plan"),
    ];
    assert_eq!(boxes(&columns), "Plan|One|Design in May|Two|Ship in June");
    let rows = [(0, 0, 20, "Owner"), (0, 12, 20, "Due"), (60, 0, 30, "Rowan Pike"), (60, 12, 30, "In June")];
    assert_eq!(boxes(&rows), "Owner|Rowan Pike|Due|In June");
}

#[test]
fn a_margin_is_kept_whenever_it_says_something_new() {
    let margins = |texts: [&str; 5]| {
        let pages = texts.map(|text| set("R", 10, 50, 30, text) + &lines(50, 300, &[SENTENCE]));
        read("a.pdf", pdf(&pages))
            .into_iter()
            .filter(|it| it != SENTENCE && !it.starts_with('#'))
            .collect::<Vec<_>>()
    };
    for texts in [
        ["Invoice 1", "Invoice 2", "Invoice 3", "Invoice 4", "Invoice 5"],
        ["2024-03-11", "2024-03-12", "2024-03-13", "2024-03-14", "2024-03-15"],
    ] {
        assert_eq!(margins(texts), texts);
    }
    assert_eq!(margins(["Alder", "Alder", "Birch", "Cedar", "Alder"]), ["Alder", "Birch", "Cedar", "Alder"]);
    assert_eq!(margins(["Acme | 7", "Acme | 8", "Acme | 9", "Acme | 10", "Acme | 11"]), ["Acme | 7"]);
    assert!(margins(["Page 1 of 5", "Page 2 of 5", "Page 3 of 5", "Page 4 of 5", "Page 5 of 5"]).is_empty());
}

#[test]
fn a_sentence_is_whole_on_the_page_where_it_starts() {
    let start = "The rules on travel are reviewed yearly. Contractors must never fly to";
    for rest in ["any site abroad.", "London on the card."] {
        let first = lines(50, 600, &[start]) + &set("R", 7, 50, 650, "A footnote.");
        let pages = [first, lines(50, 100, &[&format!("{rest} Staff may.")])];
        assert_eq!(
            read("a.pdf", pdf(&pages)),
            ["# @1", &format!("{start} {rest}"), "A footnote.", "# @2", "Staff may."]
        );
    }
}

#[test]
fn a_portfolio_gives_its_files_and_not_its_cover() {
    let portfolio = |files: &[(&str, &[u8])]| {
        let entry =
            |((name, _), id): (&(&str, _), u32)| format!("({name}) << /F ({name}) /EF << /F {id} 0 R >> >>");
        let names: String = files.iter().zip(3..).map(entry).collect();
        let catalog = &format!("/Collection << >> /Names << /EmbeddedFiles << /Names [{names}] >> >>");
        let objects = files.iter().map(|(_, content)| stream("/Type /EmbeddedFile", content)).collect();
        Pdf { objects, catalog, ..Pdf::default() }.with_pages(&[lines(50, 100, &["Use another viewer."])])
    };
    let file = portfolio(&[("a.md", b"# Leave\n30 days"), ("b.docx", b"cut")]);
    assert_eq!(read("a.pdf", &file), ["# a.md > Leave", "30 days"]);
    let note = "b.docx: corrupt: not an Office file, or one that was cut short";
    assert_eq!(extract("a.pdf", &file).unwrap().metadata[UNREAD_FILES], json!([note]));
    assert_eq!(refusal("a.pdf", portfolio(&[("b.docx", b"cut")])), Refusal::UnreadFile(note.into()));
    let form = Pdf { catalog: "/NeedsRendering true", ..Pdf::default() };
    assert_eq!(
        refusal("a.pdf", form.with_pages(&[lines(50, 100, &["Please wait..."])])),
        Refusal::DynamicForm
    );
}
