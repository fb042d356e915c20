//! What kind of file one is, by its name and, where that does not say, by its start.

use crate::{Refusal, Withheld, decode};

/// How much of a file [`Format::detect`] needs.
pub const DETECTION_BYTES: usize = 64 << 10;

const CODE: &str = "asm bash bat c cc cjs clj cmake cmd cpp cs css cu cxx dart el elm erl ex exs f90 fish fs go gradle graphql \
    groovy h hcl hh hpp hs java jl js jsx kt kts less lisp lua m mjs mk ml mm nim nix pas php pl pm proto ps1 py pyi r rb rs \
    scala scm scss sh sol sql svelte swift tcl tf ts tsx v vb vue zig zsh";
const CODE_NAMES: &str = "makefile gnumakefile rakefile gemfile jenkinsfile vagrantfile justfile";
const SETTINGS_AND_LOGS: &str = "cfg cnf conf ini json json5 jsonc log properties toml xml yaml yml";
/// Made of text, but drawings or encoded data.
const NO_TEXT: &str = "svg eps ps ai dxf stl obj pbm pgm ppm xpm crt cer csr mht mhtml fodt fods fodp";

/// A kind of file that can be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    Pdf,
    Docx,
    Pptx,
    Xlsx,
    Csv,
    Tsv,
    Html,
    Markdown,
    Rst,
    Text,
    JsonLines,
    Code,
    /// Settings, logs and other text, whose lines stay as they are.
    Verbatim,
    AsciiDoc,
    Notebook,
    Epub,
    Mail,
    Mailbox,
    /// Needs Tesseract.
    Picture,
    /// The old Office formats, RTF and OpenDocument. Needs LibreOffice.
    OtherOffice,
}

impl Format {
    /// The format that a file name or path stands for, by its extension in any letter case.
    pub fn of(name: &str) -> Option<Self> {
        Some(match extension(name).as_str() {
            "pdf" => Self::Pdf,
            "docx" | "docm" | "dotx" => Self::Docx,
            "pptx" | "pptm" | "ppsx" => Self::Pptx,
            "xlsx" | "xlsm" => Self::Xlsx,
            "csv" => Self::Csv,
            "tsv" => Self::Tsv,
            "html" | "htm" | "xhtml" => Self::Html,
            "rst" => Self::Rst,
            "md" | "markdown" | "mdx" => Self::Markdown,
            "txt" | "text" => Self::Text,
            "jsonl" | "ndjson" => Self::JsonLines,
            "adoc" | "asciidoc" => Self::AsciiDoc,
            "ipynb" => Self::Notebook,
            "epub" => Self::Epub,
            "eml" => Self::Mail,
            "mbox" => Self::Mailbox,
            "png" | "jpg" | "jpeg" | "tif" | "tiff" | "gif" | "bmp" | "webp" => Self::Picture,
            "doc" | "xls" | "ppt" | "pps" | "rtf" | "odt" | "ods" | "odp" => Self::OtherOffice,
            other if is_listed(CODE, other) || is_listed(CODE_NAMES, &base_name(name).to_lowercase()) => {
                Self::Code
            }
            other if is_listed(SETTINGS_AND_LOGS, other) => Self::Verbatim,
            _ => return None,
        })
    }

    /// The format of a file of any name, or why it is not to be read. `bytes` are its first
    /// [`DETECTION_BYTES`] or more; a secret is found only in those given.
    pub fn detect(name: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        let named = Self::of(name);
        if let Some(format) = named.filter(|format| !matches!(format, Self::Code | Self::Verbatim)) {
            return Ok(format);
        }
        let format = named.unwrap_or(if bytes.starts_with(b"#!") { Self::Code } else { Self::Verbatim });
        // `.ts` is also a video, so a name alone makes no file text.
        let start = &bytes[..bytes.len().min(DETECTION_BYTES)];
        let is_text = decode::text(start).is_ok_and(|text| !text.trim().is_empty())
            && !is_listed(NO_TEXT, &extension(name));
        if let Some(reason) = Withheld::file(name, if is_text { bytes } else { &[] }, format == Self::Code) {
            return Err(Refusal::Withheld(reason));
        }
        match named {
            // An empty `__init__.py` is no failure.
            Some(_) if start.trim_ascii().is_empty() => Err(Refusal::Withheld(Withheld::Blank)),
            _ if is_text => Ok(format),
            _ => Err(Refusal::unsupported(name)),
        }
    }

    /// Whether reading takes time and memory in proportion to the file, and so needs no isolation.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Text | Self::Csv | Self::Tsv | Self::JsonLines)
    }
}

/// Whether a file or folder is something that a system or an editor left behind, and no document.
pub fn is_skipped(file_name: &str) -> bool {
    const LITTER: [&str; 11] = [
        "thumbs.db",
        "ehthumbs.db",
        "desktop.ini",
        "icon\r",
        "__macosx",
        "$recycle.bin",
        "system volume information",
        "lost+found",
        "@eadir",
        "#recycle",
        "#snapshot",
    ];
    let name = base_name(file_name).to_lowercase();
    name.starts_with('.')
        || name.starts_with("~$")
        || name.ends_with('~')
        || name.ends_with(":zone.identifier")
        || matches!(extension(&name).as_str(), "tmp" | "crdownload")
        || LITTER.contains(&name.as_str())
}

pub(crate) fn extension(name: &str) -> String {
    base_name(name)
        .rsplit_once('.')
        .map_or_else(String::new, |(_, extension)| extension.trim().to_lowercase())
}

pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
