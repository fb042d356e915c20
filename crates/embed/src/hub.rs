//! Downloads a model from Hugging Face, all its files from one commit.

use crate::{
    Error,
    files::{CONFIG, MODULES, ModelFiles, POOLING, TOKENIZER, TOKENIZER_CONFIG, WEIGHTS},
};
use reqwest::{Client, Method, RequestBuilder, header::LOCATION, redirect::Policy};
use std::{
    env, fs,
    hash::{BuildHasher, RandomState},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

/// In a model's folder: the commit that its files are from. Empty if that is unknown.
const REVISION: &str = "revision";
const MOST_RENAMES: usize = 5;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct Repository<'a> {
    name: &'a str,
}

impl<'a> Repository<'a> {
    pub fn named(name: &'a str) -> Result<Self, Error> {
        is_hub_name(name).then_some(Self { name }).ok_or_else(|| {
            Error::NotFound(format!(
                "{name} is neither a folder on the server nor a Hugging Face name such as Xenova/all-MiniLM-L6-v2"
            ))
        })
    }

    fn folder(&self) -> PathBuf {
        cache_folder().join(self.name)
    }

    /// The files of whichever commit this machine fetched first.
    pub fn cached(&self) -> Option<ModelFiles> {
        ModelFiles::in_folder(&self.folder()).ok()
    }

    pub fn cached_revision(&self) -> Option<String> {
        fs::read_to_string(self.folder().join(REVISION)).ok().filter(|it| is_commit(it))
    }

    /// The first release did not fetch the list of modules. A machine that is offline goes without it.
    pub async fn complete_cached(&self) {
        let folder = self.folder();
        if !folder.join(REVISION).exists() && self.download("main", MODULES, &folder).await.is_ok() {
            fs::write(folder.join(REVISION), "").ok();
        }
    }

    /// The newest commit, unless `commit` names one.
    pub async fn fetch(&self, commit: Option<&str>) -> Result<ModelFiles, Error> {
        let name = self.name;
        let failed = |file: &str, cause: Failure| Error::Download(format!("{file} of {name}: {cause}"));
        let commit = match commit.filter(|it| is_commit(it)) {
            Some(commit) => Some(commit.to_owned()),
            None => self.newest_commit().await.map_err(|cause| failed(TOKENIZER, cause))?,
        };
        let folder = match &commit {
            Some(commit) if self.cached().is_some() => cache_folder().join(format!("{name}@{commit}")),
            _ => self.folder(),
        };
        if let Ok(files) = ModelFiles::in_folder(&folder) {
            return Ok(files);
        }
        tracing::info!("downloading {name} from Hugging Face into {}", folder.display());
        // The weights come last, so that their presence means that the rest is there.
        for file in [TOKENIZER, CONFIG, TOKENIZER_CONFIG, MODULES, POOLING].into_iter().chain(WEIGHTS) {
            let found = self.download(commit.as_deref().unwrap_or("main"), file, &folder).await;
            match found.map_err(|cause| failed(file, cause))? {
                false if file == TOKENIZER => break,
                true if file == TOKENIZER => {
                    fs::write(folder.join(REVISION), commit.as_deref().unwrap_or(""))
                        .map_err(|cause| failed(REVISION, cause.into()))?
                }
                true if WEIGHTS.contains(&file) => return ModelFiles::in_folder(&folder),
                _ => {}
            }
        }
        let at = commit.map(|commit| format!(" at {commit}")).unwrap_or_default();
        Err(Error::NotFound(format!(
            "Hugging Face offers no ONNX model {name}{at}: it needs {TOKENIZER} and {} (and HF_TOKEN, if private)",
            WEIGHTS[0]
        )))
    }

    fn url(&self, revision: &str, file: &str) -> String {
        let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        format!("{}/{}/resolve/{revision}/{file}", endpoint.trim_end_matches('/'), self.name)
    }

    /// The hub names it on its redirect to the file. A mirror may not name it at all.
    async fn newest_commit(&self) -> Result<Option<String>, Failure> {
        let mut url = reqwest::Url::parse(&self.url("main", TOKENIZER))?;
        for _ in 0..MOST_RENAMES {
            let response = request(Method::HEAD, url.as_str(), Policy::none())?.send().await?;
            let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(commit) = header("x-repo-commit").filter(|it| is_commit(it)) {
                return Ok(Some(commit.into()));
            }
            // The token must not leave the hub.
            match header(LOCATION.as_str()).and_then(|to| url.join(to).ok()) {
                Some(renamed) if renamed.origin() == url.origin() => url = renamed,
                _ => break,
            }
        }
        Ok(None)
    }

    /// Returns whether the hub has the file.
    async fn download(&self, revision: &str, file: &str, folder: &Path) -> Result<bool, Failure> {
        let response = request(Method::GET, &self.url(revision, file), Policy::default())?.send().await?;
        // The hub answers 401 for a model that does not exist.
        if matches!(response.status().as_u16(), 401 | 403 | 404) {
            return Ok(false);
        }
        let (mut response, to) = (response.error_for_status()?, folder.join(file));
        fs::create_dir_all(to.parent().unwrap_or(folder))?;
        // Not by process id: containers that share a cache all have the same one.
        let partial = to.with_extension(format!("partial-{:x}", RandomState::new().hash_one(file)));
        let mut output = fs::File::create(&partial)?;
        while let Some(bytes) = response.chunk().await? {
            output.write_all(&bytes)?;
        }
        output.sync_all()?;
        fs::rename(partial, to)?;
        Ok(true)
    }
}

fn request(method: Method, url: &str, redirects: Policy) -> Result<RequestBuilder, Failure> {
    let client = Client::builder()
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(300))
        .redirect(redirects)
        .build()?;
    let request = client.request(method, url);
    Ok(match env::var("HF_TOKEN").ok().filter(|token| !token.is_empty()) {
        Some(token) => request.bearer_auth(token),
        None => request,
    })
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_hub_name(name: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, model)| is_part(owner) && is_part(model))
}

fn cache_folder() -> PathBuf {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || set("XDG_CACHE_HOME").or(env::home_dir().map(|home| home.join(".cache")));
    set("HF_HOME").unwrap_or_else(|| caches().unwrap_or_else(env::temp_dir).join("huggingface")).join("llmgw")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_hub_name_cannot_leave_the_cache_folder() {
        assert!(super::is_hub_name("Xenova/all-MiniLM-L6-v2"));
        for name in ["../x", "a/..", "/a", "a/b/c", "a", "a/b?c"] {
            assert!(!super::is_hub_name(name), "{name}");
        }
    }
}
