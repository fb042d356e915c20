//! Mail: each message under its subject, with who wrote it to whom, and with its attachments.

use std::borrow::Cow;

use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{Address, Message, MessageParser, MimeHeaders, PartType};

use crate::{Builder, Format, Refusal, attachments, clean, html, properties, text};

pub(crate) fn read(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let bytes = with_line_feeds(bytes);
    let message = parse(&bytes)?;
    properties::set(&mut out.metadata, "title", message.subject().unwrap_or_default());
    properties::set_date(
        &mut out.metadata,
        &message.date().map(|date| date.to_rfc3339()).unwrap_or_default(),
    );
    write(&message, out)
}

pub(crate) fn read_mailbox(bytes: &[u8], out: &mut Builder) -> Result<(), Refusal> {
    let bytes = &*with_line_feeds(bytes);
    if !bytes.starts_with(b"From ") {
        return Err(Refusal::corrupt("not a mailbox"));
    }
    for (entry, number) in MessageIterator::new(bytes).zip(1..) {
        match parse(entry.map_err(Refusal::corrupt)?.contents()) {
            Ok(message) => write(&message, out)?,
            Err(cause) => attachments::note(&format!("message {number}"), &cause.to_string(), out),
        }
    }
    Ok(())
}

/// Old Macs end lines with CR alone, and editors put a byte-order mark before the first header.
fn with_line_feeds(bytes: &[u8]) -> Cow<'_, [u8]> {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    if bytes.contains(&b'\n') {
        return bytes.into();
    }
    bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
}

fn parse(bytes: &[u8]) -> Result<Message<'_>, Refusal> {
    let message = MessageParser::default().parse(bytes);
    let message =
        message.filter(|it| it.from().is_some() || it.subject().is_some() || it.content_type().is_some());
    let message = message.ok_or_else(|| Refusal::corrupt("not a mail message"))?;
    match message.content_type().and_then(|kind| kind.subtype()) {
        Some("encrypted" | "pkcs7-mime" | "x-pkcs7-mime") => Err(Refusal::Encrypted),
        _ => Ok(message),
    }
}

fn write(message: &Message, out: &mut Builder) -> Result<(), Refusal> {
    out.open_part(message.subject().unwrap_or_default())?;
    let fields = [
        ("From", message.from().map(people)),
        ("To", message.to().map(people)),
        ("Cc", message.cc().map(people)),
        ("Date", message.date().map(|date| date.to_rfc3339())),
    ];
    let lines = fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}", value?)));
    out.paragraph(&lines.collect::<Vec<_>>().join("\n"))?;
    // Of a message in both forms, the HTML has the tables and the strikes.
    for part in message.html_bodies() {
        match &part.body {
            PartType::Html(page) => html::read_fragment(page, out)?,
            PartType::Text(plain) => text::read(&clean(plain), out)?,
            _ => {}
        }
    }
    for part in message.attachments() {
        let name = part.attachment_name().unwrap_or("attachment");
        let is_signature =
            part.content_type().and_then(|kind| kind.subtype()).is_some_and(|it| it.ends_with("-signature"));
        // A picture that the text shows is nearly always a logo.
        let is_shown = Format::of(name) == Some(Format::Picture) && part.content_id().is_some();
        match &part.body {
            _ if is_signature || is_shown => {}
            PartType::InlineBinary(_) if part.attachment_name().is_none() => {}
            PartType::Message(_) => attachments::read("forwarded.eml", part.contents(), out)?,
            _ => attachments::read(name, part.contents(), out)?,
        }
    }
    out.close_part()
}

fn people(list: &Address) -> String {
    let person = |person: &mail_parser::Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().to_owned(),
    };
    list.iter().map(person).collect::<Vec<_>>().join(", ")
}
