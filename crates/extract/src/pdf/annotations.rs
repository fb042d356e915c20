//! What lies on top of a page: links, a reviewer's strikes, and the fields of forms.

use hayro_interpret::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, Rect};

use super::file::text_string;
use super::geometry::Word;
use super::marks::MAX_MARKS;
use crate::inline::{address, checkbox};

const HIDDEN: u32 = 1 << 1 | 1 << 5;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
/// How many of a field's parents are asked; they can form a circle.
const MAX_PARENTS: usize = 16;
/// The size of a value that has none, in points.
const FIELD_SIZE: f64 = 10.0;

#[derive(Default)]
pub(super) struct Annotations {
    pub links: Vec<(Rect, String)>,
    pub strikes: Vec<Rect>,
    pub fields: Vec<Field>,
}

pub(super) struct Field {
    pub area: Rect,
    pub value: String,
    /// A box's tick is a drawing or a letter of a symbol font, so only its state tells.
    pub is_box: bool,
}

impl Annotations {
    pub fn of(page: &Page, transform: Affine) -> Self {
        let mut all = Self::default();
        let Some(list) = page.raw().get::<Array>("Annots") else { return all };
        for annotation in list.iter::<Dict>().filter(|it| it.get::<u32>("F").unwrap_or(0) & HIDDEN == 0) {
            let areas = |key: &str, length: usize| {
                let numbers: Vec<f64> =
                    annotation.get::<Array>(key).map(|it| it.iter::<f64>().collect()).unwrap_or_default();
                let area = |corners: &[f64]| {
                    let start = Rect::new(corners[0], corners[1], corners[0], corners[1]);
                    let area =
                        corners.chunks(2).fold(start, |area, corner| area.union_pt((corner[0], corner[1])));
                    transform.transform_rect_bbox(area)
                };
                numbers.chunks_exact(length).map(area).filter(Rect::is_finite).collect::<Vec<Rect>>()
            };
            let Some(&area) = areas("Rect", 4).first() else { continue };
            let lines = || {
                Some(areas("QuadPoints", 8)).filter(|lines| !lines.is_empty()).unwrap_or_else(|| vec![area])
            };
            match annotation.get::<Name>("Subtype").as_ref().map(Name::as_str) {
                Some("Link") => {
                    let target =
                        annotation.get::<Dict>("A").and_then(|action| action.get::<object::String>("URI"));
                    if let Some(address) =
                        target.and_then(|it| address(&String::from_utf8_lossy(it.as_bytes())))
                    {
                        all.links
                            .extend(lines().into_iter().take(MAX_MARKS).map(|line| (line, address.clone())));
                    }
                }
                Some("StrikeOut") => all.strikes.extend(lines()),
                Some("Widget") => all.fields.extend(Field::new(&annotation, area)),
                _ => {}
            }
            all.links.truncate(MAX_MARKS);
            all.strikes.truncate(MAX_MARKS);
            all.fields.truncate(MAX_MARKS);
        }
        all
    }
}

impl Field {
    fn new(widget: &Dict, area: Rect) -> Option<Self> {
        let lineage =
            || std::iter::successors(Some(widget.clone()), |it| it.get::<Dict>("Parent")).take(MAX_PARENTS);
        let flags = lineage().find_map(|field| field.get::<u32>("Ff")).unwrap_or(0);
        let value = lineage().find_map(|field| field.get::<Object>("V"));
        if flags & (PASSWORD | PUSH_BUTTON) != 0 {
            return None;
        }
        if lineage().find_map(|field| field.get::<Name>("FT"))?.as_str() == "Btn" {
            let state = widget.get::<Name>("AS").or_else(|| {
                // The buttons of a group share its value, and each has a look for its own.
                let looks = widget.get::<Dict>("AP").and_then(|looks| looks.get::<Dict>("N"));
                value?.into_name().filter(|value| looks.is_none_or(|looks| looks.contains_key(value.clone())))
            });
            let is_checked = state.is_some_and(|state| !matches!(state.as_str(), "Off" | ""));
            return Some(Self { area, value: checkbox(is_checked).into(), is_box: true });
        }
        // A list may pair each stored value with the one that it shows.
        let options = lineage().find_map(|field| field.get::<Array>("Opt"));
        let pairs: Vec<Vec<String>> =
            options.iter().flat_map(|it| it.iter::<Object>()).map(strings).collect();
        let shown =
            |value: String| match pairs.iter().find(|pair| pair.first() == Some(&value)).map(Vec::as_slice) {
                Some([_, shown]) => shown.clone(),
                _ => value,
            };
        let values: Vec<String> = strings(value?).into_iter().take(MAX_MARKS).map(shown).collect();
        let value = values.join(", ").split_whitespace().collect::<Vec<_>>().join(" ");
        (!value.is_empty()).then_some(Self { area, value, is_box: false })
    }

    /// The value as a word, on the line of the label that stands beside it.
    pub fn word(&self, words: &[Word], order: usize) -> Word {
        let Rect { x0, y0, x1, y1 } = self.area;
        let middle = y0 + (y1 - y0).min(2.0 * FIELD_SIZE) / 2.0;
        let distance = |word: &&Word| (x0 - word.right).max(word.left - x1);
        let level = words.iter().filter(|word| (word.area().center().y - middle).abs() < 0.6 * word.size);
        let label = level.min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let (baseline, size) =
            label.map_or((middle + 0.3 * FIELD_SIZE, FIELD_SIZE), |it| (it.baseline, it.size));
        let right = x1.min(x0 + 0.5 * size * self.value.chars().count() as f64);
        let text = self.value.clone();
        Word {
            text,
            left: x0,
            right,
            baseline,
            size,
            order,
            follows_space: true,
            is_whole: true,
            ..Word::default()
        }
    }
}

fn strings(object: Object) -> Vec<String> {
    match object {
        Object::String(text) => vec![text_string(text.as_bytes())],
        Object::Array(list) => {
            list.iter::<object::String>().map(|text| text_string(text.as_bytes())).collect()
        }
        _ => Vec::new(),
    }
}
