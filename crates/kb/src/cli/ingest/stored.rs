//! The collection as a run sees it. Names here are paths in the source, without the source's own name.

use super::walk::holds_records;
use crate::{
    api::documents::{Deleted, Deletion, Page},
    cli::client::{Client, Refused},
};
use anyhow::Result;
use llmgw_service::{Listed, limits::MAX_PAGE};
use reqwest::{Method, RequestBuilder};

pub struct Stored<'a> {
    pub client: &'a Client,
    /// Its id.
    pub collection: String,
    pub source: Option<String>,
}

impl Stored<'_> {
    /// The name in the collection.
    pub fn full_name(&self, name: &str) -> String {
        self.source.as_ref().map_or_else(|| name.into(), |source| format!("{source}/{name}"))
    }

    /// A run without a source may replace and remove any document.
    pub fn is_ours(&self, listed: &Listed) -> bool {
        self.source.is_none() || listed.mark.source == self.source
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, &["collections", &self.collection, route])
    }

    async fn page(&self, from: String, limit: u32) -> Result<Vec<Listed>> {
        let page = Page { from, limit: Some(limit), hidden: true };
        self.client.send(self.request(Method::GET, "documents").query(&page)).await
    }

    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.page(String::new(), 1).await?.is_empty())
    }

    /// Whoever it belongs to.
    pub async fn get(&self, name: &str) -> Result<Option<Listed>> {
        let name = self.full_name(name);
        Ok(self.page(name.clone(), 1).await?.pop().filter(|listed| listed.document.name == name))
    }

    /// Our documents whose names start so.
    pub async fn each(&self, start: &str, mut visit: impl FnMut(&str, &Listed)) -> Result<()> {
        let (start, source_bytes) = (self.full_name(start), self.full_name("").len());
        let mut from = start.clone();
        loop {
            let page = self.page(from, MAX_PAGE).await?;
            for listed in page.iter().filter(|it| it.document.name.starts_with(&start) && self.is_ours(it)) {
                visit(&listed.document.name[source_bytes..], listed);
            }
            match page.last().filter(|last| last.document.name.starts_with(&start)) {
                Some(last) => from = format!("{}\0", last.document.name),
                None => return Ok(()),
            }
        }
    }

    /// Our documents that were made of this file.
    pub async fn each_of_file(&self, file: &str, mut visit: impl FnMut(&str, &Listed)) -> Result<()> {
        if holds_records(file) {
            return self.each(&format!("{file}/"), visit).await;
        }
        self.get(file).await?.filter(|listed| self.is_ours(listed)).inspect(|listed| visit(file, listed));
        Ok(())
    }

    /// False if another run was first.
    pub async fn remove(&self, name: &str) -> Result<bool> {
        let deletion = Deletion { name: self.full_name(name), hidden: true };
        match self.client.send::<Deleted>(self.request(Method::DELETE, "document").query(&deletion)).await {
            Err(cause) if Refused::status_of(&cause) == Some(404) => Ok(false),
            outcome => outcome.map(|_| true),
        }
    }
}
