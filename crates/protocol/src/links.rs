//! How a passage holds the address of a link: `this form <https://hr.example.com/leave>`.
//!
//! The address is there for whoever reads the passage. It is left out of all that cuts and ranks passages, since
//! its words are not the author's, and would crowd out those that are.

use std::{borrow::Cow, ops::Range};

const SCHEMES: [&str; 5] = ["https://", "http://", "ftp://", "mailto:", "tel:"];
/// What browsers and servers reliably take.
pub const MAX_ADDRESS_BYTES: usize = 2048;

/// Whether an address leads somewhere from outside its document, and can stand between angle brackets.
pub fn is_address(text: &str) -> bool {
    text.len() <= MAX_ADDRESS_BYTES
        && SCHEMES.iter().any(|scheme| text.strip_prefix(scheme).is_some_and(|rest| !rest.is_empty()))
        && !text.contains(ends_address)
}

fn ends_address(c: char) -> bool {
    c.is_whitespace() || matches!(c, '<' | '>')
}

/// Where the addresses are, each with its brackets and the space before it.
pub fn addresses(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices('<').filter_map(|(at, _)| {
        text[..at].strip_suffix(' ').filter(|before| before.ends_with(|c: char| !c.is_whitespace()))?;
        let rest = &text[at + 1..];
        let (address, after) = rest.split_at(rest.find(ends_address)?);
        (after.starts_with('>') && is_address(address)).then(|| at - 1..at + address.len() + 2)
    })
}

/// The stretches of text around the addresses.
pub fn around_addresses(text: &str) -> impl Iterator<Item = &str> {
    let ends = addresses(text).chain(std::iter::once(text.len()..text.len()));
    ends.scan(0, |start, address| Some(&text[std::mem::replace(start, address.end)..address.start]))
}

pub fn without_addresses(text: &str) -> Cow<'_, str> {
    if addresses(text).next().is_none() { text.into() } else { around_addresses(text).collect() }
}

#[cfg(test)]
mod tests {
    use super::without_addresses;

    #[test]
    fn only_the_address_after_a_links_text_is_left_out() {
        let linked = "Use this form <https://a.example/b?c=1>, or write <mailto:hr@a.example> <tel:+47>.";
        assert_eq!(without_addresses(linked), "Use this form, or write.");
        for kept in ["See https://a.example", "<https://a.example>", "a <b> c <https://a b> d <https://e"] {
            assert_eq!(without_addresses(kept), kept);
        }
    }
}
