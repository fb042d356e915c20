//! Finds who is calling.

use super::headers::{Headers, ascii};
use super::identity;
use crate::config::Config;
use crate::failure::{Cause, Failure};
use crate::header;
use crate::host::Host;
use crate::limits::MAX_KEY_BYTES;
use llmgw_protocol::{Identity, KEY_PREFIX, Selection};
use sha2::{Digest, Sha256};

// No Debug: it holds a key.
#[derive(Clone)]
pub enum Caller {
    /// With the user whom its holder asks for, as a chat UI does.
    Key(String, Option<Identity>),
    Identity(Identity),
}

impl Caller {
    pub fn of(headers: &Headers, config: &Config, host: &dyn Host) -> Option<Self> {
        let bearers = headers.lines("authorization").filter_map(|line| {
            let (scheme, token) = line.split_at_checked("bearer ".len())?;
            scheme.eq_ignore_ascii_case(b"bearer ").then_some(token.trim_ascii())
        });
        let mut tokens = headers.lines(header::request::KEY).chain(bearers).chain(headers.lines("x-api-key"));
        match tokens.find(|token| token.starts_with(KEY_PREFIX.as_bytes())) {
            // The connection's certificate is the key's holder's, and says nothing of the user.
            Some(key) => {
                Some(Self::Key(ascii(key, MAX_KEY_BYTES)?, identity::person(&config.identity, host)))
            }
            None => identity::of(&config.identity, host).map(Self::Identity),
        }
    }

    pub fn missing() -> Failure {
        let message = "No llmgw key was given. Send it in X-Llmgw-Key, Authorization: Bearer or x-api-key.";
        Cause::InvalidKey.because(message)
    }

    pub fn without_user(&self) -> Self {
        match self {
            Self::Key(key, _) => Self::Key(key.clone(), None),
            Self::Identity(_) => self.clone(),
        }
    }

    pub fn selection(&self, collections: Vec<String>, project: Option<String>) -> Selection {
        let (identity, user) = match self {
            Self::Key(_, user) => (None, user.clone()),
            Self::Identity(identity) => (Some(identity.clone()), None),
        };
        Selection { collections, project, identity, user }
    }

    /// From 0 to 99, and the same in every Envoy. A person's does not change with their groups or their UI.
    pub fn percentile(&self) -> u32 {
        let name = match self {
            Self::Key(key, None) => key.clone(),
            Self::Key(_, Some(identity)) | Self::Identity(identity) => {
                let Identity { issuer, subject, groups, peer } = identity;
                let name = subject.clone().or_else(|| peer.clone()).unwrap_or_else(|| groups.join("\n"));
                [issuer.as_deref().unwrap_or_default(), &name].join("\n")
            }
        };
        Sha256::digest(name).first_chunk().map_or(0, |start| u32::from_be_bytes(*start) % 100)
    }
}
