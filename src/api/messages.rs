//! Anthropic's `/v1/messages`.

use super::Api;
use crate::body::json::quote;
use crate::body::outline::{Conversation, Outline};
use crate::body::splice::Slot;
use crate::failure::Failure;
use crate::response::cite;

pub const MESSAGES: Api = Api {
    default_path: "/v1/messages",
    counter_path: Some("/count_tokens"),
    conversation_key: "messages",
    conversation_may_be_text: false,
    system_key: Some("system"),
    answer_keys: &["max_tokens"],
    history_keys: &[],
    text_type: "text",
    system_slot,
    error_body,
    citer: cite::messages::new,
};

/// Servers join the blocks before any template sees them. vLLM drops Claude Code's first, so ours is a new one.
fn system_slot(outline: &Outline, _: &Conversation) -> Option<Slot> {
    match outline.system {
        Some(system) => Slot::joining(system, MESSAGES.text_type),
        None => Some(Slot::new_member(outline.first_member, "system")),
    }
}

fn error_body(failure: &Failure) -> String {
    let kind = match failure.cause.status() {
        401 => "authentication_error",
        403 => "permission_error",
        404 => "not_found_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        400..=499 | 501 => "invalid_request_error",
        _ => "api_error",
    };
    format!(r#"{{"type":"error","error":{{"type":"{kind}","message":{}}}}}"#, quote(&failure.message))
}
