//! Runs a page's drawing instructions, and keeps the words and the straight lines.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::WritingMode;
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathEl, PathSeg, Point, Rect, Shape, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, RenderContent, SoftMask, TransformExt, interpret_page,
};

use super::annotations::{Annotations, Field};
use super::file::text_string;
use super::fonts::{EM, Fonts};
use super::geometry::Word;
use super::marks;
use super::words::Words;
use crate::{MAX_ELEMENTS, Refusal};

/// Directions are told apart coarsely enough for a crooked scan, and finely enough for a slanted watermark.
const DIRECTIONS: f64 = 24.0;
const TURN: f64 = TAU / DIRECTIONS;
/// A filled shape up to this thick is a line.
const MAX_RULE_WIDTH: f64 = 3.0;
/// A scanner's stamp or a page number is about this long at most.
const MAX_STAMP_BYTES: usize = 40;

#[derive(Default)]
pub(super) struct Drawing {
    area: Rect,
    /// By their direction, in steps of `TURN` clockwise.
    words: BTreeMap<usize, Words>,
    rules: Vec<Rect>,
    image_area: f64,
    /// The most pixels a point of any picture.
    pub resolution: f64,
    curves: usize,
    glyphs: usize,
    unmapped_glyphs: usize,
    is_damaged: bool,
}

impl Drawing {
    pub fn recognised(area: Rect, words: Vec<Word>) -> Self {
        let mut drawing = Self { area, ..Self::default() };
        *drawing.upright() = words;
        drawing
    }

    /// The words that run from left to right.
    fn upright(&mut self) -> &mut Vec<Word> {
        &mut self.words.entry(0).or_default().list
    }

    /// Gives the fields their values, where the page draws none or may draw an old one. What annotations
    /// have drawn comes after glyph `printed`.
    fn fill(&mut self, fields: &[Field], printed: usize, is_stale: bool) {
        for field in fields {
            self.glyphs += 1;
            let order = self.glyphs;
            let words = self.upright();
            let is_inside =
                |word: &Word| field.area.inflate(1.0, 0.3 * word.size).contains(word.area().center());
            let is_own = |word: &Word| word.order > printed && !word.is_whole && is_inside(word);
            if field.is_box || is_stale || !words.iter().any(is_own) {
                let is_frame = |word: &Word| {
                    field.is_box && is_inside(word) && word.text.starts_with(['☐', '□', '❑', '○'])
                };
                words.retain(|word| !is_own(word) && !is_frame(word));
                words.push(field.word(words, order));
            }
        }
    }

    pub fn words(&self) -> impl Iterator<Item = &Word> + Clone {
        self.words.values().flat_map(|words| &words.list)
    }

    /// Why the page shows more than can be read from it.
    pub fn obstacle(&self) -> Option<Refusal> {
        let length: usize = self.words().map(|word| word.text.len()).sum();
        // Hundreds of curves and no text are letters that were turned into shapes.
        let is_picture = length == 0 && (self.image_area > 0.0 || self.curves > 200);
        if self.is_damaged {
            Some(Refusal::corrupt("the PDF's pages are damaged"))
        } else if self.unmapped_glyphs * 2 > self.glyphs {
            Some(Refusal::UnmappedFonts)
        } else {
            (is_picture || length <= MAX_STAMP_BYTES && self.image_area > 0.6 * self.area.area())
                .then_some(Refusal::Scanned)
        }
    }

    /// For each direction with text, the commonest first: the words, the rules and the
    /// page's height, all upright.
    pub fn into_layers(self) -> Vec<(Vec<Word>, Vec<Rect>, f64)> {
        let turned = self.words.into_iter().filter(|(_, words)| !words.list.is_empty());
        let layers = turned.map(|(turns, words)| {
            let turn = |rect: &Rect| upright(turns, self.area).transform_rect_bbox(*rect);
            let is_square = turns % (DIRECTIONS as usize / 4) == 0;
            (
                words.list,
                self.rules.iter().filter(|_| is_square).map(turn).collect(),
                turn(&self.area).height(),
            )
        });
        let mut layers: Vec<(Vec<Word>, _, _)> = layers.collect();
        layers.sort_by_key(|(words, ..)| std::cmp::Reverse(words.len()));
        layers
    }
}

pub(super) fn draw<'a>(
    page: &Page<'a>,
    cache: &InterpreterCache<'a>,
    fonts: &mut Fonts,
    has_stale_fields: bool,
) -> Result<Drawing, Refusal> {
    let (width, height) = page.render_dimensions();
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let transform = page.initial_transform(true).to_kurbo();
    let is_damaged = page.raw().get_ref("Contents").is_some() && page.page_stream().is_none();
    let Annotations { links, mut strikes, fields } = Annotations::of(page, transform);
    let mut run = |strikes: &[Rect]| {
        let drawing = Drawing { area, is_damaged, ..Drawing::default() };
        let mut canvas = Canvas { drawing, fonts, strikes, replacements: Vec::new() };
        let mut interpret = |render_content| {
            let settings = InterpreterSettings { render_content, ..InterpreterSettings::default() };
            interpret_page(
                page,
                &mut Context::new(transform, area, cache, page.xref(), settings),
                &mut canvas,
            );
            canvas.drawing.words.values_mut().for_each(Words::end_word);
            canvas.drawing.glyphs
        };
        let printed = interpret(RenderContent::PAGE);
        if interpret(RenderContent::ANNOTATIONS) > MAX_ELEMENTS {
            Err(Refusal::TooComplex)
        } else {
            Ok((canvas.drawing, printed))
        }
    };
    let (mut drawing, mut printed) = run(&[])?;
    // A strike can end inside a word, and is often drawn after it. So the few pages that have one are run again.
    strikes.extend(
        drawing.words.get(&0).map(|words| marks::strikes(&words.list, &drawing.rules)).unwrap_or_default(),
    );
    if !strikes.is_empty() {
        (drawing, printed) = run(&strikes)?;
        drawing.rules.retain(|rule| !strikes.contains(rule));
    }
    if drawing.unmapped_glyphs > 0 {
        drawing.words.values_mut().for_each(Words::remove_ornaments);
    }
    marks::link(drawing.upright(), &links);
    drawing.fill(&fields, printed, has_stale_fields);
    Ok(drawing)
}

fn upright(turns: usize, page: Rect) -> Affine {
    let rotation = Affine::rotate(-TURN * turns as f64);
    rotation.then_translate(-rotation.transform_rect_bbox(page).origin().to_vec2())
}

struct Canvas<'f> {
    drawing: Drawing,
    fonts: &'f mut Fonts,
    strikes: &'f [Rect],
    /// For each open stretch of marked content, the `ActualText` that stands for its glyphs.
    replacements: Vec<Option<String>>,
}

impl Canvas<'_> {
    /// A glyph as a word of its own, with its direction.
    fn letter(&mut self, glyph: &Glyph, transform: Affine, is_vertical: bool) -> Option<(usize, Word)> {
        self.drawing.glyphs += 1;
        let replacement = self.replacements.last_mut().and_then(|text| text.as_mut().map(std::mem::take));
        let is_named =
            |text: &String| !text.starts_with(|c| matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fffd}'));
        let text = replacement.filter(is_named).or_else(|| self.fonts.text(glyph)).unwrap_or_else(|| {
            self.drawing.unmapped_glyphs += 1;
            self.fonts.by_shape(glyph)
        });
        let width = match glyph {
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let origin = transform * Point::ZERO;
        let along = |x, y| transform * Point::new(x, y) - origin;
        let (across, up) = (along(EM, 0.0), along(0.0, EM));
        let size = (across.cross(up) / across.hypot()).abs();
        let (direction, ems): (Vec2, f64) =
            if is_vertical { (-up, 1.0) } else { (across, width.map_or(0.5, |width| f64::from(width) / EM)) };
        let turns = (direction.atan2() / TURN).round().rem_euclid(DIRECTIONS) as usize;
        let start = upright(turns, self.drawing.area) * origin;
        let right = start.x + direction.hypot() * ems.max(0.0);
        let is_latin = text.starts_with(|c: char| c.is_ascii_alphabetic());
        let stroke = if is_latin { self.fonts.stroke(glyph) } else { None };
        let order = self.drawing.glyphs;
        let mut word =
            Word { text, left: start.x, right, baseline: start.y, size, stroke, order, ..Word::default() };
        word.is_struck = turns == 0 && marks::is_struck(&word, self.strikes);
        (size.is_normal() && start.is_finite() && right.is_finite()).then_some((turns, word))
    }

    fn rule(&mut self, area: Rect) {
        if let Some(words) = self.drawing.words.get_mut(&0) {
            words.add_if_underscore(area);
        }
        let is_rule = area.size().min_side() <= MAX_RULE_WIDTH && area.size().max_side() > MAX_RULE_WIDTH;
        if is_rule && area.is_finite() && self.drawing.rules.len() < MAX_ELEMENTS {
            self.drawing.rules.push(area);
        }
    }
}

impl<'a> Device<'a> for Canvas<'_> {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        if self.drawing.glyphs > MAX_ELEMENTS {
            return;
        }
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        let glyphs = run.glyphs().iter().take(MAX_ELEMENTS + 1);
        let letters =
            glyphs.filter_map(|glyph| self.letter(glyph, props.transform * glyph.transform(), is_vertical));
        let (turns, letters): (Vec<usize>, Vec<Word>) = letters.unzip();
        if let Some(turns) = turns.first() {
            self.drawing.words.entry(*turns).or_default().add_run(letters);
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let path = props.transform * path;
        self.drawing.curves += path.iter().filter(|step| matches!(step, PathEl::CurveTo(..))).count();
        if matches!(mode, DrawMode::Fill(_)) {
            for shape in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
                if matches!(shape[0], PathEl::MoveTo(_)) {
                    self.rule(shape.bounding_box());
                }
            }
            return;
        }
        for segment in path.segments() {
            if let PathSeg::Line(line) = segment {
                self.rule(Rect::from_points(line.p0, line.p1));
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = f64::from(image.width()) * f64::from(image.height());
        self.drawing.image_area += props.transform.determinant().abs() * pixels;
        self.drawing.resolution =
            self.drawing.resolution.max(props.transform.determinant().abs().sqrt().recip());
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| properties.get::<object::String>("ActualText"));
        self.replacements.push(text.map(|text| text_string(text.as_bytes()).replace('\u{ad}', "-")));
    }

    fn end_marked_content(&mut self) {
        self.replacements.pop();
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {}

    fn pop_transparency_group(&mut self) {}
}
