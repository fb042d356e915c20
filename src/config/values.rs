//! The kinds of value that settings have. Each states its rule for the filter and for the schema side by side.

use crate::body::wrappers::{Holds, Pattern, Tag};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Error, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::fmt;

/// A string that passes a test, with the pattern that says the same in the schema.
macro_rules! checked_text {
    ($name:ident, $expected:literal, $pattern:literal, $is_fit:expr) => {
        #[derive(Serialize)]
        #[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema), schemars(extend("pattern" = $pattern)))]
        pub struct $name(pub String);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(CheckedText { expected: $expected, is_fit: $is_fit }).map(Self)
            }
        }
    };
}

checked_text!(Text, "a string that is not empty", r"[\s\S]", |text| !text.is_empty());
checked_text!(Word, "a string of printable ASCII without spaces", "^[!-~]+$", is_word);
checked_text!(CallPath, "a path of printable ASCII that starts with /", "^/[!-~]*$", |text| {
    text.starts_with('/') && is_word(text)
});
checked_text!(PathEnding, "a path that starts with /", "^/", |text| text.starts_with('/'));
checked_text!(TagName, "a tag's name, without brackets", "^[A-Za-z0-9_:.-]+( |$)", |text| {
    Tag::new(text, Holds::Ignored).is_some()
});
checked_text!(PatternText, "a pattern that holds more than `*`", r"[^*\s]", |text| Pattern::new(text)
    .is_some());

/// Whether it can be a header's name or value.
fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

struct CheckedText {
    expected: &'static str,
    is_fit: fn(&str) -> bool,
}

impl Visitor<'_> for CheckedText {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.expected)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<String, E> {
        if (self.is_fit)(text) {
            Ok(text.to_owned())
        } else {
            Err(E::invalid_value(Unexpected::Str(text), &self))
        }
    }
}

#[derive(Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[cfg_attr(not(target_arch = "wasm32"), schemars(extend("minimum" = MIN, "maximum" = MAX)))]
pub struct Whole<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> Default for Whole<MIN, MAX> {
    fn default() -> Self {
        Self(MIN)
    }
}

impl<'de, const MIN: u32, const MAX: u32> Deserialize<'de> for Whole<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_f64(Bounds(MIN, MAX)).map(Self)
    }
}

struct Bounds(u32, u32);

impl Visitor<'_> for Bounds {
    type Value = u32;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "a whole number from {} to {}", self.0, self.1)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<u32, E> {
        let is_fit = number.fract() == 0.0 && (f64::from(self.0)..=f64::from(self.1)).contains(&number);
        if is_fit { Ok(number as u32) } else { Err(E::invalid_value(Unexpected::Float(number), &self)) }
    }
}

// Read by hand, since serde's `untagged` would not say what is wrong with a value.
#[derive(Serialize)]
#[cfg_attr(not(target_arch = "wasm32"), derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Claim {
    Name(Text),
    Nested(#[cfg_attr(not(target_arch = "wasm32"), schemars(length(min = 1)))] Vec<Text>),
}

impl Claim {
    /// The names that lead to it, outermost first.
    pub fn names(self) -> Vec<String> {
        match self {
            Self::Name(name) => vec![name.0],
            Self::Nested(names) => names.into_iter().map(|name| name.0).collect(),
        }
    }
}

impl<'de> Deserialize<'de> for Claim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrNames)
    }
}

struct NameOrNames;

impl<'de> Visitor<'de> for NameOrNames {
    type Value = Claim;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a name or a list of names")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Claim, E> {
        match name {
            "" => Err(E::invalid_value(Unexpected::Str(name), &self)),
            _ => Ok(Claim::Name(Text(name.to_owned()))),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Claim, A::Error> {
        let names = Vec::deserialize(SeqAccessDeserializer::new(items))?;
        if names.is_empty() {
            Err(Error::invalid_value(Unexpected::Seq, &self))
        } else {
            Ok(Claim::Nested(names))
        }
    }
}
