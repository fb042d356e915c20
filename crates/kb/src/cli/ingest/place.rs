//! What one argument of `ingest` names, and how it stands to the source's earlier runs.

use super::remote::{self, Remote};
use anyhow::{Result, bail, ensure};
use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

pub enum Place {
    /// Names are paths below `base`, which is `path` or a folder above it.
    Local {
        path: PathBuf,
        base: PathBuf,
    },
    Remote(Remote),
}

/// The empty name is above all others.
pub fn is_at_or_below(name: &str, folder: &str) -> bool {
    folder.is_empty()
        || name.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The rest of a path that is inside the folder.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = if folder.is_empty() { path } else { path.strip_prefix(folder)?.strip_prefix('/')? };
    Some(rest).filter(|rest| !rest.is_empty())
}

/// The same however it was spelt. A file that is a link keeps its own name.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let found = match path.is_dir() {
        true => absolute.canonicalize().ok(),
        false => {
            absolute.parent().zip(absolute.file_name()).map(|(folder, name)| resolved(folder).join(name))
        }
    };
    found.unwrap_or(absolute)
}

impl Place {
    pub fn parse(argument: &OsStr) -> Result<Self> {
        let is_scheme = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || it == '+');
        match argument.to_string_lossy().split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            Some((scheme, rest)) => Ok(Self::Remote(remote::parse(&scheme.to_ascii_lowercase(), rest)?)),
            None => Ok(Self::Local { path: argument.into(), base: argument.into() }),
        }
    }

    /// What the service remembers of it. It holds no credential.
    pub fn location(&self) -> String {
        match self {
            Self::Local { path, .. } if path.is_dir() => resolved(path).join("").to_string_lossy().into(),
            Self::Local { path, .. } => resolved(path).to_string_lossy().into(),
            Self::Remote(remote) => remote.location(),
        }
    }

    /// If it is inside that location, takes its names from there, and gives its own path in it.
    fn join(&mut self, location: &str) -> Option<String> {
        match self {
            Self::Local { path, base } => {
                let whole = resolved(path);
                let rest = whole.strip_prefix(location).ok().filter(|rest| !rest.as_os_str().is_empty())?;
                let part = super::walk::spelt(rest.as_os_str().as_encoded_bytes());
                (*path, *base) = (whole, location.into());
                Some(part)
            }
            Self::Remote(remote) => remote.join(location),
        }
    }
}

/// The parts of the source that these places are, or `None` if they are the whole of it from now on.
pub fn parts_of(places: &mut [Place], source: &str, locations: &[String]) -> Result<Option<Vec<String>>> {
    let mut parts = Vec::new();
    for place in places.iter_mut().filter(|place| !locations.contains(&place.location())) {
        if let Some(part) = locations.iter().find_map(|location| place.join(location)) {
            parts.push(part);
        } else if let Place::Local { path, .. } = place
            && path.is_file()
            && locations.iter().any(|it| it.ends_with('/') || it.contains("://"))
        {
            bail!(
                "{} is not in {source}, which is at {}, so its name there is unknown; give its whole folder, or \
                 another --source",
                path.display(),
                locations.join(", ")
            );
        }
    }
    ensure!(
        parts.is_empty() || parts.len() == places.len(),
        "{} is a part of {source}, and another path is not; ingest them one after the other",
        parts[0]
    );
    Ok(Some(parts).filter(|parts| !parts.is_empty()))
}
