//! PowerPoint: a section a slide, under its title, with the speaker's notes.

use super::drawing;
use super::package::{Links, Package};
use super::xml::Element;
use crate::{Builder, Refusal};

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let (mut package, main) = Package::open(bytes, "presentation")?;
    out.metadata = package.properties();
    let links = package.links(&main)?;
    let presentation = package.tree(&main)?;
    let slides = presentation.child("sldIdLst").map(|list| list.all("sldId")).unwrap_or_default();
    for (slide, number) in slides.into_iter().zip(1..) {
        let part = links.target(slide.reference("id"));
        let part = part.ok_or_else(|| Refusal::corrupt(format!("slide {number} is missing")))?;
        out.end_headings(0)?;
        out.page(number);
        read_slide(&mut package, part, out)?;
    }
    Ok(())
}

fn read_slide(package: &mut Package, part: &str, out: &mut Builder) -> Result<(), Refusal> {
    let slide = package.tree(part)?;
    let links = package.links(part)?;
    let is_title = |shape: &&Element| matches!(placeholder(shape), Some("title" | "ctrTitle"));
    let titles: Vec<String> =
        slide.all("sp").into_iter().filter(is_title).flat_map(drawing::paragraphs).collect();
    out.heading(1, &titles.join(" "))?;
    shapes(&slide, package, &links, out)?;

    let notes = package.optional(&links, "notesSlide")?;
    let bodies =
        notes.all("sp").into_iter().filter(|shape| matches!(placeholder(shape), Some("body") | None));
    let notes = bodies.flat_map(drawing::paragraphs).filter(|text| !text.trim().is_empty());
    for (index, text) in notes.enumerate() {
        out.paragraph(&if index == 0 { format!("Notes: {text}") } else { text })?;
    }
    Ok(())
}

/// Reads shapes in the order of the file, which is the order PowerPoint gives to screen readers.
fn shapes(parent: &Element, package: &mut Package, links: &Links, out: &mut Builder) -> Result<(), Refusal> {
    for shape in &parent.children {
        match shape.name.as_str() {
            "sp" if matches!(placeholder(shape), Some("title" | "ctrTitle" | "sldNum" | "dt" | "ftr")) => {}
            "sp" => drawing::paragraphs(shape).iter().try_for_each(|text| out.paragraph(text))?,
            "graphicData" => drawing::graphic(shape, package, links, out)?,
            _ => shapes(shape, package, links, out)?,
        }
    }
    Ok(())
}

fn placeholder(shape: &Element) -> Option<&str> {
    shape.child("nvSpPr")?.first("ph")?.attribute("type")
}
