//! One run: list, send what has changed, remove what is gone, and say how it went.

use super::{
    Ingest,
    exclude::is_excluded,
    fetching::Fetching,
    place::{Place, is_at_or_below, parts_of},
    queue::{Found, Job, Queue, Work},
    remote::{Listing, Remote},
    removal::Removal,
    report::{Action, Outcome, Report},
    schedule::Stop,
    seen::Seen,
    stored::Stored,
    walk::{self, Item},
};
use crate::{
    api::{
        documents::{TextUpload, Upload},
        sources::SourceName,
    },
    cli::{
        client::{Client, Refused},
        limits::MAX_SERVER_ERRORS,
        output::{Output, printable},
    },
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};
use llmgw_extract::{UNSUPPORTED, Withheld};
use llmgw_service::{
    CollectionInfo, Mark, RunReport,
    code::{EMPTY, OVERLOADED, WRONG_VECTORS},
    reading::{check_document_name, file_digest},
};
use reqwest::{Method, RequestBuilder, header::CONTENT_TYPE};
use std::path::{Path, PathBuf};
use tokio::{sync::mpsc, task::spawn_blocking};

struct Run<'a> {
    options: &'a Ingest,
    stored: Stored<'a>,
    /// Each path, with the folder that its names start from.
    paths: Vec<(PathBuf, PathBuf)>,
    /// What the run covers of its source. The empty name is the whole.
    parts: Vec<String>,
}

#[derive(Default)]
struct Taken {
    /// The files that hold no text.
    emptied: Vec<String>,
    has_server_failed: bool,
}

pub async fn once(
    options: &Ingest,
    mut places: Vec<Place>,
    client: &Client,
    out: Output,
    stop: &Stop,
) -> Result<()> {
    let interrupted = || anyhow!("interrupted; run it again to resume");
    // A source's run is recorded, also when its folder is missing.
    if options.source.is_none() {
        check_paths(&places)?;
    }
    let (stored, parts) = tokio::select! {
        begun = begin(options, &mut places, client) => begun?,
        () = stop.asked() => return Err(interrupted()),
    };
    let recorded = options.source.clone().filter(|_| parts.is_none() && !options.dry_run);
    let paths = places.iter().filter_map(|place| match place {
        Place::Local { path, base } => Some((path.clone(), base.clone())),
        Place::Remote(_) => None,
    });
    let run = Run { options, stored, paths: paths.collect(), parts: parts.unwrap_or(vec![String::new()]) };
    let (mut report, mut locations) = (Report::new(options.dry_run, out)?, Vec::new());
    let all = async {
        let given = places.iter().map(Place::location).collect();
        let listed = run.list(places).await?;
        run.check_first(&listed).await?;
        // Only now, so that a mistyped path does not become the source's.
        locations = given;
        run.all(listed, &mut report).await
    };
    let outcome = tokio::select! {
        outcome = all => outcome,
        () = stop.asked() => Err(interrupted()),
    };
    let summary = report.finish(outcome.as_ref().err())?;
    let (failed, mut noted) = (summary.failed, Ok(()));
    if let Some(name) = recorded {
        let request =
            run.stored.request(Method::POST, "sources").json(&RunReport { name, locations, run: summary });
        noted = client.send::<SourceName>(request).await.map(drop).context("the run could not be recorded");
    }
    outcome.and(noted)?;
    ensure!(failed == 0, "{failed} could not be read; the rest was taken");
    Ok(())
}

fn check_paths(places: &[Place]) -> Result<()> {
    places.iter().try_for_each(|place| match place {
        Place::Local { path, .. } => path.metadata().map(drop).with_context(|| path.display().to_string()),
        Place::Remote(_) => Ok(()),
    })
}

async fn begin<'a>(
    options: &Ingest,
    places: &mut [Place],
    client: &'a Client,
) -> Result<(Stored<'a>, Option<Vec<String>>)> {
    let collection: CollectionInfo = client.get(&["collections", &options.collection]).await?;
    let stored = Stored { client, collection: collection.id, source: options.source.clone() };
    let Some(source) = &options.source else {
        if options.prune && !stored.is_empty().await? {
            eprintln!(
                "warning: without --source, --prune removes every document that is not under these paths, \
                 whoever added it"
            );
        }
        for place in places {
            if let Place::Local { path, .. } = place {
                warn_of_a_copy(&stored, path).await?;
            }
        }
        return Ok((stored, None));
    };
    let known = client.sources(&stored.collection).await?.into_iter().find(|it| it.name == *source);
    let locations = known.map(|it| it.locations).unwrap_or_default();
    let parts = parts_of(places, source, &locations)?;
    if parts.is_some() {
        eprintln!("{}", printable(&format!("note: this is a part of {source}, at {}", locations.join(", "))));
    }
    Ok((stored, parts))
}

/// A file that is given alone is named without its folders, which it may have been stored with.
async fn warn_of_a_copy(stored: &Stored<'_>, path: &Path) -> Result<()> {
    let whole = walk::spelt(std::path::absolute(path)?.as_os_str().as_encoded_bytes());
    let ends = whole.match_indices('/').map(|(at, _)| &whole[at + 1..]);
    for name in ends.filter(|end| end.contains('/') && path.is_file()) {
        if stored.get(name).await?.is_some() {
            let advice = "to replace one file of a folder, ingest both with --source";
            eprintln!("{}", printable(&format!("warning: this adds a document beside {name}; {advice}")));
            break;
        }
    }
    Ok(())
}

impl Run<'_> {
    fn local_items(&self) -> impl Iterator<Item = Item> + Send + use<> {
        let exclusions = self.options.exclude.clone();
        self.paths
            .clone()
            .into_iter()
            .flat_map(move |(path, base)| walk::items(path, base, exclusions.clone()))
    }

    async fn list(&self, places: Vec<Place>) -> Result<Vec<(Remote, Listing)>> {
        check_paths(&places)?;
        let is_wanted = |name: &str| {
            !is_excluded(&self.options.exclude, name, false)
                && self.parts.iter().any(|part| is_at_or_below(name, part))
        };
        let mut listed = Vec::new();
        for place in places {
            let Place::Remote(mut remote) = place else { continue };
            let mut listing = remote.list().await.with_context(|| remote.location())?;
            listing.entries.retain(|entry| is_wanted(&entry.name));
            listing.skipped.retain(|(name, _)| is_wanted(name));
            if listing.entries.is_empty() && listing.skipped.is_empty() && listing.gaps.is_empty() {
                eprintln!("warning: no file was found at {}", printable(&remote.location()));
            }
            listed.push((remote, listing));
        }
        Ok(listed)
    }

    fn guarded_source(&self) -> Option<&str> {
        self.options.source.as_deref().filter(|_| !self.options.force)
    }

    /// Before anything is added: once a wrong folder's files are in, the right ones are no longer most.
    async fn check_first(&self, listed: &[(Remote, Listing)]) -> Result<()> {
        let is_whole = listed.iter().all(|(_, listing)| listing.gaps.is_empty());
        let applies = self.options.prune && !self.options.dry_run && is_whole;
        let Some(source) = self.guarded_source().filter(|_| applies) else { return Ok(()) };
        let (mut seen, items) = (Seen::default(), self.local_items());
        listed.iter().flat_map(|(_, listing)| &listing.entries).for_each(|entry| seen.expect(&entry.name));
        let walking = spawn_blocking(move || {
            items.for_each(|item| drop(seen.note(item)));
            seen
        });
        Removal::find(&self.stored, Some(&walking.await?), &self.parts, &[], 0)
            .await?
            .check_keeps_most(source)
    }

    async fn all(&self, listed: Vec<(Remote, Listing)>, report: &mut Report) -> Result<()> {
        if !report.bar.is_hidden() {
            let (bar, items) = (report.bar.clone(), self.local_items());
            bar.inc_length(listed.iter().map(|(_, listing)| listing.entries.len() as u64).sum());
            std::thread::spawn(move || items.for_each(|_| bar.inc_length(1)));
        }
        let queue = Queue {
            metadata: self.options.meta.iter().cloned().collect(),
            url_base: self.options.url_base.clone(),
            skip_unsupported: self.options.skip_unsupported,
            ignore_vectors: self.options.ignore_vectors,
        };
        let (sender, mut fetched) = mpsc::channel(1);
        let fetching =
            Fetching { stored: &self.stored, settings: queue.settings(), jobs: self.options.jobs.into() };
        let remote = std::iter::from_fn(move || fetched.blocking_recv()).flatten();
        let (jobs, walking) = queue.start(self.local_items().map(Found::from).chain(remote));
        let (gaps, Taken { emptied, has_server_failed }) =
            tokio::try_join!(fetching.all(listed, sender), self.take_all(jobs, report))?;
        let seen = walking.await?;
        if let Some(first) = gaps.first() {
            let more = if gaps.len() > 1 { format!(" (and {} more)", gaps.len() - 1) } else { String::new() };
            bail!("the source answered only in part, so nothing was removed: {first}{more}");
        }
        // What it failed on may be the new name of a document that would be removed.
        ensure!(
            !(has_server_failed && self.options.source.is_some()),
            "the service failed on some documents, so nothing was removed"
        );
        self.remove(self.options.prune.then_some(&seen), &emptied, report).await
    }

    async fn take_all(&self, mut jobs: mpsc::Receiver<Job>, report: &mut Report) -> Result<Taken> {
        let take = async |Job { name, work, origin, room }| {
            let outcome = self.take(&name, work).await;
            drop((origin, room));
            (name, outcome)
        };
        let jobs = stream::poll_fn(|context| jobs.poll_recv(context));
        let mut outcomes = jobs.map(take).buffer_unordered(self.options.jobs.into());
        let (mut server_errors, mut taken) = (0, Taken::default());
        while let Some((path, outcome)) = outcomes.next().await {
            let name = self.stored.full_name(&path);
            let outcome = outcome.or_else(|cause| {
                // The client has retried an overload for as long as is any use.
                let is_overloaded = Refused::code_of(&cause) == Some(OVERLOADED);
                let has_wrong_vectors = Refused::code_of(&cause) == Some(WRONG_VECTORS);
                match Refused::status_of(&cause) {
                    _ if Refused::code_of(&cause) == Some(EMPTY) => {
                        return Ok(Outcome::Empty(cause.to_string()));
                    }
                    // The rest of the file is of the same model.
                    _ if has_wrong_vectors && server_errors >= MAX_SERVER_ERRORS => {
                        return Err(cause.context(format!("stopped at {name} (see --ignore-vectors)")));
                    }
                    _ if has_wrong_vectors => server_errors += 1,
                    // Only the service knows which converters it has.
                    Some(422)
                        if self.options.skip_unsupported && cause.to_string().starts_with(UNSUPPORTED) =>
                    {
                        return Ok(Outcome::Skipped);
                    }
                    Some(400 | 413 | 414 | 422) => {}
                    Some(500..=504) if !is_overloaded && server_errors < MAX_SERVER_ERRORS => {
                        server_errors += 1;
                        taken.has_server_failed = true;
                    }
                    _ => return Err(cause.context(format!("stopped at {name}"))),
                }
                Ok(Outcome::Failed(cause.to_string()))
            })?;
            match outcome {
                Outcome::Changed(..) => server_errors = 0,
                Outcome::Empty(_) | Outcome::Withheld(Withheld::Blank) => taken.emptied.push(path),
                _ => {}
            }
            report.record(name, outcome)?;
        }
        Ok(taken)
    }

    async fn take(&self, path: &str, work: Work) -> Result<Outcome> {
        let (name, source) = (self.stored.full_name(path), self.options.source.clone());
        match work {
            Work::Done(outcome) => Ok(outcome),
            Work::Record { body, digest, version } => {
                let query = TextUpload { name, source, version };
                let request = self.stored.request(Method::PUT, "document").query(&query);
                let request = request.header(CONTENT_TYPE, "application/json").body(body);
                self.send(path, &digest, query.version, request).await
            }
            Work::File { path: file, metadata, format, version } => {
                let bytes = match tokio::fs::read(file).await {
                    Ok(bytes) => bytes,
                    Err(cause) => return Ok(Outcome::Failed(cause.to_string())),
                };
                let (digest, metadata) = (file_digest(&bytes, &metadata), serde_json::to_string(&metadata)?);
                let query = Upload { name, metadata: Some(metadata), readers: None, format, source, version };
                let request = self.stored.request(Method::PUT, "file").query(&query).body(bytes);
                self.send(path, &digest, query.version, request).await
            }
        }
    }

    async fn send(
        &self,
        path: &str,
        digest: &str,
        version: Option<String>,
        upload: RequestBuilder,
    ) -> Result<Outcome> {
        if let Err(cause) = check_document_name(&self.stored.full_name(path)) {
            return Ok(Outcome::Failed(cause.message));
        }
        let action = match self.stored.get(path).await? {
            None => Action::Add,
            Some(listed) if !self.stored.is_ours(&listed) => {
                let Mark { source, .. } = listed.mark;
                let owner = source.map_or("outside any source".into(), |it| format!("by the source {it}"));
                return Ok(Outcome::Failed(format!(
                    "a document of this name was added {owner}, and stays; remove it to let this one in"
                )));
            }
            Some(it) if it.document.digest == digest && (version.is_none() || version == it.mark.version) => {
                return Ok(Outcome::Unchanged);
            }
            Some(_) => Action::Update,
        };
        if self.options.dry_run {
            return Ok(Outcome::Changed(action, None));
        }
        Ok(Outcome::Changed(action, Some(self.stored.client.send(upload).await?)))
    }

    async fn remove(&self, seen: Option<&Seen>, emptied: &[String], report: &mut Report) -> Result<()> {
        let is_dry = self.options.dry_run;
        let added = if is_dry { 0 } else { report.added() };
        let removal = Removal::find(&self.stored, seen, &self.parts, emptied, added).await?;
        let verdict = self.guarded_source().map_or(Ok(()), |source| removal.check_keeps_most(source));
        // A dry run shows what --force would remove.
        for name in removal.names.iter().filter(|_| is_dry || verdict.is_ok()) {
            if is_dry || self.stored.remove(name).await? {
                report.record(self.stored.full_name(name), Outcome::Changed(Action::Remove, None))?;
            }
        }
        verdict
    }
}
