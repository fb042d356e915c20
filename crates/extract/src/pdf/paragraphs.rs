//! Joins lines into paragraphs, also from the foot of one column to the head of the next.

use super::columns::Flow;

use super::hyphens::Vocabulary;
use super::lines::{Line, is_bold, is_right_to_left, is_unspaced};
use super::{Block, BodyType, aligned_tables};

pub(super) struct Paragraph {
    pub text: String,
    pub size: f64,
    pub is_bold: bool,
    pub lines: usize,
    /// Whether its last line reaches the right edge of its column.
    ends_full: bool,
}

/// What the lines of one column have in common.
struct Column {
    right: f64,
    /// The usual distance between baselines, in ems.
    leading: f64,
}

pub(super) fn append(
    flow: Flow,
    page: u32,
    body: BodyType,
    vocabulary: &Vocabulary,
    blocks: &mut Vec<(u32, Block)>,
) {
    let lines = match flow {
        Flow::Lines(lines) => lines,
        Flow::Table(grid) => return blocks.push((page, Block::Table(grid))),
    };
    let column = Column::new(&lines);
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        if let Some((grid, length)) = aligned_tables::find(&lines[index..], body, vocabulary) {
            blocks.push((page, Block::Table(grid)));
            index += length;
            continue;
        }
        let above = index.checked_sub(1).map(|above| &lines[above]);
        index += 1;
        let next = Paragraph {
            text: line.text(),
            size: line.size,
            is_bold: is_bold(&line.words, body),
            lines: 1,
            ends_full: column.is_filled_by(line),
        };
        if let Some((last_page, Block::Paragraph(last))) = blocks.last_mut()
            && *last_page == page
            && is_same_size(last, &next)
            && above.map_or_else(|| runs_on(last, &next), |above| column.continues(last, above, &next, line))
        {
            vocabulary.join(&mut last.text, &next.text);
            last.lines += 1;
            last.is_bold &= next.is_bold;
            last.ends_full = next.ends_full;
            continue;
        }
        blocks.push((page, Block::Paragraph(next)));
    }
}

/// Makes whole the sentence that a page break cuts, on the page where it starts. Its second half alone can say
/// the opposite. The new page's blocks start at `first`.
pub(super) fn finish_sentence(blocks: &mut Vec<(u32, Block)>, first: usize, vocabulary: &Vocabulary) {
    let (earlier, [(page, Block::Paragraph(next)), ..]) = blocks.split_at_mut(first) else { return };
    let is_beside_text = |block: &Block| match block {
        Block::Aside(_) => true,
        // A footnote, or the page's number.
        Block::Paragraph(other) => other.size < 0.93 * next.size || !other.text.contains(char::is_alphabetic),
        Block::Table(_) => false,
    };
    let mut on_last_page = earlier.iter_mut().rev().take_while(|(number, _)| number + 1 == *page);
    let Some((_, Block::Paragraph(last))) = on_last_page.find(|(_, block)| !is_beside_text(block)) else {
        return;
    };
    let first_word = next.text.split(' ').next().unwrap_or_default();
    let ends = next.text.match_indices(['.', '!', '?', '。', '！', '？']).map(|(at, mark)| at + mark.len());
    let mut ends = ends.map(|end| next.text.len() - next.text[end..].trim_start_matches(CLOSERS).len());
    let end = ends.find(|&end| {
        let mut after = next.text[end..].chars();
        match (after.next(), after.next()) {
            (Some(' '), Some(c)) => !c.is_lowercase() && !c.is_numeric(),
            (c, _) => c.is_none_or(is_unspaced),
        }
    });
    // A name or a number may go on with the sentence, as a heading or a label would not.
    let is_prose = last.ends_full && (last.lines > 1 || last.text.len() > MIN_PROSE_BYTES);
    let goes_on = is_prose
        && end.is_some()
        && !ends_sentence(&last.text)
        && !last.text.ends_with(';')
        && last.is_bold == next.is_bold
        && !is_list_marker(first_word)
        && !first_word.starts_with(BULLETS);
    if is_same_size(last, next) && (runs_on(last, next) || goes_on) {
        let rest = next.text.split_off(end.unwrap_or(next.text.len()));
        vocabulary.join(&mut last.text, &next.text);
        last.lines += 1;
        next.text = rest.trim_start().to_owned();
        if next.text.is_empty() {
            blocks.remove(first);
        }
    }
}

fn is_same_size(last: &Paragraph, next: &Paragraph) -> bool {
    (last.size - next.size).abs() < 0.07 * last.size
}

impl Column {
    fn new(lines: &[Line]) -> Self {
        let steps = lines.windows(2).map(|pair| (pair[1].baseline - pair[0].baseline) / pair[1].size);
        let mut steps: Vec<f64> = steps.filter(|step| (0.95..2.6).contains(step)).collect();
        steps.sort_by(f64::total_cmp);
        let mut ends: Vec<f64> = lines.iter().map(|line| line.area.x1).collect();
        ends.sort_by(|a, b| b.total_cmp(a));
        Self {
            // Not the longest: a long address may run into the margin.
            right: ends.get(ends.len() / 8).copied().unwrap_or_default(),
            // Not the median: among short paragraphs, that is the distance between them.
            leading: steps.get(steps.len() / 6).copied().unwrap_or(1.2),
        }
    }

    fn is_filled_by(&self, line: &Line) -> bool {
        self.right - line.area.x1 < 8.0 * line.size
    }

    fn continues(&self, last: &Paragraph, above: &Line, next: &Paragraph, line: &Line) -> bool {
        let em = line.size;
        let step = (line.baseline - above.baseline) / em;
        if runs_on(last, next) {
            return step < 1.6 * self.leading;
        }
        let first = &line.words[0];
        let is_item = is_list_marker(&first.text) || first.text.starts_with(BULLETS);
        if step > 1.2 * self.leading || last.is_bold != next.is_bold || is_item {
            return false;
        }
        let is_centred = (line.area.center().x - above.area.center().x).abs() < 0.3 * em;
        let is_indented = line.area.x0 - above.area.x0 > 0.7 * em && !is_centred;
        // A line that had room for the next word was ended on purpose.
        let needed = if first.text.starts_with(is_unspaced) { em } else { first.right - first.left };
        let had_room =
            self.right - above.area.x1 > needed + 1.5 * em && !next.text.contains(is_right_to_left);
        !(had_room && !is_centred || is_indented && ends_sentence(&last.text))
    }
}

/// A line of a column of running text is longer.
const MIN_PROSE_BYTES: usize = 60;
/// What may stand after a sentence's full stop.
const CLOSERS: [char; 5] = ['"', '”', '’', ')', '~'];
const BULLETS: [char; 13] = ['✓', '✗', '❖', '◆', '•', '◦', '▪', '■', '●', '○', '‣', '□', '➢'];

/// A bullet, or a number such as `3.`, `(a)` or `4.2.`.
pub(super) fn is_list_marker(word: &str) -> bool {
    let is_count = |count: &str| {
        count.split('.').all(|part| part.len() <= 2 && part.parse::<u8>().is_ok())
            || count.len() == 1 && count.starts_with(|c: char| c.is_ascii_lowercase())
    };
    matches!(word, "-" | "–" | "*" | "·" | "o" | "[ ]")
        || word.strip_prefix(BULLETS) == Some("")
        || word.trim_start_matches(['(', '[']).strip_suffix(['.', ')', ']']).is_some_and(is_count)
}

/// Whether a sentence plainly goes on in the next line.
fn runs_on(last: &Paragraph, next: &Paragraph) -> bool {
    let first_word = next.text.split(' ').next().unwrap_or_default();
    let is_heading = last.is_bold && !next.is_bold;
    !ends_sentence(&last.text)
        && next.text.trim_start_matches('~').starts_with(char::is_lowercase)
        && !is_list_marker(first_word)
        && !is_heading
}

fn ends_sentence(text: &str) -> bool {
    text.trim_end_matches(CLOSERS).ends_with(['.', '!', '?', ':', '。', '！', '？', '：'])
}
