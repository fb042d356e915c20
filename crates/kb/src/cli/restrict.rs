//! `llmgw-kb restrict` and `llmgw-kb readers`.

use super::{
    client::Client,
    output::{Output, printable},
};
use crate::api::{
    documents::Which,
    restrictions::{Restricted, Within},
};
use anyhow::{Result, ensure};
use llmgw_catalog::{DeclaredRestriction, Holder, Record};
use llmgw_service::{DocumentReaders, RestrictionInfo};
use reqwest::Method;

const COLUMNS: [&str; 3] = ["collection", "prefix", "readers"];

#[derive(clap::Args)]
pub struct Restrict {
    /// Its path, name or id. Without one, list all restrictions
    collection: Option<String>,
    /// The start of the documents' names, such as hr/. Without one, list the collection's restrictions
    prefix: Option<String>,
    /// group:NAME, user:NAME or scope:PATH. They replace the prefix's earlier readers
    #[arg(value_name = "READER")]
    readers: Vec<String>,
    /// Remove the restriction on this prefix
    #[arg(long, requires = "prefix", conflicts_with = "readers")]
    lift: bool,
}

impl Restrict {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let Self { collection, prefix, readers, lift } = self;
        let (Some(collection), Some(prefix)) = (collection.clone(), prefix) else {
            let request = client.request(Method::GET, &["restrictions"]).query(&Within { collection });
            let listed: Vec<RestrictionInfo> = client.send(request).await?;
            listed.iter().for_each(warn_if_unused);
            return out.table(&listed, &COLUMNS);
        };
        let restriction: RestrictionInfo = if lift {
            client.delete(&["restrictions"], &Restricted { collection, prefix }).await?
        } else {
            ensure!(!readers.is_empty(), "name at least one reader, or remove the restriction with --lift");
            let declared = DeclaredRestriction { collection, prefix, readers };
            client.post(&["restrictions"], &declared).await.inspect(warn_if_unused)?
        };
        out.table(&restriction, &COLUMNS)
    }
}

fn warn_if_unused(RestrictionInfo { collection, prefix, covers_nothing, .. }: &RestrictionInfo) {
    if *covers_nothing {
        let warning = format!("no document of {collection} starts with {prefix:?} yet; letter case counts");
        eprintln!("warning: {}", printable(&warning));
    }
}

#[derive(clap::Args)]
pub struct Readers {
    /// The collection's path, name or id
    collection: String,
    /// As in `document list`
    document: String,
}

impl Readers {
    pub async fn run(self, client: &Client, out: Output) -> Result<()> {
        let request = client.request(Method::GET, &["collections", &self.collection, "document", "readers"]);
        let readers: DocumentReaders = client.send(request.query(&Which { name: self.document })).await?;
        out.either(&readers, || account(&readers))
    }
}

fn account(DocumentReaders { conditions, keys, members, bindings }: &DocumentReaders) -> String {
    let named = |prefix: &Option<String>| {
        prefix.as_ref().map_or("its own readers".into(), |prefix| format!("the restriction on {prefix:?}"))
    };
    let mut lines = vec!["The admin key reads it, and so does whoever reads the collection".to_owned()];
    for condition in conditions {
        let readers =
            if condition.readers.is_empty() { "nobody".into() } else { condition.readers.join(" or ") };
        lines.push(format!("  and is {readers} ({})", named(&condition.prefix)));
    }
    lines.push(String::new());
    let mut judge = |who: String, reads: bool, met_by: &[Option<String>], otherwise: &str| {
        let unmet = conditions.iter().zip(met_by).filter(|(_, reader)| reader.is_none());
        let met: Vec<_> = met_by.iter().flatten().map(|reader| format!(", as {reader}")).collect();
        lines.push(match reads {
            true => format!("{who}: yes{}", met.concat()),
            false => {
                let unmet: Vec<_> = unmet.map(|(condition, _)| named(&condition.prefix)).collect();
                format!("{who}: {otherwise} {}", unmet.join(" and "))
            }
        });
    };
    for key in keys {
        let holder = match &key.who.holder {
            Holder::Scope(name) | Holder::User(name) | Holder::Admin(name) => name,
        };
        judge(format!("key {} of {holder}", key.who.id), key.reads, &key.met_by, "no, because of");
    }
    members
        .iter()
        .for_each(|it| judge(format!("member {}", it.who.label()), it.reads, &it.met_by, "no, because of"));
    bindings.iter().for_each(|it| judge(it.who.label(), it.reads, &it.met_by, "only those who also meet"));
    lines.join("\n").trim_end().into()
}
