//! Finds the vector among the fields of a JSON Lines record.

use llmgw_service::reading::{Text, Vector};
use serde::Deserialize;
use serde_json::Value;

const FIELDS: [&str; 2] = ["vector", "embedding"];
/// A shorter string is more likely a word, or a hash, than a vector in base64.
const MIN_ENCODED_BYTES: usize = 129;

/// Takes it out of the metadata. A field of that name which holds words stays there.
pub fn take(text: &mut Text) -> Result<Option<Vector>, String> {
    let mut found = None;
    for field in FIELDS {
        let is_it = |(name, value): &(&String, &Value)| name.eq_ignore_ascii_case(field) && is_vector(value);
        let name = text.metadata.iter().find(is_it).map(|(name, _)| name.clone());
        if let Some(value) = name.and_then(|name| text.metadata.remove(&name)) {
            found.get_or_insert_with(|| {
                Vector::deserialize(value).map_err(|cause| format!("{field}: {cause}"))
            });
        }
    }
    found.transpose()
}

fn is_vector(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| !item.is_string()),
        Value::String(text) => match text.strip_prefix('[') {
            Some(numbers) => numbers.starts_with(|first: char| first.is_ascii_digit() || first == '-'),
            None => {
                text.len() >= MIN_ENCODED_BYTES
                    && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
            }
        },
        _ => false,
    }
}
