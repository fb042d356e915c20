//! Parses JSON from a caller, with an error that names the field at fault.

use crate::error::{Kind, Result};
use serde::de::DeserializeOwned;
use std::fmt::Display;

pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let invalid = |cause: &dyn Display| Kind::Invalid.because(format!("the JSON is not understood: {cause}"));
    let mut json =
        serde_json::Deserializer::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let value = serde_path_to_error::deserialize(&mut json).map_err(|cause| invalid(&cause))?;
    json.end().map(|()| value).map_err(|cause| invalid(&cause))
}
