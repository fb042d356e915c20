//! The chat APIs. They differ in names, in where a system prompt stands, and in the shapes of errors and
//! citations.

mod chat_completions;
mod messages;
mod responses;

use crate::body::outline::{Conversation, Outline};
use crate::body::splice::Slot;
use crate::failure::Failure;
use crate::response::cite::{Citations, Citer};

pub use chat_completions::CHAT_COMPLETIONS;
pub use messages::MESSAGES;
pub use responses::RESPONSES;

pub struct Api {
    pub default_path: &'static str,
    /// What follows the API's path in that of its token counter.
    pub counter_path: Option<&'static str>,
    /// The member that holds the list of messages.
    pub conversation_key: &'static str,
    /// Whether that member may be the question itself.
    pub conversation_may_be_text: bool,
    /// The member that holds a system prompt outside that list.
    pub system_key: Option<&'static str>,
    /// The members that limit the answer, the one that wins first. At most two.
    pub answer_keys: &'static [&'static str],
    /// The members that name earlier turns which the server holds.
    pub history_keys: &'static [&'static str],
    /// The `type` of a part that holds text.
    pub text_type: &'static str,
    /// Where the context joins the system prompt. Nowhere when that is of a type that cannot be joined.
    pub system_slot: fn(&Outline, &Conversation) -> Option<Slot>,
    pub error_body: fn(&Failure) -> String,
    /// Writes citations into a response.
    pub citer: fn(Citations) -> Box<dyn Citer>,
}
