//! Finds the ends of a response's units, wherever its frames are cut: server-sent events, or one JSON value.

use crate::body::json::{Reader, Value};
use crate::body::splice::{Splice, Splices};

pub enum Framing {
    Events { is_line_empty: bool, is_after_return: bool },
    Json { depth: usize, is_in_string: bool, is_escaped: bool },
}

impl Framing {
    pub fn new(is_event_stream: bool) -> Self {
        match is_event_stream {
            true => Self::Events { is_line_empty: true, is_after_return: false },
            false => Self::Json { depth: 0, is_in_string: false, is_escaped: false },
        }
    }

    /// How many of these bytes complete the unit that is under way, if they do. White space before a unit is
    /// one of its own, as servers send it to keep a connection open.
    pub fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        let last = match self {
            Self::Events { is_line_empty, is_after_return } => bytes.iter().position(|&byte| {
                let is_second_half = byte == b'\n' && *is_after_return;
                let is_break = byte == b'\n' || byte == b'\r';
                let ends = is_break && *is_line_empty && !is_second_half;
                (*is_line_empty, *is_after_return) = (is_break, byte == b'\r');
                ends
            }),
            Self::Json { depth, is_in_string, is_escaped } => bytes.iter().position(|&byte| {
                match byte {
                    _ if std::mem::take(is_escaped) => {}
                    b'\\' => *is_escaped = *is_in_string,
                    b'"' => *is_in_string = !*is_in_string,
                    b'{' | b'[' if !*is_in_string => *depth += 1,
                    b'}' | b']' if !*is_in_string => *depth = depth.saturating_sub(1),
                    _ => {}
                }
                *depth == 0
            }),
        };
        last.map(|last| last + 1)
    }

    /// Whether `byte` is the second half of a CRLF whose first half has ended an event.
    pub fn completes_break(&mut self, byte: u8) -> bool {
        match self {
            Self::Events { is_after_return, .. } => std::mem::take(is_after_return) && byte == b'\n',
            Self::Json { .. } => false,
        }
    }
}

/// One server-sent event, with its blank line.
pub struct Event {
    pub bytes: Vec<u8>,
    /// The same with spaces for all but the data, so that places in its JSON are places in `bytes`.
    data: Vec<u8>,
}

impl Event {
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut data = bytes.clone();
        for line in data.split_mut(|&byte| byte == b'\n' || byte == b'\r') {
            let field_len = if line.starts_with(b"data:") { "data:".len() } else { line.len() };
            line.iter_mut().take(field_len).for_each(|byte| *byte = b' ');
        }
        Self { bytes, data }
    }

    pub fn data(&self) -> &[u8] {
        self.data.trim_ascii()
    }

    pub fn json(&self) -> Option<Value<'_>> {
        Reader::new(&self.data).value().ok()
    }

    pub fn write(&self, splices: Vec<Splice>, out: &mut Vec<u8>) {
        Splices::new(splices).write(&self.bytes, out);
    }
}

/// Writes an event of our own, whose data has this `type` and these other members.
pub fn write_typed(kind: &str, members: &str, out: &mut Vec<u8>) {
    out.extend(format!("event: {kind}\ndata: {{\"type\":\"{kind}\",{members}}}\n\n").bytes());
}
