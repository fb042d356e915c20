//! Collects what a reader finds into sections.

use std::rc::Rc;

use llmgw_protocol::links::without_addresses;

use crate::clean::{clean, clean_metadata, one_line};
use crate::{
    Converters, Extracted, MAX_HEADING_CHARS, MAX_NESTING, MAX_SECTIONS, MAX_TEXT_BYTES, Metadata, Refusal,
    Section, UNREAD_FILES,
};

/// What a section costs beyond its text.
const SECTION_OVERHEAD: usize = 64;
/// More than the level of any heading, so that those in a part rank below the part's name.
const PART_LEVELS: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Builder {
    pub metadata: Metadata,
    sections: Vec<Section>,
    /// The open headings with their levels, outermost first.
    path: Vec<(usize, String)>,
    page: Option<u32>,
    /// Whether the last section takes further paragraphs.
    is_open: bool,
    /// Whether the innermost heading is in no section yet.
    is_heading_unused: bool,
    heading_page: Option<u32>,
    /// Whether headings are taken as paragraphs.
    is_flat: bool,
    /// Two for each open part: one for its name, and one for what is in it.
    parts: usize,
    /// How many files this one is inside of.
    pub depth: usize,
    pub converters: Rc<Converters>,
    bytes: u64,
}

impl Builder {
    pub fn new(converters: &Converters) -> Self {
        Self { converters: converters.clone().into(), ..Self::default() }
    }

    /// Starts a heading, and ends those of the same or a higher `level`.
    pub fn heading(&mut self, level: usize, text: &str) -> Result<(), Refusal> {
        let line = one_line(text);
        let heading = one_line(&without_addresses(&line));
        if self.is_flat || heading.is_empty() || heading.chars().count() > MAX_HEADING_CHARS {
            return self.paragraph(text);
        }
        self.end_headings(level)?;
        self.path.push((self.parts * PART_LEVELS + level, heading.clone()));
        self.is_open = false;
        self.is_heading_unused = true;
        self.heading_page = self.page;
        // Every passage repeats its headings, and an address is needed only once.
        if heading.len() < line.len() { self.paragraph(&line) } else { Ok(()) }
    }

    /// Starts a tab, an attachment or the like. Its name heads all in it, whatever headings that has.
    pub fn open_part(&mut self, name: &str) -> Result<(), Refusal> {
        if self.parts == 2 * MAX_NESTING {
            return Err(Refusal::TooDeep);
        }
        self.parts += 1;
        self.heading(0, name)?;
        self.parts += 1;
        Ok(())
    }

    pub fn close_part(&mut self) -> Result<(), Refusal> {
        if self.parts > 0 {
            self.parts -= 1;
            self.end_headings(0)?;
            self.parts -= 1;
        }
        Ok(())
    }

    /// For a file inside this one, which shares its limit on text.
    pub fn for_attachment(&self) -> Self {
        Self {
            depth: self.depth + 1,
            converters: self.converters.clone(),
            bytes: self.bytes,
            ..Self::default()
        }
    }

    /// Adds the text of a file inside this one. Its pages are not this file's, so they are not kept.
    pub fn embed(&mut self, name: &str, file: Extracted) -> Result<(), Refusal> {
        self.open_part(name)?;
        let mut open: Vec<String> = Vec::new();
        for Section { headings, text, .. } in file.sections {
            let shared = open.iter().zip(&headings).take_while(|(a, b)| a == b).count();
            self.end_headings(shared)?;
            for (level, heading) in headings.iter().enumerate().skip(shared) {
                self.heading(level, heading)?;
            }
            self.paragraph(&text)?;
            open = headings;
        }
        self.close_part()
    }

    /// Ends the headings of the same or a higher `level`.
    pub fn end_headings(&mut self, level: usize) -> Result<(), Refusal> {
        let level = self.parts * PART_LEVELS + level;
        let kept = self.path.iter().take_while(|(open, _)| *open < level).count();
        if kept < self.path.len() {
            if self.is_heading_unused {
                self.open_section(self.heading_page)?;
            }
            self.path.truncate(kept);
            self.is_open = false;
        }
        Ok(())
    }

    /// Forgets the innermost heading if nothing came under it, as for an empty sheet.
    pub fn drop_unused_heading(&mut self) {
        if std::mem::take(&mut self.is_heading_unused) {
            self.path.pop();
        }
    }

    /// Sets the page or slide of what follows.
    pub fn page(&mut self, number: u32) {
        self.page = Some(number);
        self.is_open = false;
    }

    /// The text that `read` finds, on one line: for a table cell or a note, which has no sections.
    pub fn flatten(&self, read: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Result<String, Refusal> {
        let mut inner = Self { is_flat: true, bytes: self.bytes, ..Self::default() };
        read(&mut inner)?;
        Ok(inner.sections.first().map(|section| one_line(&section.text)).unwrap_or_default())
    }

    /// Adds a paragraph. Its line breaks and the indentation of its later lines stay.
    pub fn paragraph(&mut self, text: &str) -> Result<(), Refusal> {
        let text = clean(text);
        let text = text.trim();
        if text.is_empty() {
            return Ok(());
        }
        self.charge(text.len() + 2)?;
        if !self.is_open {
            self.open_section(self.page)?;
        }
        if let Some(section) = self.sections.last_mut() {
            if !section.text.is_empty() {
                section.text.push('\n');
            }
            for line in text.lines() {
                if !section.text.is_empty() {
                    section.text.push('\n');
                }
                section.text.push_str(line.trim_end());
            }
        }
        Ok(())
    }

    /// Adds a paragraph after its bullet or number, which waits for one that has text.
    pub fn marked_paragraph(&mut self, marker: &mut String, text: &str) -> Result<(), Refusal> {
        if text.trim().is_empty() { Ok(()) } else { self.paragraph(&(std::mem::take(marker) + text)) }
    }

    pub fn finish(mut self) -> Result<Extracted, Refusal> {
        self.parts = 0;
        self.end_headings(0)?;
        if self.sections.is_empty() {
            let unread = self.metadata.get(UNREAD_FILES).and_then(|notes| notes[0].as_str());
            return Err(unread.map_or(Refusal::Empty, |note| Refusal::UnreadFile(note.into())));
        }
        Ok(Extracted { metadata: clean_metadata(self.metadata), sections: self.sections })
    }

    fn open_section(&mut self, page: Option<u32>) -> Result<(), Refusal> {
        if self.sections.len() == MAX_SECTIONS {
            return Err(Refusal::TooManySections);
        }
        let headings: Vec<String> = self.path.iter().map(|(_, heading)| heading.clone()).collect();
        self.charge(SECTION_OVERHEAD + headings.iter().map(String::len).sum::<usize>())?;
        self.sections.push(Section { headings, page, text: String::new() });
        self.is_open = true;
        self.is_heading_unused = false;
        Ok(())
    }

    /// Counts bytes against the limit on text.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.bytes += bytes as u64;
        self.afford(0)
    }

    /// Refuses if this much more text would pass the limit.
    pub fn afford(&self, bytes: usize) -> Result<(), Refusal> {
        if self.bytes + bytes as u64 > MAX_TEXT_BYTES { Err(Refusal::TooMuchText) } else { Ok(()) }
    }
}
