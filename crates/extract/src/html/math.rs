//! MathML, written on one line.

use scraper::ElementRef;

use crate::inline::{Inline, Position, Style};

pub(super) fn write(element: ElementRef, style: Style, text: &mut Inline) {
    let parts: Vec<ElementRef> = element.child_elements().collect();
    let joined = |separator| parts.iter().map(|part| line(*part)).collect::<Vec<_>>().join(separator);
    let mut scripts = |base, scripts: &[(ElementRef, Position)]| {
        write(base, style, text);
        scripts.iter().for_each(|(script, position)| text.script(&line(*script), *position, style));
    };
    match (element.value().name(), &parts[..]) {
        ("annotation" | "annotation-xml" | "mphantom", _) => {}
        ("msup" | "mover", &[base, above]) => scripts(base, &[(above, Position::Raised)]),
        ("msub" | "munder", &[base, below]) => scripts(base, &[(below, Position::Lowered)]),
        ("msubsup" | "munderover", &[base, below, above]) => {
            scripts(base, &[(below, Position::Lowered), (above, Position::Raised)]);
        }
        ("mfrac", &[above, below])
            if element.attr("linethickness").is_some_and(|it| it == "0" || it == "0px") =>
        {
            text.push(&format!("{} choose {}", line(above), line(below)), style);
        }
        ("mfrac", &[above, below]) => text.fraction(&line(above), &line(below), style),
        ("msqrt", _) => text.root("", &joined(""), style),
        ("mroot", &[radicand, degree]) => text.root(&line(degree), &line(radicand), style),
        ("mfenced", _) => {
            let (open, close) = (element.attr("open").unwrap_or("("), element.attr("close").unwrap_or(")"));
            text.push(&format!("{open}{}{close}", joined(", ")), style);
        }
        ("mtable", _) => text.push(&joined("; "), style),
        ("mtr", _) => text.push(&joined(", "), style),
        ("mspace", _) => text.push(" ", style),
        ("mtext", _) => element.text().for_each(|part| text.push(part, style)),
        (_, []) => element.text().for_each(|part| text.push(part.trim(), style)),
        _ => parts.iter().for_each(|part| write(*part, style, text)),
    }
}

fn line(element: ElementRef) -> String {
    let mut text = Inline::default();
    write(element, Style::default(), &mut text);
    text.take()
}
