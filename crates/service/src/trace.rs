//! The spans of a request's steps. Outside a traced request, all of this does nothing.
//!
//! Spans are made here by hand, and not from the log's events: they take fixed names and a model's name, so
//! neither a question nor an error that quotes one has a way in.

use opentelemetry::{
    Context, KeyValue, global,
    trace::{Status, TraceContextExt, Tracer},
};
use std::{collections::HashMap, future::poll_fn, pin::pin, sync::LazyLock};

/// First used within a request's span, and so after the exporter has been set up.
static TRACER: LazyLock<global::BoxedTracer> = LazyLock::new(|| global::tracer("llmgw-kb"));

/// A place in a trace, for work that goes on in another task.
#[derive(Clone)]
pub struct Parent(Option<Context>);

impl Parent {
    pub fn current() -> Self {
        Self(Context::map_current(|context| context.has_active_span().then(|| context.clone())))
    }

    pub async fn around<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|task| {
            let _attached = self.0.clone().map(Context::attach);
            work.as_mut().poll(task)
        })
        .await
    }
}

/// One that is dropped before it is finished has failed, or lost its client.
pub(crate) struct Span(Parent);

impl Span {
    pub fn start(name: &'static str) -> Self {
        let child = |parent: Context| parent.with_span(TRACER.start_with_context(name, &parent));
        Self(Parent(Parent::current().0.map(child)))
    }

    pub fn finish(&mut self) {
        if let Some(context) = self.0.0.take() {
            context.span().end();
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(context) = &self.0.0 {
            context.span().set_status(Status::error(""));
        }
        self.finish();
    }
}

pub(crate) async fn step<T, E>(name: &'static str, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    let mut span = Span::start(name);
    let outcome = span.0.around(work).await;
    if outcome.is_ok() {
        span.finish();
    }
    outcome
}

pub(crate) fn note_model(model: &str) {
    Context::map_current(|context| {
        if context.span().is_recording() {
            context.span().set_attribute(KeyValue::new("gen_ai.request.model", model.to_owned()));
        }
    });
}

/// What makes a call to another server a part of the trace.
pub(crate) fn headers() -> HashMap<String, String> {
    let mut headers = HashMap::<String, String>::new();
    if let Parent(Some(context)) = Parent::current() {
        global::get_text_map_propagator(|propagator| propagator.inject_context(&context, &mut headers));
    }
    headers.retain(|_, value| !value.is_empty());
    headers
}
