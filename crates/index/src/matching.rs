//! A filter applied to one document that no index need hold.

use crate::{
    Metadata, fields,
    filter::{Filter, Test},
    segment::{
        columns::Columns,
        dictionary::{self, Dictionary, FIELDS, Peak},
    },
};
use std::collections::BTreeSet;

impl Filter {
    /// It asks a dictionary of this one document, so it cannot disagree with a search.
    pub fn matches(&self, name: &str, metadata: &Metadata) -> bool {
        let mut keys = BTreeSet::new();
        fields::each_key(name, metadata, &mut |head, tail| _ = keys.insert((head, tail)));
        let columns = Columns::in_memory(|out| {
            dictionary::write(out, FIELDS, |visit| {
                keys.iter().try_for_each(|(head, tail)| visit((*head, tail), &[0], Peak::default()))
            })
        });
        fields::passing(self, &Dictionary::of(&columns, FIELDS), 1).contains(0)
    }

    /// Whether some part of it says nothing, as when a script's variable was not set.
    pub fn has_empty_part(&self) -> bool {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.is_empty() || parts.iter().any(Self::has_empty_part),
            Self::Not(part) => part.has_empty_part(),
            Self::Field(_, Test::Prefix(prefix)) => prefix.is_empty(),
            Self::Field(_, Test::OneOf(values)) => values.is_empty(),
            Self::Field(_, Test::Compare(bound, _)) => bound == "",
            Self::Field(_, Test::Exists) => false,
        }
    }
}
