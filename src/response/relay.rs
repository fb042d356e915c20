//! Passes a response through a [`Citer`], unit by unit. An event goes on as soon as it is whole, which is as
//! soon as any client could use it.

use super::cite::{Citer, Handling};
use super::events::{Event, Framing};
use crate::body::json::Reader;
use crate::body::splice::Splices;
use crate::memory::{Lease, Pool};

pub struct Relay {
    citer: Box<dyn Citer>,
    framing: Framing,
    /// The start of the next unit.
    partial: Vec<u8>,
    /// Events that close a text, until the next event tells whether that text was the end of the answer.
    held: Vec<Event>,
    /// Whether the last unit is among those.
    was_held: bool,
    lease: Lease,
}

impl Relay {
    pub fn new(is_event_stream: bool, citer: Box<dyn Citer>) -> Self {
        let (partial, held, was_held) = Default::default();
        let (framing, lease) = (Framing::new(is_event_stream), Lease::new(Pool::Responses));
        Self { citer, framing, partial, held, was_held, lease }
    }

    /// What goes on in place of the frame, and whether the rest of the response is to be left alone.
    pub fn on_frame(&mut self, frame: &[u8], is_last: bool, max_bytes: usize) -> (Vec<u8>, bool) {
        let (mut out, mut rest, mut fits) = (Vec::new(), frame, true);
        while fits && let Some((&first, after)) = rest.split_first() {
            if self.partial.is_empty() && self.framing.completes_break(first) {
                self.held
                    .last_mut()
                    .filter(|_| self.was_held)
                    .map_or(&mut out, |last| &mut last.bytes)
                    .push(first);
                rest = after;
                continue;
            }
            let end = self.framing.end_in(rest);
            let (unit, after) = rest.split_at(end.unwrap_or(rest.len()));
            self.partial.extend_from_slice(unit);
            rest = after;
            if end.is_some() {
                let room = max_bytes.saturating_sub(out.len() + rest.len());
                fits = self.on_unit(room, &mut out);
            }
        }
        // A growing buffer may be twice its length, and an event is held with a copy.
        let held_bytes = self.partial.len() + self.held.iter().map(|event| event.bytes.len()).sum::<usize>();
        let is_done = is_last || !fits || held_bytes > max_bytes || !self.lease.resize(2 * held_bytes);
        if is_done {
            self.release(&mut out);
            out.append(&mut self.partial);
            out.extend_from_slice(rest);
        }
        (out, is_done)
    }

    /// Tells whether the unit, edited, had room. If not, it is left in `partial`.
    fn on_unit(&mut self, room: usize, out: &mut Vec<u8>) -> bool {
        let (bytes, mut edited) = (std::mem::take(&mut self.partial), Vec::new());
        self.was_held = false;
        let bytes = if let Framing::Json { .. } = self.framing {
            let splices = Reader::new(&bytes).value().map(|response| self.citer.whole(response));
            Splices::new(splices.unwrap_or_default()).write(&bytes, &mut edited);
            bytes
        } else {
            let event = Event::new(bytes);
            match self.citer.event(&event, &self.held, &mut edited) {
                Handling::Overtake => edited.extend_from_slice(&event.bytes),
                Handling::Pass => {
                    self.release(out);
                    out.extend_from_slice(&event.bytes);
                    return true;
                }
                Handling::Hold => {
                    self.held.push(event);
                    self.was_held = true;
                    return true;
                }
                Handling::Rewritten if edited.len() <= room => self.held.clear(),
                Handling::Rewritten => {}
            }
            event.bytes
        };
        let fits = edited.len() <= room;
        if fits {
            out.append(&mut edited)
        } else {
            self.partial = bytes
        }
        fits
    }

    fn release(&mut self, out: &mut Vec<u8>) {
        self.held.drain(..).for_each(|event| out.extend(event.bytes));
    }
}
