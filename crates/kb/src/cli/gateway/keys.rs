//! The admin key must never go through a gateway, so keys are made for a run, and revoked however it ends.

use crate::{
    api::keys::NewKey,
    cli::{client::Client, environment::setting},
};
use anyhow::{Error, Result, anyhow};
use llmgw_service::KeyInfo;
use std::collections::BTreeMap;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Keys<'a> {
    client: &'a Client,
    is_admin: bool,
    label: &'static str,
    /// By their scope.
    made: BTreeMap<String, KeyInfo>,
    stops: [Signal; 2],
}

impl<'a> Keys<'a> {
    pub fn new(client: &'a Client, is_admin: bool, label: &'static str) -> Result<Self> {
        let stops = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        Ok(Self { client, is_admin, label, made: BTreeMap::new(), stops })
    }

    /// A key that reads the collection at this path: the command's own, unless that is the admin key.
    pub async fn reading(&mut self, collection: &str) -> Result<Option<String>> {
        let scope = collection.rsplit_once('/').map_or("", |(owner, _)| owner);
        if self.is_admin && !self.made.contains_key(scope) {
            let new =
                NewKey { scope: Some(scope.into()), label: Some(self.label.into()), ..NewKey::default() };
            self.made.insert(scope.into(), self.client.post(&["keys"], &new).await?);
        }
        Ok(self.made.get(scope).map_or_else(|| setting("LLMGW_KB_KEY"), |made| made.key.clone()))
    }

    /// A signal ends the work and not the process, which has keys to revoke.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let [interrupt, terminate] = &mut self.stops;
        tokio::select! {
            outcome = work => outcome,
            _ = interrupt.recv() => Err(anyhow!("interrupted")),
            _ = terminate.recv() => Err(anyhow!("interrupted")),
        }
    }

    /// Gives the id of each key that is left, and why it is.
    pub async fn revoke(self) -> Vec<(String, Error)> {
        let mut left = Vec::new();
        for KeyInfo { id, .. } in self.made.into_values() {
            if let Err(cause) = self.client.delete::<KeyInfo>(&["keys", &id], &()).await {
                left.push((id, cause));
            }
        }
        left
    }
}
