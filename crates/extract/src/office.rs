//! Word, PowerPoint and Excel files, and EPUB: zip archives of XML parts.

pub(crate) mod docx;
mod drawing;
pub(crate) mod epub;
mod fields;
mod math;
mod number_format;
mod numbering;
mod package;
mod placement;
pub(crate) mod pptx;
mod styles;
pub(crate) mod xlsx;
mod xml;
