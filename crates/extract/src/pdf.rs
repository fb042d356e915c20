//! PDF. A page is only glyphs at positions, so words, tables, columns, paragraphs and headings are rebuilt
//! from the geometry, in that order.

mod aligned_tables;
mod annotations;
mod canvas;
mod columns;
mod file;
mod fonts;
mod geometry;
mod headings;
mod hyphens;
mod lines;
mod margins;
mod marks;
mod paragraphs;
mod ruled_tables;
mod scans;
mod words;

use std::collections::HashMap;

use hayro_interpret::InterpreterCache;

use self::canvas::Drawing;
use self::fonts::Fonts;
use self::geometry::{Grid, Word};
use self::headings::Headings;
use self::hyphens::Vocabulary;
use self::paragraphs::Paragraph;
use crate::table::Table;
use crate::{Builder, Refusal, attachments, convert};

/// The metadata field that lists the pages which are pictures, damaged, or in fonts that hide their text.
pub(crate) const UNREAD_PAGES: &str = "unread_pages";

const MAX_ASIDE_WORDS: usize = 30;

/// The text of a page that runs in one direction, turned upright.
struct Layer {
    page: u32,
    height: f64,
    words: Vec<Word>,
    grids: Vec<Grid>,
    /// Whether most of the page runs another way, as beside a watermark or a stamp in the margin.
    is_aside: bool,
    /// The running header and footer, where they say something new.
    running: Vec<String>,
}

enum Block {
    Paragraph(Paragraph),
    Table(Grid),
    /// Text outside the flow, which is no heading and does not end a table.
    Aside(String),
}

/// The type that most of a document is set in.
#[derive(Clone, Copy)]
struct BodyType {
    size: f64,
    stroke: Option<f64>,
}

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let pdf = file::open(bytes)?;
    out.metadata = file::properties(&pdf);
    let files = file::portfolio(&pdf);
    if !files.is_empty() {
        return files.into_iter().try_for_each(|(name, content)| match content.decoded() {
            Ok(bytes) => attachments::read(&name, &bytes, out),
            Err(_) => {
                attachments::note(&name, "it is damaged", out);
                Ok(())
            }
        });
    }
    let has_stale_fields = file::has_stale_fields(&pdf);
    let cache = InterpreterCache::new();
    let mut fonts = Fonts::new(&pdf);
    let mut drawings = Vec::new();
    let mut held_bytes = 0;
    for page in pdf.pages().iter() {
        let drawing = canvas::draw(page, &cache, &mut fonts, has_stale_fields)?;
        held_bytes += drawing.words().map(|word| word.text.len() + 1).sum::<usize>();
        out.afford(held_bytes)?;
        drawings.push(drawing);
    }
    // After all other pages, so that those are read even if the time runs out here.
    let mut failure = None;
    for (page, drawing) in pdf.pages().iter().zip(&mut drawings) {
        if drawing.resolution > 0.0
            && drawing.obstacle() == Some(Refusal::Scanned)
            && out.converters.can_recognise()
        {
            match convert::recognise(&scans::picture(page, &cache, drawing.resolution), &out.converters) {
                Ok(mut pages) => match pages.pop().filter(|page| !page.lines.is_empty()) {
                    Some(page) => *drawing = scans::drawing(page),
                    None => failure = Some(Refusal::Illegible),
                },
                Err(cause) => failure = Some(cause),
            }
        }
    }
    report_unread_pages(&drawings, out).map_err(|obstacle| failure.unwrap_or(obstacle))?;
    lay_out(drawings, file::outline(&pdf), out)
}

/// Reads a picture as a scan. Only a TIFF has several pages.
pub(crate) fn read_picture(name: &str, bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    if !out.converters.can_recognise() {
        return Err(Refusal::unsupported(name));
    }
    convert::check_picture(bytes)?;
    let pages = convert::recognise(bytes, &out.converters)?;
    if pages.iter().all(|page| page.lines.is_empty()) {
        return Err(Refusal::Wordless);
    }
    lay_out(pages.into_iter().map(scans::drawing).collect(), Vec::new(), out)
}

fn lay_out(drawings: Vec<Drawing>, outline: Vec<(String, usize)>, out: &mut Builder) -> Result<(), Refusal> {
    let body = body_type(drawings.iter().flat_map(Drawing::words));
    let vocabulary = Vocabulary::new(drawings.iter().flat_map(Drawing::words));
    let mut layers = Vec::new();
    for (drawing, page) in drawings.into_iter().zip(1..) {
        for (index, (mut words, rules, height)) in drawing.into_layers().into_iter().enumerate() {
            let grids = ruled_tables::take(&mut words, &rules, body, &vocabulary);
            let is_aside = index > 0 && grids.is_empty() && words.len() <= MAX_ASIDE_WORDS;
            layers.push(Layer { page, height, words, grids, is_aside, running: Vec::new() });
        }
    }
    margins::remove_running_lines(&mut layers, body);

    let mut blocks = Vec::new();
    // The last page that each stamp or watermark was on.
    let mut asides = HashMap::new();
    for Layer { page, words, grids, is_aside, running, .. } in layers {
        if is_aside {
            let text = vocabulary.join_all(&lines::lines(words));
            let is_new = asides.insert(text.clone(), page).is_none_or(|last| last + 1 < page);
            blocks.extend(is_new.then_some((page, Block::Aside(text))));
            continue;
        }
        let first = blocks.len();
        for flow in columns::in_reading_order(words, grids) {
            paragraphs::append(flow, page, body, &vocabulary, &mut blocks);
        }
        paragraphs::finish_sentence(&mut blocks, first, &vocabulary);
        blocks.extend(running.into_iter().map(|text| (page, Block::Aside(text))));
    }
    let headings = Headings::new(&blocks, outline, body);
    write(blocks, &headings, out)
}

fn report_unread_pages(drawings: &[Drawing], out: &mut Builder) -> Result<(), Refusal> {
    let unread: Vec<(Refusal, u32)> =
        drawings.iter().zip(1..).filter_map(|(drawing, page)| Some((drawing.obstacle()?, page))).collect();
    let has_text = |drawing: &Drawing| drawing.obstacle().is_none() && drawing.words().next().is_some();
    match unread.first() {
        Some((obstacle, _)) if !drawings.iter().any(has_text) => return Err(obstacle.clone()),
        Some(_) => {
            drop(out.metadata.insert(UNREAD_PAGES.into(), unread.iter().map(|(_, page)| *page).collect()))
        }
        None => {}
    }
    Ok(())
}

fn body_type<'a>(words: impl Iterator<Item = &'a Word> + Clone) -> BodyType {
    let size = geometry::typical_size(words.clone());
    let strokes = words.filter(|word| (word.size - size).abs() < 0.5).filter_map(|word| word.stroke);
    BodyType { size, stroke: geometry::median(strokes.collect()) }
}

fn write(blocks: Vec<(u32, Block)>, headings: &Headings, out: &mut Builder) -> Result<(), Refusal> {
    // The last table with its page and width: it goes on if the next page starts with as many columns.
    let mut open: Option<(Table, u32, usize)> = None;
    let mut current_page = 0;
    for (page, block) in blocks {
        let goes_on = match (&block, &open) {
            (Block::Table(grid), Some((_, last_page, columns))) => {
                page > *last_page && grid.columns == *columns
            }
            _ => matches!(block, Block::Aside(_)),
        };
        if let Some((table, ..)) = open.take_if(|_| !goes_on) {
            table.finish(out)?;
        }
        if let Some((table, ..)) = &mut open {
            table.flush(out)?;
        }
        if page != current_page {
            out.page(page);
            current_page = page;
        }
        match block {
            Block::Paragraph(paragraph) => match headings.level(&paragraph) {
                Some(level) => out.heading(level, &paragraph.text)?,
                None => out.paragraph(&paragraph.text)?,
            },
            Block::Aside(text) => out.paragraph(&text)?,
            Block::Table(grid) => {
                let new = || if grid.may_have_header { Table::default() } else { Table::without_header() };
                let mut table = open.take().map_or_else(new, |(table, ..)| table);
                grid.rows.into_iter().try_for_each(|row| table.row(row, out))?;
                open = Some((table, page, grid.columns));
            }
        }
    }
    open.map_or(Ok(()), |(table, ..)| table.finish(out))
}
