//! OpenAI's `/v1/responses`.

use super::{Api, chat_completions};
use crate::body::json::Kind;
use crate::body::outline::{Conversation, Outline};
use crate::body::splice::Slot;
use crate::response::cite;

pub const RESPONSES: Api = Api {
    default_path: "/v1/responses",
    counter_path: None,
    conversation_key: "input",
    conversation_may_be_text: true,
    system_key: Some("instructions"),
    answer_keys: &["max_output_tokens"],
    history_keys: &["previous_response_id", "conversation"],
    text_type: "input_text",
    system_slot,
    error_body: chat_completions::error_body,
    citer: cite::responses::new,
};

/// `instructions` becomes a system message, and many templates refuse two. So it is only added when the
/// input leads with none.
fn system_slot(outline: &Outline, conversation: &Conversation) -> Option<Slot> {
    let join = |content| Slot::joining(content, RESPONSES.text_type);
    let leading =
        conversation.leading_system.as_ref().and_then(|content| content.system_slot(RESPONSES.text_type));
    match outline.system {
        None => leading.or_else(|| Some(Slot::new_member(outline.first_member, "instructions"))),
        Some(null) if null.kind == Kind::Null => leading.or_else(|| join(null)),
        Some(instructions) => join(instructions),
    }
}
