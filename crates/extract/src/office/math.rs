//! Office's equations, written on one line.

use super::xml::Element;
use crate::inline::{Inline, Position, Style};

pub(super) fn write(element: &Element, style: Style, text: &mut Inline) {
    let part = |name| element.child(name).map(line).unwrap_or_default();
    let setting = |name| element.child(&format!("{}Pr", element.name)).and_then(|it| it.property(name));
    let base = |text: &mut Inline| element.child("e").into_iter().for_each(|base| write(base, style, text));
    let scripts = |text: &mut Inline| {
        text.script(&part("sub"), Position::Lowered, style);
        text.script(&part("sup"), Position::Raised, style);
    };
    match element.name.as_str() {
        "t" => text.push(&element.text, style),
        "del" | "moveFrom" => {}
        "f" if setting("type") == Some("noBar") => {
            text.push(&format!("{} choose {}", part("num"), part("den")), style)
        }
        "f" => text.fraction(&part("num"), &part("den"), style),
        "rad" => text.root(&part("deg"), &part("e"), style),
        "sSup" | "sSub" | "sSubSup" => {
            base(text);
            scripts(text);
        }
        "sPre" => {
            scripts(text);
            base(text);
        }
        "nary" => {
            text.push(setting("chr").unwrap_or("∫"), style);
            scripts(text);
            text.push(" ", style);
            base(text);
        }
        "limLow" | "limUpp" => {
            base(text);
            text.script(
                &part("lim"),
                if element.name == "limLow" { Position::Lowered } else { Position::Raised },
                style,
            );
        }
        "func" => {
            let argument = part("e");
            let (open, close) = if argument.starts_with('(') { ("", "") } else { ("(", ")") };
            text.push(&format!("{}{open}{argument}{close}", part("fName")), style);
        }
        "d" => {
            let inner = joined(element, "e", setting("sepChr").unwrap_or("|"));
            let (open, close) = (setting("begChr").unwrap_or("("), setting("endChr").unwrap_or(")"));
            text.push(&format!("{open}{inner}{close}"), style);
        }
        "acc" => text.push(&(part("e") + setting("chr").unwrap_or("\u{302}")), style),
        "bar" => text.push(&format!("bar({})", part("e")), style),
        "m" => text.push(&joined(element, "mr", "; "), style),
        "mr" => text.push(&joined(element, "e", ", "), style),
        "eqArr" => text.push(&joined(element, "e", "; "), style),
        "oMathPara" => text.push(&joined(element, "oMath", "\n"), style),
        _ => element.children.iter().for_each(|child| write(child, style, text)),
    }
}

fn line(element: &Element) -> String {
    let mut text = Inline::default();
    write(element, Style::default(), &mut text);
    text.take()
}

fn joined(parent: &Element, name: &str, separator: &str) -> String {
    parent.children.iter().filter(|child| child.name == name).map(line).collect::<Vec<_>>().join(separator)
}
