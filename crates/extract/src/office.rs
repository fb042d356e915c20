//! Word, PowerPoint and Excel files: zip archives of XML parts.

pub(crate) mod docx;
mod drawing;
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
