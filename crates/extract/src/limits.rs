//! The limits that all formats share.

pub(crate) const MIB: u64 = 1 << 20;

/// The longest line that bold type alone makes a heading.
pub(crate) const MAX_BOLD_HEADING_CHARS: usize = 80;

llmgw_protocol::limits! {
    /// A file, or a document sent as JSON. The command line reads a JSON Lines file of any size
    MAX_FILE_BYTES: u64 = 64 * MIB, bytes;
    /// A line of JSON Lines
    MAX_LINE_BYTES: u64 = 16 * MIB, bytes;
    /// What the parts read from an Office file or a PDF may unpack to
    MAX_UNPACKED_BYTES: u64 = 256 * MIB, bytes;
    /// The text of one document. It can exceed the file's size, because table rows repeat their headers
    MAX_TEXT_BYTES: u64 = 128 * MIB, bytes;
    /// Sections of one document
    MAX_SECTIONS: usize = 200_000, count;
    /// Levels of nested elements, lists or quotes
    MAX_NESTING: usize = 256, count;
    /// Levels of files inside files. A deeper one is named as unread
    MAX_ATTACHMENT_DEPTH: usize = 3, count;
    /// Elements of a web page, a Word table or a slide, and characters of a PDF page
    MAX_ELEMENTS: usize = 2_000_000, count;
    /// Columns of a table, as in Excel
    MAX_COLUMNS: usize = 16_384, count;
    /// The front matter of a Markdown file. A longer block stays in the text
    MAX_FRONT_MATTER_BYTES: usize = 64 << 10, bytes;
    /// The address of a link. Of a longer one, only the link's text is kept
    MAX_ADDRESS_BYTES: usize = llmgw_protocol::links::MAX_ADDRESS_BYTES, bytes;
    /// Characters of a heading. A longer one is kept as a paragraph, since every passage repeats its headings
    MAX_HEADING_CHARS: usize = 300, count;
}
