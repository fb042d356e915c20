//! Where the admin key and the gateway secret come from.

use super::reread::{follow, regular};
use crate::cli::{environment::setting, text_file::read_text};
use anyhow::{Context, Result, ensure};
use llmgw_service::{Role, Secrets};
use std::{path::Path, sync::Arc};

const SHORT_SECRET: usize = 16;

/// The secrets of one role: a variable, the same with `_PREVIOUS`, and the lines of the file in `_FILE`.
struct Source {
    role: Role,
    variable: &'static str,
    fixed: Vec<String>,
    /// With the lines that it had at the start.
    file: Option<(String, Vec<String>)>,
}

impl Source {
    fn read(role: Role, variable: &'static str) -> Result<Self> {
        let fixed = [setting(variable), setting(&format!("{variable}_PREVIOUS"))];
        let file =
            setting(&format!("{variable}_FILE")).map(|file| lines_of(&file).map(|lines| (file, lines)));
        let file = file.transpose().with_context(|| format!("{variable}_FILE"))?;
        Ok(Self { role, variable, fixed: fixed.into_iter().flatten().collect(), file })
    }

    fn first_lines(&self) -> &[String] {
        self.file.as_ref().map_or(&[], |(_, lines)| lines)
    }

    fn put(&self, secrets: &Secrets, lines: &[String]) -> Result<()> {
        let all = [&self.fixed, lines].concat();
        secrets.set(self.role, &all)?;
        if all.iter().any(|secret| secret.len() < SHORT_SECRET) {
            tracing::warn!(
                variable = self.variable,
                "a secret of fewer than {SHORT_SECRET} characters can be guessed"
            );
        }
        Ok(())
    }
}

/// A comment must not become a secret.
fn lines_of(file: &str) -> Result<Vec<String>> {
    let text = regular(Path::new(file)).and_then(read_text).with_context(|| file.to_owned())?;
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let lines: Vec<_> = lines.map(String::from).collect();
    ensure!(!lines.is_empty(), "{file}: it holds only comments");
    Ok(lines)
}

pub struct Sources {
    pub secrets: Arc<Secrets>,
    /// One that holds until [`Self::follow`] is called.
    pub admin_key: String,
    sources: [Source; 2],
}

impl Sources {
    pub fn read() -> Result<Self> {
        let admin = Source::read(Role::Admin, "LLMGW_KB_ADMIN_KEY")?;
        let admin_key = setting(admin.variable).or_else(|| admin.first_lines().first().cloned()).context(
            "set LLMGW_KB_ADMIN_KEY to a long random secret, or LLMGW_KB_ADMIN_KEY_FILE to a file of one",
        )?;
        let sources = [admin, Source::read(Role::Gateway, "LLMGW_KB_GATEWAY_SECRET")?];
        let secrets = Arc::<Secrets>::default();
        for source in &sources {
            source.put(&secrets, source.first_lines()).context(source.variable)?;
        }
        Ok(Self { secrets, admin_key, sources })
    }

    pub fn follow(self) -> Result<()> {
        for source in self.sources {
            let Some((file, lines)) = source.file.clone() else { continue };
            let (what, secrets) = (format!("{}_FILE", source.variable), self.secrets.clone());
            follow(what, lines, move || lines_of(&file), move |lines| source.put(&secrets, lines))?;
        }
        Ok(())
    }
}
