//! PowerPoint: a section a slide, under its title, with the speaker's notes.

use std::collections::HashMap;

use super::drawing;
use super::package::{Links, Package};
use super::placement::{Placed, in_reading_order};
use super::xml::Element;
use crate::{Builder, Refusal};

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let (mut package, main) = Package::open(bytes, "presentation")?;
    out.metadata = package.properties();
    let links = package.links(&main)?;
    let presentation = package.tree(&main)?;
    let slides = presentation.child("sldIdLst").map(|list| list.all("sldId")).unwrap_or_default();
    let mut layouts = HashMap::new();
    for (slide, number) in slides.into_iter().zip(1..) {
        let part = links.target(slide.reference("id"));
        let part = part.ok_or_else(|| Refusal::corrupt(format!("slide {number} is missing")))?;
        out.end_headings(0)?;
        out.page(number);
        let links = package.links(part)?;
        let layout = links.of_kind("slideLayout").next().unwrap_or_default();
        if !layouts.contains_key(layout) {
            // Without its layout, a slide still has its text.
            layouts.insert(layout.to_owned(), Layout::read(&mut package, layout).unwrap_or_default());
        }
        read_slide(&mut package, part, &links, &layouts[layout], out)?;
    }
    Ok(())
}

fn read_slide(
    package: &mut Package,
    part: &str,
    links: &Links,
    layout: &Layout,
    out: &mut Builder,
) -> Result<(), Refusal> {
    let slide = package.tree(part)?;
    let is_title = |shape: &&Element| matches!(placeholder(shape), Some("title" | "ctrTitle"));
    let titles: Vec<String> = slide
        .all("sp")
        .into_iter()
        .filter(is_title)
        .flat_map(|shape| drawing::paragraphs(shape, links))
        .collect();
    out.heading(1, &titles.join(" "))?;
    shapes(&slide, package, links, layout, out)?;

    let notes = package.optional(links, "notesSlide")?;
    let links =
        links.of_kind("notesSlide").next().map(|part| package.links(part)).transpose()?.unwrap_or_default();
    let bodies =
        notes.all("sp").into_iter().filter(|shape| matches!(placeholder(shape), Some("body") | None));
    let notes =
        bodies.flat_map(|shape| drawing::paragraphs(shape, &links)).filter(|text| !text.trim().is_empty());
    for (index, text) in notes.enumerate() {
        out.paragraph(&if index == 0 { format!("Notes: {text}") } else { text })?;
    }
    Ok(())
}

/// Reads the shapes of a slide or a group. Those whose place is not known come first.
fn shapes(
    parent: &Element,
    package: &mut Package,
    links: &Links,
    layout: &Layout,
    out: &mut Builder,
) -> Result<(), Refusal> {
    let (mut unplaced, mut placed) = (Vec::new(), Vec::new());
    for shape in &parent.children {
        // An equation comes wrapped in its alternatives.
        let shape = shape.child("Choice").and_then(|choice| choice.children.first()).unwrap_or(shape);
        let bytes: usize = shape.all("t").iter().map(|text| text.text.trim().len()).sum();
        if matches!(placeholder(shape), Some("title" | "ctrTitle" | "sldNum" | "dt" | "ftr")) {
            continue;
        }
        match frame(shape).or_else(|| layout.frame_of(shape)) {
            Some((start, size)) if bytes > 0 || shape.first("graphicData").is_some() => {
                placed.push(Placed { shape, start, size, bytes });
            }
            _ => unplaced.push(shape),
        }
    }
    for shape in unplaced.iter().chain(in_reading_order(&placed)) {
        match shape.name.as_str() {
            "sp" => drawing::paragraphs(shape, links).iter().try_for_each(|text| out.paragraph(text))?,
            "graphicData" => drawing::graphic(shape, package, links, out)?,
            _ => shapes(shape, package, links, layout, out)?,
        }
    }
    Ok(())
}

/// A corner and a size.
type Frame = ([f64; 2], [f64; 2]);

fn frame(shape: &Element) -> Option<Frame> {
    let transform = shape.child("spPr").or(shape.child("grpSpPr")).unwrap_or(shape).child("xfrm")?;
    let number =
        |child, name| transform.child(child)?.attribute(name)?.parse::<i64>().ok().map(|it| it as f64);
    Some(([number("off", "x")?, number("off", "y")?], [number("ext", "cx")?, number("ext", "cy")?]))
}

/// Where a layout puts the placeholders that a slide does not place itself, by their index.
#[derive(Default)]
struct Layout(HashMap<usize, Frame>);

impl Layout {
    fn read(package: &mut Package, part: &str) -> Result<Self, Refusal> {
        let links = package.links(part)?;
        let master = package.optional(&links, "slideMaster")?;
        let body =
            master.all("sp").into_iter().find(|shape| placeholder(shape) == Some("body")).and_then(frame);
        let layout = package.tree(part)?;
        let frames =
            layout.all("sp").into_iter().filter_map(|shape| Some((index(shape)?, frame(shape).or(body)?)));
        Ok(Self(frames.collect()))
    }

    fn frame_of(&self, shape: &Element) -> Option<Frame> {
        self.0.get(&index(shape)?).copied()
    }
}

fn index(shape: &Element) -> Option<usize> {
    shape.child("nvSpPr")?.first("ph")?.number("idx")
}

fn placeholder(shape: &Element) -> Option<&str> {
    shape.child("nvSpPr")?.first("ph")?.attribute("type")
}
