//! What a citation says of a document: its title, address and date. All three are read from its metadata
//! when a passage is, so documents that were stored without a thought of them have them too.

use crate::limits::{MAX_TITLE_CHARS, MAX_URL_BYTES};
use jiff::{Timestamp, civil::Date, fmt::strtime::BrokenDownTime, tz::TimeZone};
use llmgw_catalog::Collection;
use llmgw_extract::{Format, Metadata, one_line};
use llmgw_protocol::Passage;
use reqwest::Url;
use serde_json::Value;

/// Where `ingest --url-base` puts a file's address.
pub const FILE_URL_FIELD: &str = "file_url";
/// Where `ingest` puts the date that a source gives a file.
pub const FILE_DATE_FIELD: &str = "file_date";
/// Of each list, the first field with a usable value counts.
const URL_FIELDS: [&str; 8] =
    ["url", "sourceurl", "canonicalurl", "canonical", "permalink", "fileurl", "link", "source"];
const DATE_FIELDS: [&str; 13] = [
    "updated",
    "updatedat",
    "lastupdated",
    "lastmod",
    "lastmodified",
    "modified",
    "modifiedat",
    "date",
    "published",
    "publishedat",
    "created",
    "createdat",
    "filedate",
];
/// None in which day and month could be mistaken for each other.
const DATE_FORMATS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d.%m.%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%d %B %Y",
    "%d %b %Y",
    "%a, %d %b %Y",
    "%Y年%m月%d日",
];

/// `collections` holds the passage's own.
pub(crate) fn described(passage: Passage, metadata: &Metadata, collections: &[&Collection]) -> Passage {
    let collection = collections.iter().find(|it| it.id == passage.collection);
    let title = title_of(metadata).or_else(|| record_title(&passage));
    Passage {
        collection_name: collection.map(|it| it.name.clone()),
        title: Some(title.unwrap_or_else(|| passage.document.clone())),
        url: first_of(metadata, &URL_FIELDS, url),
        date: date_of(metadata).map(|date| date.to_string()),
        ..passage
    }
}

pub(crate) fn title_of(metadata: &Metadata) -> Option<String> {
    first_of(metadata, &["title"], title)
}

pub(crate) fn date_of(metadata: &Metadata) -> Option<Date> {
    first_of(metadata, &DATE_FIELDS, date)
}

/// `last_updated`, `Last-Updated` and `lastUpdated` are one name.
fn first_of<T>(metadata: &Metadata, names: &[&str], read: fn(&Value) -> Option<T>) -> Option<T> {
    let is_named = |key: &str, name: &str| {
        key.bytes()
            .filter(|byte| !b"_- ".contains(byte))
            .map(|byte| byte.to_ascii_lowercase())
            .eq(name.bytes())
    };
    names.iter().find_map(|name| {
        metadata.iter().filter(|(key, _)| is_named(key, name)).find_map(|(_, value)| read(value))
    })
}

fn title(value: &Value) -> Option<String> {
    let title = match value {
        Value::String(text) => one_line(text),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    match title.chars().count() {
        0 => None,
        1..=MAX_TITLE_CHARS => Some(title),
        _ => Some(title.chars().take(MAX_TITLE_CHARS - 1).chain(['…']).collect()),
    }
}

/// A record of a JSON Lines file is named `FILE/ID`, and its `title` field is its one heading.
fn record_title(passage: &Passage) -> Option<String> {
    let mut folders = passage.document.rsplit('/').skip(1);
    let is_record = folders.any(|name| Format::of(name) == Some(Format::JsonLines));
    title(&passage.headings.first().filter(|_| is_record)?.as_str().into())
}

fn url(value: &Value) -> Option<String> {
    web_address(value.as_str()?).map(String::from).filter(|url| url.len() <= MAX_URL_BYTES)
}

/// An http or https address, without a password that every reader would otherwise be given.
pub fn web_address(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    url.set_password(None).and(url.set_username("")).ok()?;
    Some(url)
}

fn date(value: &Value) -> Option<Date> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let written_as = |format: &str| {
        let (parsed, len) = BrokenDownTime::parse_prefix(format, &text).ok()?;
        let is_whole = !text[len..].starts_with(|next: char| next.is_ascii_digit());
        parsed.to_date().ok().filter(|date| is_whole && date.year() >= 1000)
    };
    DATE_FORMATS.into_iter().find_map(written_as).or_else(|| unix_date(text.parse().ok()?))
}

/// Databases export seconds since 1970, and data frames milliseconds. Both are taken from 1973 to 2286.
fn unix_date(number: f64) -> Option<Date> {
    let seconds = [number, number / 1000.0].into_iter().find(|seconds| (1e8..1e10).contains(seconds))?;
    Some(TimeZone::UTC.to_datetime(Timestamp::from_second(seconds as i64).ok()?).date())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn describe(metadata: Value) -> Passage {
        let passage = Passage { document: "hr/leave.md".into(), ..Passage::default() };
        described(passage, metadata.as_object().unwrap(), &[])
    }

    #[test]
    fn a_date_is_read_as_people_and_programs_write_it() {
        let written = json!([
            "2024-03-01",
            " 2024-3-1 ",
            "2024-03-01T23:30:00-08:00",
            "2024-03-01 09:00",
            "2024/03/01",
            "20240301",
            20240301,
            "1.3.2024",
            "March 1, 2024",
            "Mar 1, 2024",
            "1 March 2024",
            "01 mar 2024",
            "2024年3月1日",
            "Fri, 01 Mar 2024 09:00:00 GMT",
            1709251200,
            1709251200.5,
            1709251200000u64,
            "1709251200"
        ]);
        for date in written.as_array().unwrap() {
            assert_eq!(describe(json!({"date": date})).date.as_deref(), Some("2024-03-01"), "{date}");
        }
    }

    #[test]
    fn no_date_is_guessed() {
        let unclear = json!([
            "03/01/2024",
            "01-03-24",
            "1.3.24",
            "2024-02-30",
            2024,
            202431,
            "2024-03",
            "soon",
            true,
            0,
            []
        ]);
        for date in unclear.as_array().unwrap() {
            assert_eq!(describe(json!({"date": date})).date, None, "{date}");
        }
    }

    #[test]
    fn the_first_usable_field_counts_however_it_is_spelt() {
        let passage = describe(json!({
            "Title": " Annual\n leave ", "date": "2020-01-01", "lastUpdated": "2024-03-01", "updated": true,
            "url": "/leave/", "file_url": "https://me:secret@wiki.example/a b", "source": "https://other.example",
        }));
        assert_eq!(passage.title.as_deref(), Some("Annual leave"));
        assert_eq!(passage.date.as_deref(), Some("2024-03-01"));
        assert_eq!(passage.url.as_deref(), Some("https://wiki.example/a%20b"));
    }

    #[test]
    fn only_web_addresses_are_kept() {
        let long = format!("https://a.example/{}", "a".repeat(MAX_URL_BYTES));
        for url in
            ["javascript:alert(1)", " JavaScript:x", "data:text/html,x", "file:///etc", "//a.example", &long]
        {
            assert_eq!(describe(json!({"url": url})).url, None, "{url}");
        }
    }

    #[test]
    fn there_is_always_a_title_of_bounded_length() {
        assert_eq!(describe(json!({"title": " "})).title.as_deref(), Some("hr/leave.md"));
        assert_eq!(
            describe(json!({"title": "é".repeat(999)})).title.unwrap().chars().count(),
            MAX_TITLE_CHARS
        );
    }
}
