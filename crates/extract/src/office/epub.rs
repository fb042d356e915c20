//! EPUB: web pages in a zip archive, with a list of their order.

use std::collections::HashMap;

use super::package::{Package, normalise};
use crate::{Builder, Refusal, html, properties};

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let mut package =
        Package::new(bytes).ok_or_else(|| Refusal::corrupt("not an EPUB, or one that was cut short"))?;
    let container = package.tree("meta-inf/container.xml")?;
    let main = container.first("rootfile").and_then(|file| file.attribute("full-path"));
    let main = normalise("", main.ok_or_else(|| Refusal::corrupt("no book inside"))?);
    let (book, folder) = (package.tree(&main)?, main.rsplit_once('/').map_or("", |(folder, _)| folder));
    let stated = |name| book.child("metadata").and_then(|it| it.first(name)).map_or("", |it| &it.text);
    properties::set_hidden_title(&mut out.metadata, stated("title"));
    properties::set_date(&mut out.metadata, stated("date"));

    // Books without DRM list their fonts here too.
    let encryption = package.tree("meta-inf/encryption.xml").unwrap_or_default();
    let locked = encryption.all("CipherReference").into_iter().filter_map(|it| it.attribute("URI"));
    let locked: std::collections::HashSet<String> = locked.map(|name| normalise("", name)).collect();
    let items: HashMap<_, _> =
        book.all("item").into_iter().filter_map(|it| Some((it.attribute("id")?, it))).collect();
    for entry in book.all("itemref") {
        let item = entry.attribute("idref").and_then(|id| items.get(id));
        let item = item.ok_or_else(|| Refusal::corrupt("a chapter is missing"))?;
        let part = normalise(folder, item.attribute("href").unwrap_or_default());
        let is_contents =
            item.attribute("properties").is_some_and(|it| it.split(' ').any(|word| word == "nav"));
        if locked.contains(&part) {
            return Err(Refusal::Encrypted);
        }
        if !is_contents && item.attribute("media-type").is_none_or(|kind| kind.contains("html")) {
            html::read_xhtml(&package.text(&part)?, out)?;
        }
    }
    Ok(())
}
