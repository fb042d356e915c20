//! A folder on a branch of a Git repository, through the installed `git` and so with the user's own access.
//!
//! A bare copy in the cache holds the history without the files, which are fetched only when they are wanted.

use super::{
    Down, Entry, Fetched, Folder, Listing, Source, Spool,
    http::{Login, split_login},
};
use crate::cli::{
    environment::setting,
    ingest::{url_base::UrlBase, version::fingerprint},
    limits::{SOURCE_SILENCE, SOURCE_TIMEOUT},
};
use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use std::{
    collections::{HashMap, HashSet},
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    process::Stdio,
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

const TIP: &str = "refs/llmgw/tip";
const FETCH: [&str; 6] = [
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--recurse-submodules=no",
    "--filter=blob:none",
];
/// A password in an argument could be read by every user of the machine.
const HELPER: &str =
    r#"!f() { printf 'username=%s\npassword=%s\n' "$LLMGW_GIT_USER" "$LLMGW_GIT_PASSWORD"; }; f"#;
/// A hook that runs us has these set for its own repository.
const OF_ANOTHER_REPOSITORY: [&str; 6] = [
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
];
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

pub struct Git {
    repository: Url,
    login: Option<Login>,
    /// Or a tag, or a commit. Empty for the default branch.
    branch: String,
    folder: Folder,
    copy: Option<LocalCopy>,
}

struct LocalCopy {
    path: PathBuf,
    _lock: File,
    _temporary: Option<TempDir>,
}

impl LocalCopy {
    /// Waits for any other run that is using it. Without a cache, it lasts for this run.
    fn open(name: &str) -> Result<Self> {
        let lock = |path: PathBuf, temporary| {
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            let file = File::create(path.join("llmgw.lock"))?;
            file.lock()?;
            // A run that was killed may have left it.
            std::fs::remove_file(path.join(format!("{TIP}.lock"))).ok();
            std::io::Result::Ok(Self { path, _lock: file, _temporary: temporary })
        };
        let cache = setting("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        if let Some(Ok(copy)) = cache.map(|cache| lock(cache.join("llmgw/git").join(name), None)) {
            return Ok(copy);
        }
        let temporary = TempDir::with_prefix("llmgw-")?;
        Ok(lock(temporary.path().join(name), Some(temporary))?)
    }
}

impl Git {
    pub fn parse(scheme: &str, rest: &str) -> Result<Self> {
        let (mut repository, login) = split_login(scheme, rest)?;
        let wanted =
            percent_decode_str(repository.fragment().unwrap_or_default()).decode_utf8_lossy().into_owned();
        let (branch, folder) = wanted.split_once(':').unwrap_or((&wanted, ""));
        let names = [repository.host_str(), login.as_ref().filter(|_| scheme == "ssh").map(|it| &*it.user)];
        ensure!(
            repository.query().is_none()
                && !branch.contains(['*', '^', '=', '\0'])
                && !names.into_iter().flatten().any(|name| name.starts_with('-')),
            "write git+{scheme}://HOST/REPOSITORY#BRANCH:FOLDER"
        );
        ensure!(
            scheme != "file" || repository.host().is_none(),
            "write git+file:// and then an absolute path"
        );
        repository.set_fragment(None);
        repository.set_path(repository.path().to_owned().trim_end_matches('/'));
        Ok(Self { repository, login, branch: branch.into(), folder: Folder::new(folder)?, copy: None })
    }

    fn revision(&self) -> &str {
        if self.branch.is_empty() { "HEAD" } else { &self.branch }
    }

    /// Where the host shows the files. GitHub's form serves for GitLab too.
    fn pages(&self) -> Option<UrlBase> {
        let (url, host) = (&self.repository, self.repository.host_str()?);
        let origin = if url.scheme() == "ssh" {
            format!("https://{host}")
        } else {
            url.origin().ascii_serialization()
        };
        let view = match host {
            "gitlab.com" => "-/blob",
            "bitbucket.org" | "codeberg.org" => "src",
            _ => "blob",
        };
        let base = UrlBase::parse(&format!("{origin}{}/{view}", url.path().trim_end_matches(".git"))).ok()?;
        UrlBase::parse(&base.address_of(self.revision())).ok()
    }

    fn start(&self, arguments: &[&str]) -> Result<Child> {
        let (mut command, mut url) = (Command::new("git"), self.repository.clone());
        let mut settings = vec![
            "remote.origin.promisor=true".into(),
            "remote.origin.partialclonefilter=blob:none".into(),
            "gc.autoDetach=false".into(),
            "maintenance.autoDetach=false".into(),
            "log.follow=false".into(),
            "http.lowSpeedLimit=1".into(),
            format!("http.lowSpeedTime={}", SOURCE_SILENCE.as_secs()),
        ];
        match (url.scheme(), &self.login) {
            ("file", _) => settings
                .push("remote.origin.uploadpack=git -c uploadpack.allowFilter=true upload-pack".into()),
            ("ssh", Some(login)) => _ = url.set_username(&login.user),
            (_, Some(Login { user, password })) => {
                // The first clears the user's own helpers, which would store the password.
                settings.push("credential.helper=".into());
                settings.push(format!("credential.{}.helper={HELPER}", url.origin().ascii_serialization()));
                command
                    .env("LLMGW_GIT_USER", user)
                    .env("LLMGW_GIT_PASSWORD", password.as_deref().unwrap_or_default());
            }
            _ => {}
        }
        settings.push(format!("remote.origin.url={url}"));
        for name in OF_ANOTHER_REPOSITORY.into_iter().chain(["LLMGW_KB_KEY"]) {
            command.env_remove(name);
        }
        command
            .env("GIT_DIR", &self.copy.as_ref().expect("listing makes it").path)
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_LITERAL_PATHSPECS", "1")])
            .args(settings.iter().flat_map(|it| ["-c", it]))
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command.spawn().context("cannot run git, which must be installed")
    }

    /// The rest of its output, if it succeeds.
    async fn finish(&self, child: Child) -> Result<Vec<u8>> {
        let too_slow = |_| Down(format!("git took more than {} s", SOURCE_TIMEOUT.as_secs()));
        let output = timeout(SOURCE_TIMEOUT, child.wait_with_output()).await.map_err(too_slow)??;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let mut said =
            String::from_utf8_lossy(&output.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
        let secret = self.login.as_ref().filter(|_| self.repository.scheme() != "ssh");
        if let Some(secret) =
            secret.map(|it| it.password.as_ref().unwrap_or(&it.user)).filter(|it| !it.is_empty())
        {
            said = said.replace(secret, "[password]");
        }
        Err(Down(format!("git failed: {said}")).into())
    }

    async fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.finish(self.start(arguments)?).await
    }

    fn paths(&self) -> &str {
        if self.folder.path.is_empty() { "." } else { &self.folder.path }
    }

    /// In one call: git would otherwise connect once for each file.
    async fn fetch_missing(&self, wanted: &[Entry]) -> Result<()> {
        let objects = self
            .run(&["rev-list", "--objects", "--no-walk", "--no-object-names", "--missing=print", TIP])
            .await?;
        let objects = String::from_utf8_lossy(&objects);
        let mut missing: HashSet<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
        let ids: String =
            wanted.iter().filter(|it| missing.remove(&*it.key)).flat_map(|it| [&it.key, "\n"]).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let mut child = self.start(
            &[&["-c", "fetch.negotiationAlgorithm=noop"], &FETCH[..], &["--stdin", "origin"]].concat(),
        )?;
        // If git has ended, its own message says more than the broken pipe.
        child.stdin.take().expect("it is piped").write_all(ids.as_bytes()).await.ok();
        self.finish(child).await.map(drop)
    }

    /// When each last changed on the branch. It reads no more of the history than that takes.
    async fn add_dates(&self, wanted: &mut [Entry]) -> Result<()> {
        let mut undated: HashMap<_, _> =
            wanted.iter_mut().map(|it| (it.name.clone(), &mut it.date)).collect();
        let walk =
            ["log", "--first-parent", "-m", "--root", "--no-renames", "--no-show-signature", "--name-only"];
        let mut child =
            self.start(&[&walk[..], &["-z", "--format=/%cI", TIP, "--", self.paths()]].concat())?;
        let (mut parts, mut date) =
            (BufReader::new(child.stdout.take().expect("it is piped")).split(0), None);
        while !undated.is_empty() {
            let Some(part) = parts.next_segment().await? else { return self.finish(child).await.map(drop) };
            // No path starts with a slash.
            match part.strip_prefix(b"\n").unwrap_or(&part) {
                [b'/', text @ ..] => date = Some(String::from_utf8_lossy(text).into_owned()),
                path => {
                    if let Some(place) = self.folder.name_of(path).and_then(|name| undated.remove(&name)) {
                        place.clone_from(&date);
                    }
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Source for Git {
    fn location(&self) -> String {
        let [branch, folder] = [&self.branch, &self.folder.path].map(|it| it.replace('%', "%25"));
        match (&*branch, &*folder) {
            ("", "") => format!("git+{}", self.repository),
            (_, "") => format!("git+{}#{branch}", self.repository),
            _ => format!("git+{}#{branch}:{folder}", self.repository),
        }
    }

    fn join(&mut self, location: &str) -> Option<String> {
        let (scheme, rest) = location.strip_prefix("git+")?.split_once("://")?;
        let whole = Self::parse(scheme, rest).ok()?;
        let is_same = whole.repository == self.repository && whole.branch == self.branch;
        is_same.then(|| self.folder.join(&whole.folder.path))?
    }

    async fn list(&mut self) -> Result<Listing> {
        let name = format!("{:016x}", fingerprint(&[self.repository.as_str(), &self.branch]));
        self.copy = Some(tokio::task::spawn_blocking(move || LocalCopy::open(&name)).await??);
        self.run(&["init", "--quiet", "--bare", "--template="]).await?;
        self.run(&[&FETCH[..], &["origin", &format!("+{}:{TIP}", self.revision())]].concat()).await?;
        let tree = self.run(&["ls-tree", "-r", "-z", "--full-tree", TIP, "--", self.paths()]).await?;
        ensure!(
            !tree.is_empty() || self.folder.path.is_empty(),
            "{} has no {}",
            self.revision(),
            self.folder.path
        );
        let (mut listing, pages) = (Listing::default(), self.pages());
        for line in tree.split(|byte| *byte == 0).filter(|line| !line.is_empty()) {
            let tab = line.iter().position(|byte| *byte == b'\t').context("git listed nonsense")?;
            let (fields, path) = (String::from_utf8_lossy(&line[..tab]), &line[tab + 1..]);
            let Some(name) = self.folder.name_of(path) else { continue };
            match fields.split(' ').collect::<Vec<_>>()[..] {
                ["120000", ..] => listing.skipped.push((name, "it is a symbolic link".into())),
                [_, "blob", id] => {
                    let url = pages.as_ref().map(|pages| pages.address_of(&String::from_utf8_lossy(path)));
                    listing.add(Entry {
                        name,
                        key: id.into(),
                        version: Some(id.into()),
                        url,
                        ..Entry::default()
                    })?;
                }
                _ => listing.skipped.push((name, "it is a submodule; ingest its own repository".into())),
            }
        }
        Ok(listing)
    }

    async fn prepare(&self, wanted: &mut [Entry]) -> Result<()> {
        if !wanted.is_empty() {
            self.fetch_missing(wanted).await?;
            self.add_dates(wanted).await?;
        }
        Ok(())
    }

    async fn fetch(&self, entry: &Entry, _: Option<&str>, into: &mut Spool) -> Result<Option<Fetched>> {
        let mut child = self.start(&["cat-file", "blob", &entry.key])?;
        let (mut output, mut part) =
            (child.stdout.take().expect("it is piped"), Vec::with_capacity(64 << 10));
        while output.read_buf(&mut part).await? > 0 {
            if into.bytes == 0 && part.starts_with(LFS_POINTER) {
                bail!("it is kept in Git LFS; check the repository out, and ingest that folder");
            }
            into.write(&part)?;
            part.clear();
        }
        self.finish(child).await.map(|_| Some(Fetched::default()))
    }
}

#[cfg(test)]
mod tests {
    use super::Git;

    #[test]
    fn a_file_links_to_its_page_on_the_host() {
        for (scheme, rest, expected) in [
            (
                "https",
                "me:secret@github.com/a/b.git#rel/1:docs",
                Some("https://github.com/a/b/blob/rel/1/x%20y.md"),
            ),
            ("ssh", "git@gitlab.com:22/a/b.git", Some("https://gitlab.com/a/b/-/blob/HEAD/x%20y.md")),
            ("file", "/srv/b", None),
        ] {
            let pages = Git::parse(scheme, rest).unwrap().pages();
            assert_eq!(pages.map(|it| it.address_of("x y.md")).as_deref(), expected);
        }
    }
}
