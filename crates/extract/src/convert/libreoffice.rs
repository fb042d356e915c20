//! The old Office formats, RTF and OpenDocument, which LibreOffice saves in the newer ones.

use crate::format::extension;
use crate::{Builder, Refusal, html, office};

const COMPOUND: &[u8] = b"\xd0\xcf\x11\xe0";
const ZIP: &[u8] = b"PK\x03\x04";
const RTF: &[u8] = b"{\\rtf";

/// A document must not run macros, nor pull in files of this machine or of the network by its links.
const SETTINGS: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
<prop oor:name="DisableActiveContent"><value>true</value></prop>
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
</item>
<item oor:path="/org.openoffice.Office.Writer/Content/Update"><prop oor:name="Link"><value>0</value></prop></item>
<item oor:path="/org.openoffice.Office.Calc/Content/Update"><prop oor:name="Link"><value>1</value></prop></item>
</oor:items>"#;

pub(crate) fn read(name: &str, bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    type Reader = fn(&[u8], &mut Builder) -> Result<(), Refusal>;
    let old = extension(name);
    let (new, read): (&str, Reader) = match old.as_str() {
        "xls" | "ods" => ("xlsx", office::xlsx::read),
        "ppt" | "pps" | "odp" => ("pptx", office::pptx::read),
        _ => ("docx", office::docx::read),
    };
    let converters = out.converters.clone();
    let program = converters.libreoffice.as_ref().ok_or_else(|| Refusal::Unsupported(old.clone()))?;
    // Left to guess, LibreOffice would try each of its many filters, and take anything at all for text.
    let filter = match new {
        "docx" if bytes.starts_with(RTF) => "Rich Text Format",
        "docx" if bytes.starts_with(COMPOUND) => "MS Word 97",
        "xlsx" if bytes.starts_with(COMPOUND) => "MS Excel 97",
        "pptx" if bytes.starts_with(COMPOUND) => "MS PowerPoint 97",
        _ if bytes.starts_with(ZIP) && !old.starts_with("od") => return read(bytes, out),
        "docx" if bytes.starts_with(ZIP) => "writer8",
        "xlsx" if bytes.starts_with(ZIP) => "calc8",
        "pptx" if bytes.starts_with(ZIP) => "impress8",
        // What many programs mean by an export to Word or Excel.
        _ if bytes.trim_ascii_start().starts_with(b"<")
            && bytes.windows(5).take(4096).any(|it| it.eq_ignore_ascii_case(b"<html")) =>
        {
            return html::read(bytes, out);
        }
        _ => return Err(Refusal::corrupt(format!("not a .{old} file"))),
    };
    let (input, filter) = (format!("in/file.{old}"), format!("--infilter={filter}"));
    let profile =
        format!("-env:UserInstallation=file://{}/profile", converters.scratch.display()).replace(' ', "%20");
    let arguments =
        [&profile, "--headless", "--norestore", &filter, "--convert-to", new, "--outdir", "out", &input];
    let inputs = [(&*input, bytes), ("profile/user/registrymodifications.xcu", SETTINGS.as_bytes())];
    read(&converters.run("LibreOffice", program, &arguments, &inputs, &format!("out/file.{new}"))?, out)
}
