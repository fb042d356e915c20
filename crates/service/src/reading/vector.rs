//! A vector that a document brings, in the forms that other indexes export.

use llmgw_index::{dot, unit};
use llmgw_store::vector::{from_base64, to_base64};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, SeqAccess, Visitor, value::SeqAccessDeserializer},
};
use std::fmt;

/// Always written as base64, so a document's digest does not depend on the form that it came in.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector(pub(crate) Vec<f32>);

impl Vector {
    pub(super) fn into_unit(self) -> Result<Self, String> {
        let values = unit(self.0)?;
        if dot(&values, &values) < 0.5 {
            return Err("its vector is zero, which is near to nothing".into());
        }
        Ok(Self(values))
    }
}

impl Serialize for Vector {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&to_base64(&self.0))
    }
}

impl<'de> Deserialize<'de> for Vector {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Forms).map(Self)
    }
}

struct Forms;

impl<'de> Visitor<'de> for Forms {
    type Value = Vec<f32>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of numbers, or float32 values in base64")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, numbers: A) -> Result<Vec<f32>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(numbers))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<f32>, E> {
        // Postgres writes a pgvector column into JSON as a string.
        match text.starts_with('[') {
            true => serde_json::from_str(text).map_err(|_| E::custom("a vector is not a list of numbers")),
            false => from_base64(text).map_err(E::custom),
        }
    }
}
