//! Exports a span for each request over OTLP, as OpenTelemetry's standard variables say.

use crate::cli::{
    environment::setting,
    limits::{MAX_TRACE_HEADER_BYTES, TRACES_GRACE},
};
use anyhow::{Result, bail, ensure};
use axum::{
    Router,
    extract::{MatchedPath, Request},
    middleware::{self, Next},
    response::Response,
};
use llmgw_protocol::MCP_PATH;
use llmgw_service::upstream::url_below;
use opentelemetry::{
    Context, KeyValue, global,
    propagation::TextMapPropagator,
    trace::{FutureExt, SpanKind, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter},
};
use std::{
    collections::HashMap,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

const NAME: &str = "llmgw-kb";
const SAMPLERS: [&str; 3] = ["always_on", "always_off", "traceidratio"];
const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// Unset while tracing is off.
static TRACER: OnceLock<SdkTracer> = OnceLock::new();

/// Sends the last spans when it is dropped.
pub struct Traces(SdkTracerProvider);

impl Drop for Traces {
    fn drop(&mut self) {
        self.0.shutdown_with_timeout(TRACES_GRACE).ok();
    }
}

/// The variable for traces alone wins over the one for all signals.
fn exporter_setting(name: &str) -> Option<(String, String)> {
    let variables = [format!("OTEL_EXPORTER_OTLP_TRACES_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
    variables.into_iter().find_map(|variable| setting(&variable).map(|value| (variable, value)))
}

/// The library would pass over each of these in silence, and send nothing or far too much.
fn check_settings() -> Result<()> {
    if let Some((variable, protocol)) = exporter_setting("PROTOCOL") {
        ensure!(
            protocol.eq_ignore_ascii_case("http/protobuf"),
            "{variable} is {protocol}, but llmgw-kb sends traces only as http/protobuf, which collectors take on \
             port 4318. OTEL_SDK_DISABLED=true turns them off"
        );
    }
    if let Some(exporter) = setting("OTEL_TRACES_EXPORTER") {
        ensure!(
            exporter.eq_ignore_ascii_case("otlp"),
            "OTEL_TRACES_EXPORTER is {exporter}: write otlp or none"
        );
    }
    let Some(sampler) = setting("OTEL_TRACES_SAMPLER") else { return Ok(()) };
    let ratio = setting("OTEL_TRACES_SAMPLER_ARG").map_or(Ok(1.0), |ratio| ratio.parse::<f64>());
    match sampler.strip_prefix("parentbased_").unwrap_or(&sampler) {
        "traceidratio" if !ratio.is_ok_and(|ratio| (0.0..=1.0).contains(&ratio)) => {
            bail!("OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1")
        }
        kind if SAMPLERS.contains(&kind) => Ok(()),
        _ => bail!(
            "OTEL_TRACES_SAMPLER is {sampler}: write one of {}, with or without parentbased_ before it",
            SAMPLERS.join(", ")
        ),
    }
}

pub fn start() -> Result<Option<Traces>> {
    let is = |variable, value| setting(variable).is_some_and(|it| it.eq_ignore_ascii_case(value));
    let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
    let Some((variable, endpoint)) = exporter_setting("ENDPOINT").filter(|_| !is_off) else {
        return Ok(None);
    };
    check_settings()?;
    // The address is not shown, as it may hold a credential.
    ensure!(
        url_below(&endpoint, &[]).is_ok(),
        "{variable} is not a URL that starts with http:// or https://"
    );
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build();
    let exporter = anyhow::Context::context(exporter, variable)?;
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(Watched { exporter, is_failing: false.into() })
        .with_resource(resource())
        .build();
    global::set_tracer_provider(provider.clone());
    global::set_text_map_propagator(TraceContextPropagator::new());
    TRACER.get_or_init(|| provider.tracer(NAME));
    tracing::info!("traces are exported");
    Ok(Some(Traces(provider)))
}

fn resource() -> Resource {
    let name = Resource::builder().build().get(&"service.name".into());
    let name = name.filter(|name| !name.as_str().starts_with("unknown_service")).unwrap_or(NAME.into());
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    Resource::builder().with_service_name(name).with_attribute(version).build()
}

/// Logs when the collector stops taking spans, and when it takes them again.
#[derive(Debug)]
struct Watched {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let outcome = self.exporter.export(batch).await;
        match (&outcome, self.is_failing.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(cause), false) => {
                tracing::warn!(%cause, "spans are lost: the OTLP/HTTP collector takes none")
            }
            (Ok(()), true) => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// While tracing is off, the router is left as it is.
pub fn around(router: Router) -> Router {
    match TRACER.get() {
        Some(tracer) => router.layer(middleware::from_fn(move |request, next| traced(tracer, request, next))),
        None => router,
    }
}

async fn traced(tracer: &SdkTracer, request: Request, next: Next) -> Response {
    // The route's pattern, and not the path, which may name a tenant's collection. Probes would be noise.
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let Some(route) =
        route.filter(|&route| route.starts_with("/v1/") || route == MCP_PATH).map(str::to_owned)
    else {
        return next.run(request).await;
    };
    let method = METHODS.into_iter().find(|&known| known == request.method()).unwrap_or("_OTHER");
    let parent = parent_of(&request);
    let span = tracer
        .span_builder(format!("{method} {route}"))
        .with_kind(SpanKind::Server)
        .with_attributes([KeyValue::new("http.request.method", method), KeyValue::new("http.route", route)])
        .start_with_context(tracer, &parent);
    let context = parent.with_span(span);
    let response = next.run(request).with_context(context.clone()).await;
    let (span, status) = (context.span(), response.status());
    span.set_attribute(KeyValue::new("http.response.status_code", i64::from(status.as_u16())));
    if status.is_server_error() {
        span.set_status(Status::error(""));
    }
    span.end();
    response
}

fn parent_of(request: &Request) -> Context {
    let header = |name: &str| {
        let value = request.headers().get(name).filter(|value| value.len() <= MAX_TRACE_HEADER_BYTES)?;
        Some((name.to_owned(), value.to_str().ok()?.to_owned()))
    };
    let headers: HashMap<_, _> = ["traceparent", "tracestate"].into_iter().filter_map(header).collect();
    TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)
}
