//! `--url-base`: the address at which people can open a file.

use anyhow::{Context, Result};
use llmgw_service::source::web_address;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone)]
pub struct UrlBase(Url);

impl UrlBase {
    pub fn parse(text: &str) -> Result<Self> {
        web_address(text).map(Self).context("write an address that starts with http:// or https://")
    }

    /// The file's path goes below the base's, unless the base ends in a parameter that waits for it.
    pub fn address_of(&self, file: &str) -> String {
        let (Self(base), file) = (self, utf8_percent_encode(file, ESCAPED));
        if base.query().is_some_and(|query| query.ends_with(['=', '/'])) || base.fragment().is_some() {
            return format!("{base}{file}");
        }
        let mut url = base.clone();
        url.set_path(&format!("{}/{file}", base.path().trim_end_matches('/')));
        url.into()
    }
}

#[cfg(test)]
mod tests {
    use super::UrlBase;

    #[test]
    fn a_name_stays_one_path_whatever_it_holds() {
        let file = "hr/a%20b%23%3F%25%26%5C%C3%A9.md";
        for (base, expected) in [
            ("https://a.example", format!("https://a.example/{file}")),
            ("https://a.example/docs/", format!("https://a.example/docs/{file}")),
            ("https://a.example/docs?web=1", format!("https://a.example/docs/{file}?web=1")),
            ("https://a.example/view?path=", format!("https://a.example/view?path={file}")),
            ("https://a.example/#/", format!("https://a.example/#/{file}")),
        ] {
            assert_eq!(UrlBase::parse(base).unwrap().address_of("hr/a b#?%&\\é.md"), expected);
        }
        assert!(UrlBase::parse("a.example/docs").is_err() && UrlBase::parse("file:///docs").is_err());
    }
}
