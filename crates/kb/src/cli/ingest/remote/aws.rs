//! The settings that AWS's own tools read from the environment and from `~/.aws`. No server is asked for any.

use crate::cli::environment::setting;
use anyhow::{Context, Result, bail, ensure};
use rusty_s3::Credentials;
use std::{collections::HashMap, io::ErrorKind, path::PathBuf};

pub struct Settings {
    /// Without them, requests are anonymous.
    pub credentials: Option<Credentials>,
    pub region: String,
    pub endpoint: Option<String>,
}

type Profile = HashMap<String, String>;

/// Settings for `s3` that are nested below its key count as the profile's own, and other nested ones do not.
fn section(ini: &str, name: &str) -> Option<Profile> {
    let is_named = |line: &str| {
        let title = line.trim().strip_prefix('[').and_then(|it| it.split_once(']'));
        title.is_some_and(|(title, _)| title.split_whitespace().eq(name.split_whitespace()))
    };
    let mut lines = ini.lines().skip_while(|line| !is_named(line));
    lines.next()?;
    let (mut profile, mut parent) = (Profile::new(), None);
    for line in lines.take_while(|line| !line.trim_start().starts_with('[')) {
        let Some((key, value)) = line.split_once('=').map(|(key, value)| (key.trim(), value.trim())) else {
            continue;
        };
        if value.is_empty() || !line.starts_with([' ', '\t']) {
            parent = value.is_empty().then_some(key);
        }
        if !value.is_empty() && parent.is_none_or(|it| it == "s3") {
            profile.insert(key.to_lowercase(), value.into());
        }
    }
    Some(profile)
}

fn read(variable: &str, file: &str) -> Result<String> {
    let usual = || Some(std::env::home_dir()?.join(".aws").join(file));
    let Some(path) = setting(variable).map(PathBuf::from).or_else(usual) else { return Ok(String::new()) };
    match std::fs::read_to_string(&path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(String::new())
        }
        outcome => outcome.with_context(|| path.display().to_string()),
    }
}

fn credentials(get: impl Fn(&str) -> Option<String>) -> Result<Option<Credentials>> {
    Ok(match (get("aws_access_key_id"), get("aws_secret_access_key"), get("aws_session_token")) {
        (Some(key), Some(secret), Some(token)) => Some(Credentials::new_with_token(key, secret, token)),
        (Some(key), Some(secret), None) => Some(Credentials::new(key, secret)),
        (None, None, _) => None,
        _ => bail!("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither"),
    })
}

impl Settings {
    pub fn load() -> Result<Self> {
        let name = setting("AWS_PROFILE").unwrap_or("default".into());
        let config = read("AWS_CONFIG_FILE", "config")?;
        let sections = [
            section(&config, &name).filter(|_| name == "default"),
            section(&config, &format!("profile {name}")),
            section(&read("AWS_SHARED_CREDENTIALS_FILE", "credentials")?, &name),
        ];
        ensure!(
            name == "default" || sections.iter().any(Option::is_some),
            "AWS_PROFILE: no profile {name:?}"
        );
        let profile: Profile = sections.into_iter().flatten().flatten().collect();
        let get = |key: &str| profile.get(key).cloned();
        let mut found = credentials(|key| setting(&key.to_uppercase()))?;
        if found.is_none() {
            found = credentials(get)?.filter(|_| get("role_arn").is_none());
        }
        let is_indirect =
            ["role_arn", "sso_session", "sso_start_url", "credential_process"].map(get).into_iter();
        let is_of_a_pod = ["AWS_ROLE_ARN", "AWS_CONTAINER_CREDENTIALS_FULL_URI"].map(setting);
        ensure!(
            found.is_some() || is_indirect.chain(is_of_a_pod).all(|it| it.is_none()),
            "roles, SSO and credential processes are not supported; set keys, as \
             `aws configure export-credentials --format env` prints them"
        );
        let services = get("services").and_then(|name| section(&config, &format!("services {name}")));
        let region = setting("AWS_REGION").or(setting("AWS_DEFAULT_REGION")).or(get("region"));
        let endpoint = setting("AWS_ENDPOINT_URL_S3").or(setting("AWS_ENDPOINT_URL"));
        Ok(Self {
            credentials: found,
            region: region.unwrap_or("us-east-1".into()),
            endpoint: endpoint
                .or(services.and_then(|mut it| it.remove("endpoint_url")))
                .or(get("endpoint_url")),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::section;

    #[test]
    fn a_section_ends_at_the_next_and_takes_nested_settings_of_s3_alone() {
        let ini = "[default]\nregion=a\n[services  x]\r\ns3 =\r\n  endpoint_url = b=\r\nsqs =\n  endpoint_url = c\n[y]\nregion=d";
        assert_eq!(section(ini, "services x").unwrap(), [("endpoint_url".into(), "b=".into())].into());
        assert_eq!((&*section(ini, "default").unwrap()["region"], section(ini, "x")), ("a", None));
    }
}
