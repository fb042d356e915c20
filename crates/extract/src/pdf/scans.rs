//! Has the words of a scanned page recognised, and sets them on a page like those of any other.

use std::f64::consts::FRAC_PI_2;

use hayro_interpret::font::GlyphRun;
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageData, ImageDrawProps,
    InterpreterCache, InterpreterSettings, LumaData, Paint, SoftMask, TransformExt, interpret_page,
};

use super::canvas::Drawing;
use super::geometry::{Word, median};
use crate::convert::Recognised;

/// About an A4 page at 400 dots an inch.
const MAX_PIXELS: f64 = 16e6;
/// The size that the usual text of every page is given, in points, whatever its picture's resolution.
const BODY_SIZE: f64 = 10.0;

/// The pictures of a page on white, as a PGM file with `scale` pixels a point.
pub(super) fn picture<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>, scale: f64) -> Vec<u8> {
    let (width, height) = page.render_dimensions();
    let (width, height) = (f64::from(width).clamp(1.0, 1e5), f64::from(height).clamp(1.0, 1e5));
    let scale = scale.max(1.0).min((MAX_PIXELS / (width * height)).sqrt());
    let area = Rect::new(0.0, 0.0, width * scale, height * scale).expand();
    let mut paper = Paper { area, pixels: vec![u8::MAX; area.area() as usize] };
    let transform = Affine::scale(scale) * page.initial_transform(true).to_kurbo();
    interpret_page(
        page,
        &mut Context::new(transform, area, cache, page.xref(), InterpreterSettings::default()),
        &mut paper,
    );
    [format!("P5\n{} {}\n255\n", area.x1, area.y1).into_bytes(), paper.pixels].concat()
}

pub(super) fn drawing(Recognised { size, lines }: Recognised) -> Drawing {
    let area = |[left, top, width, height]: [f64; 4]| Rect::new(left, top, left + width, top + height);
    // Tesseract reads a page that is turned or crooked, but gives the places as they are in the picture.
    let runs =
        lines.iter().filter(|line| line.len() > 2 && !line[0].0.contains(super::lines::is_right_to_left));
    let runs: Vec<Vec2> =
        runs.map(|line| area(line[line.len() - 1].1).center() - area(line[0].1).center()).collect();
    let turn = (runs.iter().fold(Vec2::ZERO, |sum, run| sum + *run).atan2() / FRAC_PI_2).round() * FRAC_PI_2;
    let turn = Affine::rotate(-turn);
    let page = turn.transform_rect_bbox(area([0.0, 0.0, size[0], size[1]]));
    let upright = |place| turn.transform_rect_bbox(area(place)) - page.origin().to_vec2();
    let slopes =
        runs.iter().map(|run| turn * run.to_point()).filter(|run| run.x > 0.0).map(|run| run.y / run.x);
    let slope = median(slopes.collect()).unwrap_or(0.0);

    let height = |line: &Vec<(String, _)>| {
        let mut heights: Vec<f64> = line.iter().map(|word| upright(word.1).height()).collect();
        heights.sort_by(f64::total_cmp);
        heights[heights.len() * 3 / 4]
    };
    let usual = median(lines.iter().map(height).collect()).unwrap_or(0.0).max(1.0);
    // Letters are a little lower than their type.
    let scale = 0.9 * BODY_SIZE / usual;
    let mut words = Vec::new();
    for line in &lines {
        // A line's height varies with its letters, so only a large difference is one of type.
        let share = height(line) / usual;
        let size = BODY_SIZE * if share < 1.4 { 1.0 } else { (2.0 * share).round() / 2.0 };
        let bottoms = line.iter().map(|word| upright(word.1)).map(|it| it.y1 - slope * it.center().x);
        let baseline = scale * median(bottoms.collect()).unwrap_or(0.0);
        for (text, place) in line {
            let Rect { x0, y0, x1, .. } = upright(*place);
            let is_turned = text.contains(super::lines::is_right_to_left);
            let text = if is_turned { text.chars().rev().collect() } else { text.clone() };
            let follows_space = !text.starts_with(super::lines::is_unspaced);
            let (left, right) = (scale * (x0 + slope * y0), scale * (x1 + slope * y0));
            words.push(Word {
                text,
                left,
                right,
                baseline,
                size,
                order: words.len(),
                follows_space,
                is_whole: follows_space,
                ..Word::default()
            });
        }
    }
    Drawing::recognised(Rect::from_origin_size(Point::ZERO, page.size() * scale), words)
}

struct Paper {
    area: Rect,
    pixels: Vec<u8>,
}

impl Paper {
    /// Paints an image of `size` pixels. `shade` gives the grey at a place in it, from 0 to 1 each way, if any.
    fn paint(&mut self, size: Vec2, transform: Affine, shade: impl Fn(Point) -> Option<u8>) {
        let transform = transform * Affine::scale_non_uniform(size.x, size.y);
        let unit = Rect::new(0.0, 0.0, 1.0, 1.0);
        let (covered, back) =
            (transform.transform_rect_bbox(unit).expand().intersect(self.area), transform.inverse());
        for y in covered.y0 as usize..covered.y1 as usize {
            for x in covered.x0 as usize..covered.x1 as usize {
                let place = back * Point::new(x as f64 + 0.5, y as f64 + 0.5);
                if let (Some(pixel), true) =
                    (self.pixels.get_mut(y * self.area.x1 as usize + x), unit.contains(place))
                {
                    *pixel = shade(place).unwrap_or(*pixel);
                }
            }
        }
    }
}

fn index(place: Point, width: u32, height: u32) -> usize {
    (place.y * f64::from(height)) as usize * width as usize + (place.x * f64::from(width)) as usize
}

fn covers(mask: &LumaData, place: Point) -> bool {
    mask.data.get(index(place, mask.width, mask.height)).is_some_and(|opacity| *opacity > 127)
}

impl<'a> Device<'a> for Paper {
    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let size = Vec2::new(image.width().into(), image.height().into());
        match image {
            Image::Stencil(stencil) => {
                let paint = |mask: LumaData, _: &Paint| {
                    self.paint(size, props.transform, |place| covers(&mask, place).then_some(0))
                };
                stencil.with_stencil(paint, None);
            }
            Image::Raster(raster) => {
                let paint = |image: ImageData, mask: Option<LumaData>| {
                    self.paint(size, props.transform, |place| {
                        let at = index(place, image.width(), image.height());
                        let grey = match &image {
                            ImageData::Luma(grey) => grey.data.get(at).copied(),
                            ImageData::Rgb(colour) => colour
                                .data
                                .get(3 * at..3 * at + 3)
                                .map(|it| it[0] / 4 + it[1] / 2 + it[2] / 4),
                        };
                        grey.filter(|_| mask.as_ref().is_none_or(|mask| covers(mask, place)))
                    });
                };
                raster.with_rgba(paint, None);
            }
        }
    }

    fn draw_glyph_run(&mut self, _: &GlyphRun<'_, 'a>, _: DrawProps<'a>, _: &DrawMode) {}

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {}

    fn pop_transparency_group(&mut self) {}
}
