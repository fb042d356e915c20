//! The tools `search` and `fetch`. ChatGPT takes only these names, inputs and members.

use crate::api::{app::App, limits::MAX_NAMED_COLLECTIONS};
use llmgw_protocol::Passage;
use llmgw_service::{Error, Part, Place, Question, Result, Session, json, limits::MAX_PART_BYTES};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
        ToolAnnotations,
    },
    service::RequestContext,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

const PART: &str = "part-";

/// One request's tools.
pub struct Tools {
    pub app: App,
    pub session: Session,
    /// The collections that the request names.
    pub named: Vec<String>,
    pub filter: Option<String>,
    pub trace: llmgw_service::trace::Parent,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A question, or the words to look for.
    query: String,
}

#[derive(Serialize, JsonSchema)]
struct Results {
    /// Best first.
    results: Vec<Source>,
}

#[derive(Serialize, JsonSchema)]
struct Source {
    /// What `fetch` takes.
    id: String,
    title: String,
    url: String,
    text: String,
    /// The page or slide on which the text starts, from 1.
    page: Option<u32>,
    /// The page on which it ends, if that is a later one.
    last_page: Option<u32>,
    /// The day of the document's last change.
    date: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Fetch {
    /// The id of a search result, or of a part of a document.
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Fetched {
    id: String,
    title: String,
    text: String,
    url: String,
    metadata: About,
}

#[derive(Serialize, JsonSchema)]
struct About {
    collection: Option<String>,
    document: String,
    /// The day of the document's last change.
    date: Option<String>,
    /// From 1.
    part: usize,
    parts: usize,
    /// The id of the first part.
    first: String,
    /// The id of the next part, unless this is the last.
    next: Option<String>,
}

/// `COLLECTION/DOCUMENT#ORD`, or `#part-N` in place of the passage's number.
fn id(Passage { collection, document, .. }: &Passage, place: Place) -> String {
    match place {
        Place::Passage(ord) => format!("{collection}/{document}#{ord}"),
        Place::Part(number) => format!("{collection}/{document}#{PART}{number}"),
    }
}

/// An id without a place stands for the document's start.
fn parse_id(id: &str) -> (&str, &str, Place) {
    let (collection, rest) = id.split_once('/').unwrap_or((id, ""));
    let placed = rest.rsplit_once('#').and_then(|(document, place)| match place.strip_prefix(PART) {
        Some(number) => Some((document, Place::Part(number.parse().ok()?))),
        None => Some((document, Place::Passage(place.parse().ok()?))),
    });
    let (document, place) = placed.unwrap_or((rest, Place::Part(1)));
    (collection, document, place)
}

fn title(passage: &Passage) -> String {
    passage.title.clone().unwrap_or_else(|| passage.document.clone())
}

fn tool<In: JsonSchema + 'static, Out: JsonSchema + 'static>(
    name: &'static str,
    description: String,
) -> Tool {
    let harmless =
        ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false);
    Tool::new(name, description, JsonObject::new())
        .with_input_schema::<In>()
        .with_output_schema::<Out>()
        .with_annotations(harmless)
}

fn listed(paths: &[String]) -> String {
    let (named, others) = paths.split_at(paths.len().min(MAX_NAMED_COLLECTIONS));
    match (named, others.len()) {
        ([], _) => "none, as this caller may read none".into(),
        (_, 0) => named.join(", "),
        (_, more) => format!("{} and {more} more", named.join(", ")),
    }
}

fn input<T: DeserializeOwned>(arguments: Option<JsonObject>) -> Result<T> {
    json::parse(Value::Object(arguments.unwrap_or_default()).to_string().as_bytes())
}

fn output(value: impl Serialize) -> Result<CallToolResult> {
    serde_json::to_value(value).map(CallToolResult::structured).map_err(Error::internal)
}

impl Tools {
    /// It goes out in a successful response, so nothing else would log it.
    fn reported(&self, cause: Error) -> String {
        self.app.audit_failure(self.session.trail(), &cause);
        if cause.is_for_the_log() {
            tracing::error!(%cause, "a tool failed");
        }
        cause.message
    }

    /// ChatGPT cites nothing that lacks an address, so the gateway's passage route stands in for one.
    fn url(&self, passage: &Passage) -> String {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
        passage.url.clone().unwrap_or_else(|| {
            let base = self.app.gateway_url.as_ref().map_or_else(|| "/v1".into(), ToString::to_string);
            let Passage { collection, document, ord, .. } = passage;
            let document = utf8_percent_encode(document, ESCAPED);
            format!("{base}/llmgw/passage?collection={collection}&document={document}&ord={ord}")
        })
    }

    async fn search(&self, arguments: Option<JsonObject>) -> Result<CallToolResult> {
        let Search { query } = input(arguments)?;
        let collections = self.app.agent_collections(&self.session, &self.named)?.names;
        let question =
            Question { collections, question: query, filter: self.filter.clone(), ..Question::default() };
        let source = |passage: Passage| Source {
            id: id(&passage, Place::Passage(passage.ord)),
            title: title(&passage),
            url: self.url(&passage),
            text: passage.text,
            page: passage.page,
            last_page: passage.last_page,
            date: passage.date,
        };
        let found = self.app.context(&self.session, question).await?;
        output(Results { results: found.passages.into_iter().map(source).collect() })
    }

    async fn fetch(&self, arguments: Option<JsonObject>) -> Result<CallToolResult> {
        let Fetch { id: asked } = input(arguments)?;
        let (collection, document, place) = parse_id(&asked);
        let Part { passage, mut text, number, count } =
            self.app.fetch(&self.session, collection, document, place).await?;
        let first = id(&passage, Place::Part(1));
        let next = (number < count).then(|| id(&passage, Place::Part(number + 1)));
        // In the text too, since some clients show a model nothing else.
        if count > 1 {
            let onward =
                next.as_ref().map(|next| format!(" For the next, fetch \"{next}\".")).unwrap_or_default();
            text = format!("[Part {number} of {count}.{onward} For the first, fetch \"{first}\".]\n\n{text}");
        }
        let (title, url) = (title(&passage), self.url(&passage));
        let Passage { collection_name: collection, document, date, .. } = passage;
        let metadata = About { collection, document, date, part: number, parts: count, first, next };
        output(Fetched { id: asked, title, text, url, metadata })
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("llmgw", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let searched = self.app.agent_collections(&self.session, &self.named);
        let searched = searched.map_err(|cause| ErrorData::invalid_request(self.reported(cause), None))?;
        let search = format!(
            "Search the organisation's documents by meaning and by keywords. Gives the best excerpts, each with \
             an id for `fetch`. Ask one thing at a time. The collections searched: {}.",
            listed(&searched.paths)
        );
        let fetch = format!(
            "Read the whole document behind a result of `search`. A long one comes in parts of at most \
             {MAX_PART_BYTES} bytes, starting with the part that holds the result. Each part gives the ids of \
             the next and of the first."
        );
        let tools = vec![tool::<Search, Results>("search", search), tool::<Fetch, Fetched>("fetch", fetch)];
        // The list names this caller's collections, which may change at any time.
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // This is a task of its own, which would otherwise outlive a client that has left.
        let outcome = match &*request.name {
            "search" => {
                context.ct.run_until_cancelled(self.trace.around(self.search(request.arguments))).await
            }
            "fetch" => context.ct.run_until_cancelled(self.fetch(request.arguments)).await,
            _ => return Err(ErrorData::invalid_params("the tools are `search` and `fetch`", None)),
        };
        let outcome = outcome.ok_or_else(|| ErrorData::internal_error("the client left", None))?;
        let failed = |cause| CallToolResult::error(vec![ContentBlock::text(self.reported(cause))]);
        Ok(outcome.unwrap_or_else(failed).into())
    }
}
