//! Adds a member to the first JSON object of a response as its bytes go by, holding none of them back.
//!
//! An extra member is the one addition that every SDK accepts in all three APIs. An extra event is not.

use crate::host::Edit;

const DATA: &[u8] = b"data:";

pub struct Insertion {
    member: String,
    is_event_stream: bool,
    at: Position,
}

#[derive(Clone, Copy)]
enum Position {
    /// This far into `data:` at the start of a line.
    Field(usize),
    BeforeValue,
    InObject,
    /// In a line of events, or a whole body, that is not an object.
    Elsewhere,
}

impl Insertion {
    pub fn new(is_event_stream: bool, member: String) -> Self {
        let at = if is_event_stream { Position::Field(0) } else { Position::BeforeValue };
        Self { member, is_event_stream, at }
    }

    /// The edit, when this is the frame for it.
    pub fn on_frame(&mut self, frame: &[u8]) -> Option<Edit> {
        for (offset, &byte) in frame.iter().enumerate() {
            self.at = match (self.at, byte) {
                (_, b'\n' | b'\r') if self.is_event_stream => Position::Field(0),
                (Position::Field(matched), _) if DATA.get(matched) == Some(&byte) => {
                    if matched + 1 == DATA.len() {
                        Position::BeforeValue
                    } else {
                        Position::Field(matched + 1)
                    }
                }
                (at @ (Position::BeforeValue | Position::InObject), b' ' | b'\t' | b'\n' | b'\r') => at,
                (Position::BeforeValue, b'{') => Position::InObject,
                (Position::InObject, _) => {
                    let comma: &[u8] = if byte == b'}' { b"" } else { b"," };
                    let with = [frame.get(..offset)?, self.member.as_bytes(), comma].concat();
                    return Some(Edit { replaced: offset, with });
                }
                _ => Position::Elsewhere,
            };
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::Insertion;

    #[test]
    fn the_member_lands_in_the_first_object_wherever_frames_are_cut() {
        let cases = [
            ("application/json", " {\n \"a\":{}}", " {\n M,\"a\":{}}"),
            ("application/json; charset=utf-8", "{ }", "{ M}"),
            ("application/json", "[{\"a\":1}]\n{}", "[{\"a\":1}]\n{}"),
            ("text/event-stream", "data: {\"a\":1}\n\ndata: {}\n\n", "data: {M,\"a\":1}\n\ndata: {}\n\n"),
            (
                "text/event-stream",
                ": data: {}\r\nevent: d\r\ndata:{}\r\n",
                ": data: {}\r\nevent: d\r\ndata:{M}\r\n",
            ),
            ("text/event-stream", "data: [DONE]\n\n", "data: [DONE]\n\n"),
        ];
        for (content_type, body, expected) in cases {
            for frame_len in 1..=body.len() {
                let mut insertion = Some(Insertion::new(content_type == "text/event-stream", "M".into()));
                let mut sent = Vec::new();
                for mut frame in body.as_bytes().chunks(frame_len) {
                    if let Some(edit) = insertion.as_mut().and_then(|insertion| insertion.on_frame(frame)) {
                        sent.extend(edit.with);
                        (frame, insertion) = (&frame[edit.replaced..], None);
                    }
                    sent.extend(frame);
                }
                assert_eq!(String::from_utf8(sent).unwrap(), expected);
            }
        }
    }
}
