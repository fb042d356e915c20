//! Vectors as bytes and as base64: little-endian float32.

use base64::{Engine, engine::general_purpose::STANDARD};

pub(crate) fn to_bytes(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub(crate) fn from_bytes(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

pub fn to_base64(vector: &[f32]) -> String {
    STANDARD.encode(to_bytes(vector))
}

pub fn from_base64(text: &str) -> Result<Vec<f32>, String> {
    let bytes = STANDARD.decode(text).ok().filter(|bytes| bytes.len() % 4 == 0);
    bytes.map(|bytes| from_bytes(&bytes)).ok_or_else(|| "a vector is not float32 values in base64".into())
}

/// For `#[serde(with)]`.
pub(crate) fn serialize<S: serde::Serializer>(vector: &[f32], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&to_base64(vector))
}

pub(crate) fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<f32>, D::Error> {
    let text: String = serde::Deserialize::deserialize(from)?;
    from_base64(&text).map_err(serde::de::Error::custom)
}
