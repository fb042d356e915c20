//! Turns a search's findings into the edits of a body: its context, its salt and its answer's limit.

use super::context::{self, Context};
use super::prompt::Layout;
use super::room::Room;
use super::splice::{self, Splices};
use crate::config::{Config, Profile};
use crate::telemetry::Outcome;
use llmgw_protocol::Passage;

pub struct Rewrite {
    pub outcome: Outcome,
    /// The sources as the model is given them.
    pub given: Vec<Passage>,
    /// The answer's limit, if it had to be lowered.
    pub answer_limit: Option<usize>,
    pub splices: Splices,
}

impl Rewrite {
    pub fn plan(
        layout: &Layout,
        mut sources: Vec<Passage>,
        collections: &[String],
        config: &Config,
        profile: &Profile,
    ) -> Self {
        let mut splices = layout.salt.filled(&config.salt, collections);
        let salted_len = splice::len_after(layout.body_len, &splices);
        let framed_len = splice::len_after(salted_len, &[layout.context.filled("")]);
        let room = layout.room.as_ref();
        let bytes_left = config.max_body_bytes.saturating_sub(framed_len + room.map_or(0, Room::growth));

        let is_nothing = sources.is_empty();
        let Context { text, pieces: fitted, tokens } = context::fit(&mut sources, profile, bytes_left, room);

        let answer_limit = room.filter(|_| fitted > 0).and_then(|room| room.answer_limit(tokens));
        if fitted > 0 {
            splices.push(layout.context.filled(&text));
            splices
                .extend(room.zip(answer_limit).into_iter().flat_map(|(room, limit)| room.lowered_to(limit)));
        } else if salted_len > config.max_body_bytes {
            // The prompt holds nothing of ours, so it can do without the salt.
            splices.clear();
        }
        let outcome = match fitted {
            _ if is_nothing => Outcome::Nothing,
            0 => Outcome::NoRoom,
            _ => Outcome::Found,
        };
        Self { outcome, given: sources, answer_limit, splices: Splices::new(splices) }
    }
}
