//! Backups: JSON Lines that any store can take in, with nothing embedded again and no id or key changed.

use super::upload::Upload;
use crate::{
    audit::Event,
    capacity::Claim,
    embedding::check_dimensions,
    error::{Error, Kind, Result},
    json,
    limits::MAX_BACKUP_LINE_BYTES,
    passages::hashed,
    reading::{check_document_name, check_metadata},
    service::Service,
    session::{Admin, Session},
};
use llmgw_catalog::{Action, Catalog, Collection};
use llmgw_store::{Document, EmbeddedPassage, Written};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;
use tokio::sync::mpsc::{Receiver, Sender, channel};

/// Raised when an older release could not read the file whole. One that reads only format 1 would pass over
/// the fields that limit access, such as a key's expiry.
const FORMAT: u32 = 2;
/// What backups count against, so that they never hold up administration.
const BACKUP: &str = ":backup";
/// A line is parsed, and then the store copies what it writes.
const LINE_GROWTH: usize = 3;

/// One line. A backup is a catalog, its documents, and an end.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Catalog {
        format: u32,
        records: Vec<(String, Value)>,
    },
    Document {
        collection: String,
        #[serde(rename = "shelf")]
        generation: String,
        document: Document,
        passages: Vec<EmbeddedPassage>,
    },
    End {
        documents: u64,
    },
    /// In place of the end, when the export broke off.
    Failed {
        cause: String,
    },
}

impl Service {
    /// The lines of a backup. Each document is whole, as it was at some moment of the export.
    pub fn export(self: &Arc<Self>, Admin(session): &Admin) -> Receiver<String> {
        let ((lines, receiver), service, session) = (channel(1), self.clone(), session.clone());
        self.audit(&session, Event::ExportBegan);
        tokio::spawn(async move {
            let exported = service.export_all(&session, &lines).await;
            service.audit(&session, Event::ExportEnded { documents: exported.as_ref().ok().copied() });
            let last = match exported {
                Ok(documents) => Entry::End { documents },
                Err(cause) => Entry::Failed { cause: cause.to_string() },
            };
            service.send(&lines, last).await.ok();
        });
        receiver
    }

    async fn send(&self, lines: &Sender<String>, entry: Entry) -> Result<()> {
        let line = self
            .capacity
            .in_bulk(BACKUP, move |_| serde_json::to_string(&entry).map_err(Error::internal))
            .await?;
        lines.send(line + "\n").await.map_err(|_| Kind::Unavailable.because("the client left"))
    }

    async fn export_all(&self, session: &Session, lines: &Sender<String>) -> Result<u64> {
        let catalog = &*session.catalog;
        let records = Catalog::default().changes_to(catalog).into_iter();
        let records = records
            .map(|it| (it.kind.into(), serde_json::from_str(&it.json).expect("we wrote it")))
            .collect();
        self.send(lines, Entry::Catalog { format: FORMAT, records }).await?;
        let mut documents = 0;
        for Collection { id, generation, .. } in catalog.collections.iter() {
            let mut after = String::new();
            while let Some((document, passages)) = self.store.next_document(generation, &after).await? {
                // The client sets the pace, and must not outlast its key.
                self.reauthenticate(session).await?;
                after.clone_from(&document.name);
                documents += 1;
                let (collection, generation) = (id.clone(), generation.id.clone());
                self.send(lines, Entry::Document { collection, generation, document, passages }).await?;
            }
            if self
                .store
                .catalog()
                .await?
                .collection_by_id(id)
                .is_some_and(|now| now.generation != *generation)
            {
                return Err(Kind::Conflict.because("a collection changed its model meanwhile; export again"));
            }
        }
        Ok(documents)
    }

    pub fn begin_import(&self, _: &Admin, declared_bytes: usize) -> Result<Upload> {
        let limit = MAX_BACKUP_LINE_BYTES.min(self.capacity.document_bytes());
        Upload::new(self.capacity.uploads.empty(BACKUP), limit, declared_bytes).map_err(|cause| {
            match cause.kind {
                Kind::TooLarge => cause.within("this line of the backup needs a larger `serve --memory`"),
                _ => cause,
            }
        })
    }

    /// Takes in one line.
    pub async fn import(&self, Admin(session): &Admin, line: Upload) -> Result<()> {
        let ((line, _room), claim) = (line.finish(), self.capacity.claim(BACKUP));
        let attempt = || async {
            claim.expect(LINE_GROWTH * line.len())?;
            let line = line.clone();
            match self.capacity.in_bulk(BACKUP, move |_| json::parse(&line)).await? {
                Entry::Catalog { format: 1..=FORMAT, records } => {
                    self.import_catalog(session, &records).await
                }
                Entry::Catalog { format, .. } => Err(Kind::Invalid.because(format!(
                    "the backup has format {format}, and this llmgw-kb reads up to {FORMAT}"
                ))),
                Entry::Document { collection, generation, document, passages } => {
                    self.import_document(session, &collection, &generation, document.into(), passages, &claim)
                        .await
                }
                Entry::End { .. } | Entry::Failed { .. } => Ok(()),
            }
        };
        claim.retrying(attempt).await
    }

    async fn import_catalog(&self, session: &Session, records: &[(String, Value)]) -> Result<()> {
        let mut imported = Catalog::default();
        for (kind, record) in records {
            imported.restore(kind, &record.to_string()).map_err(|cause| Kind::Invalid.because(cause))?;
        }
        let ids = |catalog: &Catalog| catalog.collections.iter().map(|it| it.id.clone()).collect::<Vec<_>>();
        let _turn = self.capacity.editing.turn(BACKUP).await;
        loop {
            let before = self.store.catalog().await?;
            session.credentials_in(&before)?;
            // A store that has only admin keys counts as empty, and keeps them: one of them may be importing.
            let (mut imported, mut bare) = (imported.clone(), Catalog::default());
            for key in before.keys.iter().filter(|key| key.is_admin()) {
                imported.keys.put(key.clone());
                bare.keys.put(key.clone());
            }
            // A start with `--config` leaves this record even if it changes nothing else.
            bare.declared = before.declared.clone();
            if imported.declared.iter().next().is_none() {
                imported.declared = before.declared.clone();
            }
            if !bare.changes_to(&before).is_empty() {
                let is_resumed = ids(&before) == ids(&imported)
                    && before.changes_to(&imported).iter().all(|change| change.action == Action::Change);
                let in_use = || Kind::Conflict.because("the store is not empty: import into a new one");
                return is_resumed.then_some(()).ok_or_else(in_use);
            }
            let changes = before.changes_to(&imported);
            if self.store.replace_catalog(before, imported, false).await? == Written::Done {
                self.audit_changes(Some(session), &changes);
                return Ok(());
            }
        }
    }

    async fn import_document(
        &self,
        session: &Session,
        collection: &str,
        generation: &str,
        document: Arc<Document>,
        passages: Vec<EmbeddedPassage>,
        claim: &Claim,
    ) -> Result<()> {
        check_document_name(&document.name)?;
        check_metadata(&document.content.metadata)?;
        if passages.is_empty() {
            return Err(Kind::Invalid.because(format!("{} has no passages", document.name)));
        }
        self.note_own_readers(session, collection, &document.content.metadata).await?;
        let catalog = self.catalog_for(session).await?;
        if let Some(serving) =
            catalog.collection_by_id(collection).filter(|it| it.generation.id == generation)
        {
            let model = &serving.generation.model;
            let dimensions = self.calibration(&catalog, model).await?.dimensions;
            passages.iter().try_for_each(|passage| check_dimensions(model, &passage.vector, dimensions))?;
            let hashing = move |_: &_| Ok(passages.into_iter().map(hashed).collect());
            let passages = self.capacity.in_bulk(BACKUP, hashing).await?;
            if self.commit(session, serving, document.clone(), passages, None).await? == Written::Done {
                return Ok(());
            }
        }
        // The backup was made during a move, which has ended here: the old vectors are of no use.
        self.ingest(session, collection, document, None, claim).await.map(drop)
    }
}
