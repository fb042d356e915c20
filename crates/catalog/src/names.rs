//! Names, paths, ids and secrets.

use crate::{
    error::{Kind, Result},
    limits::{MAX_NAME_CHARS, MAX_TEXT_BYTES},
};
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

/// The form in which names are compared: any letter case, Turkish dotted and dotless i included.
pub fn fold(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let folded = caseless::default_case_fold_str(&name.nfd().collect::<String>());
    folded.replace("i\u{307}", "i").replace('ı', "i").nfc().collect()
}

/// One part of a path. The banned characters separate paths, header items and default targets.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    check_text(what, name)?;
    let fault = if name.chars().count() > MAX_NAME_CHARS {
        format!("is longer than {MAX_NAME_CHARS} characters")
    } else if let Some(banned) = name.chars().find(|c| "/,:".contains(*c)) {
        format!("holds {banned:?}")
    } else if name == "." || name == ".." {
        "cannot be part of a URL".into()
    } else {
        return Ok(());
    };
    Err(Kind::Invalid.because(format!("the {what} {name:?} {fault}")))
}

/// A name from elsewhere: a user, a group, a model.
pub fn check_text(what: &str, text: &str) -> Result<()> {
    let fault = if text.is_empty() {
        "is empty".into()
    } else if text.len() > MAX_TEXT_BYTES {
        format!("is longer than {MAX_TEXT_BYTES} bytes")
    } else if text.chars().any(char::is_control) {
        format!("{text:?} holds a control character")
    } else if text.trim() != text {
        format!("{text:?} starts or ends with a space")
    } else {
        return Ok(());
    };
    Err(Kind::Invalid.because(format!("the {what} {fault}")))
}

/// `path` and the paths above it, nearest first.
pub fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

pub fn depth(path: &str) -> usize {
    lineage(path).count()
}

pub fn random(prefix: &str, bytes: usize) -> String {
    let mut noise = vec![0; bytes];
    getrandom::fill(&mut noise).expect("the system has no source of randomness");
    format!("{prefix}{}", hex::encode(noise))
}

pub fn hash_secret(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}
