//! A serde deserializer for a JSON value, stricter than serde_json's own and with complaints fit for a log.
//!
//! serde_json would take `null` for an absent key, a list for an object and an object for a choice. Its
//! errors also name no key, and quote the value, which may be a secret that was put in the wrong place.

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};
use serde_json::Value;
use std::fmt::{self, Display};

pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Complaint> {
    T::deserialize(Strict(value))
}

#[derive(Debug)]
pub struct Complaint {
    /// Such as `.paths.messages[0]`. It grows at its start, as the complaint is passed outwards.
    path: String,
    pub problem: String,
}

impl Complaint {
    pub fn about(key: &str, problem: impl Display) -> Self {
        Self { path: format!(".{key}"), problem: problem.to_string() }
    }

    fn within(mut self, step: fmt::Arguments) -> Self {
        self.path = format!("{step}{}", self.path);
        self
    }

    // Otherwise the module has a copy for every key.
    #[inline(never)]
    fn within_member(self, key: &str) -> Self {
        self.within(format_args!(".{key}"))
    }
}

impl Display for Complaint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.path.strip_prefix('.') {
            Some(path) => write!(formatter, "`{path}` {}", self.problem),
            None => write!(formatter, "the configuration {}", self.problem),
        }
    }
}

impl std::error::Error for Complaint {}

impl de::Error for Complaint {
    fn custom<T: Display>(problem: T) -> Self {
        Self { path: String::new(), problem: problem.to_string() }
    }

    fn invalid_type(_: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("must be {expected}"))
    }

    fn invalid_value(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::invalid_type(found, expected)
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format_args!("must be {}", alternatives(known)))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::about(key, format_args!("is an unknown key; expected {}", alternatives(known)))
    }

    // serde asks for these two at every key, so they are kept from being copied there.
    #[inline(never)]
    fn duplicate_field(key: &'static str) -> Self {
        Self::about(key, "is given twice")
    }

    #[inline(never)]
    fn missing_field(key: &'static str) -> Self {
        Self::about(key, "is required")
    }
}

fn alternatives(names: &[&str]) -> String {
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("`{}` or `{last}`", others.join("`, `")),
        _ => format!("`{}`", names.concat()),
    }
}

struct Strict<'a>(&'a Value);

#[inline(never)]
fn must_be(kind: &str) -> Complaint {
    de::Error::invalid_type(Unexpected::Unit, &kind)
}

impl<'de> de::Deserializer<'de> for Strict<'_> {
    type Error = Complaint;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            // Meshes pass the configuration through protobuf, whose only number is a double.
            Value::Number(number) => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            Value::String(text) => visitor.visit_str(text),
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        visitor.visit_bool(self.0.as_bool().ok_or_else(|| must_be("true or false"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        let items = self.0.as_array().ok_or_else(|| must_be("a list"))?;
        visitor.visit_seq(Items(items.iter().enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Complaint> {
        let members = self.0.as_object().ok_or_else(|| must_be("an object"))?;
        visitor.visit_map(Members { rest: members.iter(), current: ("", &Value::Null) })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Complaint> {
        // No choice is called "", so what is not a string is told the choices too.
        visitor.visit_enum(StrDeserializer::new(self.0.as_str().unwrap_or_default()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct identifier ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Value>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Complaint;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Complaint> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Strict(item)).map(Some).map_err(|it| it.within(format_args!("[{index}]")))
    }
}

struct Members<'a> {
    rest: serde_json::map::Iter<'a>,
    current: (&'a str, &'a Value),
}

impl<'de> de::MapAccess<'de> for Members<'_> {
    type Error = Complaint;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Complaint> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.current = (key, value);
        seed.deserialize(StrDeserializer::new(key)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Complaint> {
        let (key, value) = self.current;
        seed.deserialize(Strict(value)).map_err(|it| it.within_member(key))
    }
}
