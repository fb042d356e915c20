//! OpenAI's `/v1/chat/completions`.

use super::Api;
use crate::body::json::quote;
use crate::body::outline::{Conversation, Outline};
use crate::body::splice::Slot;
use crate::failure::{Cause, Failure};
use crate::response::cite;

pub const CHAT_COMPLETIONS: Api = Api {
    default_path: "/chat/completions",
    counter_path: None,
    conversation_key: "messages",
    conversation_may_be_text: false,
    system_key: None,
    answer_keys: &["max_completion_tokens", "max_tokens"],
    history_keys: &[],
    text_type: "text",
    system_slot,
    error_body,
    citer: cite::chat_completions::new,
};

fn system_slot(_: &Outline, conversation: &Conversation) -> Option<Slot> {
    let joined = conversation
        .leading_system
        .as_ref()
        .and_then(|content| content.system_slot(CHAT_COMPLETIONS.text_type));
    Some(joined.unwrap_or_else(|| Slot::new_message(conversation.value)))
}

pub(super) fn error_body(failure: &Failure) -> String {
    let kind = match failure.cause {
        Cause::InvalidKey => "authentication_error",
        Cause::NotAMember => "permission_error",
        Cause::CollectionNotFound | Cause::PassageNotFound => "not_found_error",
        cause if cause.status() < 500 || cause == Cause::NotConfigured => "invalid_request_error",
        _ => "server_error",
    };
    let (message, code) = (quote(&failure.message), failure.cause.code());
    format!(r#"{{"error":{{"message":{message},"type":"{kind}","param":null,"code":"{code}"}}}}"#)
}
