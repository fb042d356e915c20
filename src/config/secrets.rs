//! Reads the secrets whose variables the configuration names.

use super::strict::Complaint;
use super::values::Text;

/// Looks a variable up in the environment.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The value of `variable`, which the configuration names at `key`.
pub fn secret(key: &str, variable: &Text, env: Env) -> Result<String, Complaint> {
    // Secrets made from files often end in a newline.
    match env(&variable.0).as_deref().map(str::trim) {
        None | Some("") => {
            let name = if looks_like_a_name(&variable.0) { &variable.0 } else { "a variable" };
            let problem =
                format_args!("names {name}, which is missing or empty in the wasm VM's environment");
            Err(Complaint::about(key, problem))
        }
        Some(value) => Ok(value.to_owned()),
    }
}

pub fn bearer_secret(key: &str, variable: Option<Text>, env: Env) -> Result<Option<String>, Complaint> {
    match variable.map(|variable| secret(key, &variable, env)).transpose()? {
        Some(value) if value.contains(char::is_control) => {
            Err(Complaint::about(key, "names a variable whose value cannot be sent in a header"))
        }
        value => Ok(value),
    }
}

/// An operator may have written the secret itself in place of its variable, and that must not reach the log.
fn looks_like_a_name(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        && !text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
