//! AsciiDoc, by way of the web page that it stands for.

use asciidoc_html5::{Options, SafeMode, convert_with};

use crate::{Builder, Refusal, html};

pub(crate) fn read(text: &str, out: &mut Builder) -> Result<(), Refusal> {
    // In this mode `include::` reads no other file.
    let options = Options::new().safe_mode(SafeMode::Secure).set("showtitle").unset("toc").unset("icons");
    html::read_fragment(&convert_with(text, &options), out)
}
