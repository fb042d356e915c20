//! What a glyph says, and how heavy it is.

use std::collections::HashMap;

use hayro_interpret::font::{Glyph, OutlineGlyph};
use hayro_interpret::hayro_cmap::{BfString, CMap, CidFamily, load_embedded};
use hayro_interpret::hayro_syntax::Pdf;
use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::kurbo::Shape;

use crate::symbols::{SymbolFont, UNKNOWN, is_font_code};

/// The size of the em square in glyph coordinates.
pub(super) const EM: f64 = 1000.0;

pub(super) struct Fonts {
    /// Chinese, Japanese and Korean fonts may name a standard character collection and give no Unicode table.
    /// These are the collections of such fonts, by font name.
    collections: HashMap<String, String>,
    unicode_tables: HashMap<String, Option<CMap>>,
    strokes: HashMap<u128, Option<f64>>,
    shapes: HashMap<u128, String>,
    /// Whether any font is one of symbols, which spares most files the look at each glyph's.
    has_symbols: bool,
}

impl Fonts {
    pub fn new(pdf: &Pdf) -> Self {
        let dictionaries = pdf.objects().into_iter().filter_map(Object::into_dict);
        let (mut collections, mut has_symbols) = (HashMap::new(), false);
        for font in dictionaries {
            collections.extend(collection(&font));
            has_symbols |=
                font.get::<Name>("BaseFont").is_some_and(|it| SymbolFont::named(it.as_str()).is_some());
        }
        Self {
            collections,
            has_symbols,
            shapes: HashMap::new(),
            unicode_tables: HashMap::new(),
            strokes: HashMap::new(),
        }
    }

    /// `None` if the font does not say.
    pub fn text(&mut self, glyph: &Glyph) -> Option<String> {
        let text = match (glyph.as_unicode(), glyph) {
            (None, Glyph::Outline(glyph)) => self.by_collection(glyph),
            (text, _) => text,
        };
        let c = match text? {
            BfString::Char(c) => c,
            BfString::String(text) => return Some(text).filter(|text| !text.starts_with(is_nameless)),
        };
        // Of the signs below U+0100, only those that Symbol does not have can be its codes.
        let may_be_code = |font| is_font_code(c) || font != SymbolFont::Symbol || !"°±×÷¬µ®©·-*~".contains(c);
        let font = (is_font_code(c) || self.has_symbols && c <= 'ÿ').then(|| symbol_font(glyph)).flatten();
        let c = match (font.filter(|font| may_be_code(*font)), c) {
            (Some(font), _) => font.character(c),
            // Both are drawn, so they stand for what they look like: a hyphen, and Word's bullets.
            (None, '\u{ad}') => '-',
            (None, '\u{f0b7}' | '\u{f0a7}' | '\u{f0d8}' | '\u{f076}') => '•',
            // Its ticks and boxes keep their codes when another font stands in for theirs.
            (None, '\u{f0a8}' | '\u{f0fb}'..='\u{f0fe}') => SymbolFont::Wingdings.character(c),
            (None, _) => c,
        };
        (!is_nameless(c)).then(|| c.into())
    }

    /// What a glyph without a name looks like.
    pub fn by_shape(&mut self, glyph: &Glyph) -> String {
        let Glyph::Outline(glyph) = glyph else { return UNKNOWN.into() };
        self.shapes.entry(glyph.identifier().cache_key()).or_insert_with(|| shape(glyph)).clone()
    }

    /// The mean thickness of a glyph's strokes in ems. Many fonts do not say that they
    /// are bold, but this shows it.
    pub fn stroke(&mut self, glyph: &Glyph) -> Option<f64> {
        let Glyph::Outline(glyph) = glyph else { return None };
        *self.strokes.entry(glyph.identifier().cache_key()).or_insert_with(|| {
            let outline = glyph.outline();
            Some(2.0 * outline.area().abs() / outline.perimeter(1.0) / EM).filter(|stroke| stroke.is_normal())
        })
    }

    fn by_collection(&mut self, glyph: &OutlineGlyph) -> Option<BfString> {
        let collection = self.collections.get(&glyph.font_data()?.postscript_name?)?;
        let table = self.unicode_tables.entry(collection.clone()).or_insert_with(|| {
            let family = CidFamily::from_registry_ordering(b"Adobe", collection.as_bytes());
            CMap::parse(load_embedded(family.ucs2_cmap()?)?, load_embedded)
        });
        table.as_ref()?.lookup_bf_string(glyph.char_code())
    }
}

fn is_nameless(c: char) -> bool {
    matches!(c, '\u{e000}'..='\u{f8ff}' | UNKNOWN) || c.is_control() && !c.is_whitespace()
}

fn symbol_font(glyph: &Glyph) -> Option<SymbolFont> {
    let Glyph::Outline(glyph) = glyph else { return None };
    SymbolFont::named(&glyph.font_data()?.postscript_name?)
}

/// Publishers' fonts for mathematics often do not name their minus.
fn shape(glyph: &OutlineGlyph) -> String {
    let area = glyph.outline().bounding_box();
    let is_bar = area.height() < 0.13 * EM && area.width() > 3.0 * area.height();
    match area.center().y / EM {
        _ if area.is_zero_area() => String::new(),
        0.15..0.45 if is_bar => '−'.into(),
        _ => UNKNOWN.into(),
    }
}

/// The name and collection of a font whose character codes are positions in that collection.
fn collection(font: &Dict) -> Option<(String, String)> {
    font.get::<Name>("Encoding").filter(|encoding| encoding.as_str().starts_with("Identity"))?;
    let descendant = font.get::<Array>("DescendantFonts")?.iter::<Dict>().next()?;
    let ordering = descendant.get::<Dict>("CIDSystemInfo")?.get::<object::String>("Ordering")?;
    let name = font.get::<Name>("BaseFont")?;
    let without_subset = name.as_str().split_once('+').map_or(name.as_str(), |(_, name)| name);
    Some((without_subset.to_owned(), String::from_utf8_lossy(ordering.as_bytes()).into_owned()))
}
