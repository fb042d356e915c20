//! A JSON reader that gives spans instead of values, and accepts what Python's parser (so vLLM) does:
//! a BOM, `NaN`, `Infinity` and lone surrogates.
//!
//! Within strings only escapes are checked. The rest is skipped by SIMD and left to the model server.

mod strings;

use crate::simd::{Block, skip_pairs_to};
use memchr::memchr;
use std::borrow::Cow;
pub use strings::{
    escape_at, outside_escapes, push_escaped, push_quoted, quote, trailing_backslashes, unescape,
};

/// The offset at which the text stops being JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Malformed(pub usize);

pub type Result<T> = std::result::Result<T, Malformed>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    String,
    Array,
    Object,
    /// A number or a boolean.
    Scalar,
}

/// A well-formed value and its place.
#[derive(Debug, Clone, Copy)]
pub struct Value<'a> {
    pub kind: Kind,
    /// Known to have no escapes.
    is_plain: bool,
    pub start: usize,
    pub raw: &'a [u8],
}

impl<'a> Value<'a> {
    pub fn end(&self) -> usize {
        self.start + self.raw.len()
    }

    /// What stands between its quotes or brackets.
    #[inline(always)]
    pub fn inside(&self) -> &'a [u8] {
        self.raw.get(1..self.raw.len().saturating_sub(1)).unwrap_or_default()
    }

    /// For a list or an object.
    pub fn is_empty(&self) -> bool {
        self.inside().trim_ascii().is_empty()
    }

    pub fn text(&self) -> Option<Cow<'a, str>> {
        (self.kind == Kind::String).then(|| unescape(self.inside()))
    }

    /// An object's member. Of repeated keys the last counts.
    pub fn get(&self, name: &str) -> Option<Self> {
        let mut found = None;
        let member = |reader: &mut Reader<'a>, key: Self| {
            let value = reader.value()?;
            if *key.name() == *name.as_bytes() {
                found = Some(self.child(value));
            }
            Ok(())
        };
        Reader::new(self.raw).object(member).ok().and(found)
    }

    /// Whether an object has a member with this text.
    pub fn has(&self, name: &str, text: &str) -> bool {
        self.get(name).is_some_and(|value| *value.name() == *text.as_bytes())
    }

    /// The items of an object's member. None if that is no list.
    pub fn items_of(&self, name: &str) -> Vec<Self> {
        let mut items = Vec::new();
        if let Some(list) = self.get(name) {
            let item = |reader: &mut Reader<'a>| reader.value().map(|item| items.push(list.child(item)));
            let _ = Reader::new(list.raw).array(item);
        }
        items
    }

    /// A value that was read from this one's bytes, with its place in the whole.
    fn child(&self, value: Self) -> Self {
        Self { start: self.start + value.start, ..value }
    }

    /// As a count. vLLM also takes 100.0 and "100".
    pub fn count(&self) -> Option<usize> {
        let digits = if self.kind == Kind::String { self.inside() } else { self.raw };
        serde_json::from_slice::<f64>(digits).ok().map(|number| number as usize)
    }

    /// Its text, to compare with a key, a role or a model. One too long for those is not decoded.
    #[inline(always)]
    pub fn name(&self) -> Cow<'a, [u8]> {
        match self.kind {
            Kind::String if self.is_plain || memchr(b'\\', self.raw).is_none() => self.inside().into(),
            Kind::String if self.raw.len() <= 2048 => {
                unescape(self.inside()).into_owned().into_bytes().into()
            }
            _ => Cow::Borrowed(&[]),
        }
    }
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: if bytes.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 } }
    }

    pub fn starting_at(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    /// The next byte that is not white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                control => return Some(control),
            }
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(Malformed(self.at)))
    }

    /// Reads an object. `member` is given each key, and must read the value.
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, Value<'a>) -> Result<()>,
    ) -> Result<Value<'a>> {
        self.sequence(Kind::Object, b'{', b'}', |reader| {
            let key = reader.key()?;
            member(reader, key)
        })
    }

    /// Reads what follows a member of an object, like [`Self::object`].
    #[inline(always)]
    pub fn rest_of_object(
        &mut self,
        mut member: impl FnMut(&mut Self, Value<'a>) -> Result<()>,
    ) -> Result<()> {
        while self.eat(b',') {
            let key = self.key()?;
            member(self, key)?;
        }
        self.require(b'}')
    }

    /// Moves past exactly these bytes, if they come next.
    #[inline(always)]
    pub fn skip<const LEN: usize>(&mut self, bytes: &[u8; LEN]) -> bool {
        let found = self.rest().first_chunk() == Some(bytes);
        self.at += if found { LEN } else { 0 };
        found
    }

    /// Reads an array. `item` must read one value.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<Value<'a>> {
        self.sequence(Kind::Array, b'[', b']', item)
    }

    /// Reads any value, without recursion: a client chooses how deep it goes.
    #[inline(always)]
    pub fn value(&mut self) -> Result<Value<'a>> {
        if self.peek() == Some(b'"') { self.string() } else { self.other_value() }
    }

    fn other_value(&mut self) -> Result<Value<'a>> {
        let kind = match self.peek() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'n') => Kind::Null,
            _ => Kind::Scalar,
        };
        let start = self.at;
        let mut closers = Vec::new();
        loop {
            match self.peek() {
                Some(opener @ (b'{' | b'[')) => {
                    self.at += 1;
                    let closer = if opener == b'{' { b'}' } else { b']' };
                    if !self.eat(closer) {
                        closers.push(closer);
                        self.before_item(closer)?;
                        continue;
                    }
                }
                Some(b'"') => drop(self.string()?),
                _ => self.scalar()?,
            }
            loop {
                let Some(&closer) = closers.last() else { return Ok(self.since(start, kind)) };
                if self.eat(b',') {
                    self.before_item(closer)?;
                    break;
                }
                self.require(closer)?;
                closers.pop();
            }
        }
    }

    fn sequence(
        &mut self,
        kind: Kind,
        opener: u8,
        closer: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Value<'a>> {
        self.require(opener)?;
        let start = self.at - 1;
        let mut has_more = !self.eat(closer);
        while has_more {
            item(self)?;
            has_more = self.eat(b',');
            if !has_more {
                self.require(closer)?;
            }
        }
        Ok(self.since(start, kind))
    }

    fn before_item(&mut self, closer: u8) -> Result<()> {
        if closer == b'}' { self.key().map(drop) } else { Ok(()) }
    }

    #[inline(always)]
    fn key(&mut self) -> Result<Value<'a>> {
        let key = self.string()?;
        self.require(b':')?;
        Ok(key)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Value<'a>> {
        self.require(b'"')?;
        let start = self.at - 1;
        // Keys and roles end within one block.
        let block = Block::at(self.rest());
        let len = block.is(b'"').bits().trailing_zeros();
        let is_short = len < block.is(b'\\').bits().trailing_zeros();
        self.at += if is_short { len as usize + 1 } else { self.rest_of_string()? };
        Ok(Value { is_plain: is_short, ..self.since(start, Kind::String) })
    }

    /// The number of bytes up to and with the closing quote.
    fn rest_of_string(&self) -> Result<usize> {
        let mut rest = self.rest();
        loop {
            rest = match rest {
                [b'"', after @ ..] => return Ok(self.bytes.len() - after.len() - self.at),
                [b'\\', b'u', a, b, c, d, after @ ..]
                    if a.is_ascii_hexdigit()
                        & b.is_ascii_hexdigit()
                        & c.is_ascii_hexdigit()
                        & d.is_ascii_hexdigit() =>
                {
                    after
                }
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', after @ ..] => after,
                [b'\\', ..] | [] => return Err(Malformed(self.bytes.len() - rest.len())),
                _ => skip_prose(rest),
            };
        }
    }

    fn scalar(&mut self) -> Result<()> {
        const WORDS: [&[u8]; 6] = [b"null", b"true", b"false", b"NaN", b"Infinity", b"-Infinity"];
        if let Some(word) = WORDS.iter().find(|word| self.rest().starts_with(word)) {
            self.at += word.len();
            return Ok(());
        }
        self.eat_any(b"-");
        if !self.eat_any(b"0") {
            self.digits()?;
        }
        if self.eat_any(b".") {
            self.digits()?;
        }
        if self.eat_any(b"eE") {
            self.eat_any(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { Err(Malformed(self.at)) }
    }

    fn eat_any(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| bytes.contains(byte));
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn require(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(Malformed(self.at)) }
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    #[inline(always)]
    fn since(&self, start: usize, kind: Kind) -> Value<'a> {
        Value { kind, is_plain: false, start, raw: self.bytes.get(start..self.at).unwrap_or_default() }
    }
}

/// Skips the first byte, which is an ordinary one, and then as much of a string as needs no closer look.
///
/// That takes in `\n` and `\"`: prose has one in every few blocks, and to stop there is a mispredicted branch.
#[inline(always)]
fn skip_prose(bytes: &[u8]) -> &[u8] {
    let is_stop = |before: Block, it: Block| before.is(b'\\').without(it.is(b'n')) ^ it.is(b'"');
    match skip_pairs_to(bytes, is_stop) {
        escape @ [b'\\', ..] => escape,
        [_, rest @ ..] | rest @ [] => rest,
    }
}

#[cfg(test)]
mod tests {
    use super::Reader;

    #[test]
    fn a_string_ends_or_fails_where_serde_says_wherever_its_escapes_fall() {
        let pieces = ["\\n", "\\\"", "\\\\", "\\t", "\\u00e9", "n", "\\", "\"", "é"];
        for seed in 0..20_000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut json = String::from('"');
            for _ in 0..rng.usize(..12) {
                json += &"a".repeat(rng.usize(..2) * rng.usize(..70));
                json += rng.choice(pieces).unwrap();
            }
            json = json + "\"" + &" ".repeat(rng.usize(..100));
            let mut values = serde_json::Deserializer::from_str(&json).into_iter::<String>();
            let expected = values.next().unwrap().ok().map(|_| values.byte_offset());
            assert_eq!(Reader::new(json.as_bytes()).value().ok().map(|it| it.end()), expected, "{json}");
        }
    }
}
