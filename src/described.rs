//! Declarations that list their own members with their doc comments, from which `examples/reference.rs` makes
//! the manual's tables. The module never reads the comments, so they add nothing to its size.

/// An enum with `ALL` its variants, and the `meaning` of each. A variant may hold an integer.
macro_rules! described_enum {
    (
        $(#[$attribute:meta])*
        pub enum $name:ident { $($(#[doc = $doc:literal])+ $variant:ident $(($integer:ty))?,)+ }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($(#[doc = $doc])+ $variant $(($integer))?,)+ }

        impl $name {
            pub const ALL: [Self; [$(stringify!($variant)),+].len()] =
                [$(Self::$variant $((<$integer>::MIN))?),+];

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant { .. } => concat!($($doc),+),)+ }
            }
        }
    };
}

/// Constants that hold names, and `ALL` of them, each with its meaning.
macro_rules! described_names {
    ($($(#[doc = $doc:literal])+ $constant:ident = $name:literal;)+) => {
        $($(#[doc = $doc])+ pub const $constant: &str = $name;)+
        pub const ALL: &[(&str, &str)] = &[$(($constant, concat!($($doc),+))),+];
    };
}

pub(crate) use {described_enum, described_names};
