//! [`Host`] over the SDK's host calls. The SDK panics on most failures, so the calls are never given cause.

use crate::host::{Answer, Call, Edit, Host, Reply};
use crate::limits::MAX_ANSWER_BYTES;
use crate::telemetry::{Outcome, Timer};
use proxy_wasm::hostcalls;
use proxy_wasm::types::{BufferType, LogLevel, MapType, MetricType, Status};
use std::cell::OnceCell;
use std::time::{Duration, UNIX_EPOCH};

pub struct Metrics {
    outcomes: [Option<u32>; Outcome::ALL.len()],
    timers: [Option<u32>; Timer::ALL.len()],
}

impl Metrics {
    pub fn define() -> Self {
        Self {
            outcomes: Outcome::ALL
                .map(|outcome| hostcalls::define_metric(MetricType::Counter, &outcome.metric()).ok()),
            timers: Timer::ALL
                .map(|timer| hostcalls::define_metric(MetricType::Histogram, timer.metric()).ok()),
        }
    }
}

/// Lives for one callback.
pub struct Envoy<'a> {
    metrics: &'a Metrics,
    now_ms: OnceCell<u64>,
}

impl<'a> Envoy<'a> {
    pub fn new(metrics: &'a Metrics) -> Self {
        Self { metrics, now_ms: OnceCell::new() }
    }
}

impl Host for Envoy<'_> {
    fn now_ms(&self) -> u64 {
        *self.now_ms.get_or_init(|| {
            let now = hostcalls::get_current_time().ok().and_then(|now| now.duration_since(UNIX_EPOCH).ok());
            now.unwrap_or_default().as_millis() as u64
        })
    }

    fn property(&self, path: &[&str]) -> Option<Vec<u8>> {
        hostcalls::get_property(path.to_vec()).ok()?
    }

    fn set_request_header(&mut self, name: &str, value: Option<&str>) {
        let _ = hostcalls::set_map_value(MapType::HttpRequestHeaders, name, value);
    }

    fn offer_to_route(&mut self, name: &str, value: &str) {
        set_filter_state(name, value);
    }

    fn request_body(&self, len: usize) -> Option<Vec<u8>> {
        read(BufferType::HttpRequestBody, len)
    }

    fn edit_request_frame(&mut self, edit: &Edit) {
        write(BufferType::HttpRequestBody, edit.replaced, &edit.with);
    }

    fn response_header(&self, name: &str) -> Option<Vec<u8>> {
        hostcalls::get_map_value_bytes(MapType::HttpResponseHeaders, name).ok()?
    }

    fn set_response_header(&mut self, name: &str, value: Option<&str>) {
        let _ = hostcalls::set_map_value(MapType::HttpResponseHeaders, name, value);
    }

    fn call(&mut self, call: &Call) -> Option<u32> {
        let (body, timeout) =
            (Some(call.body).filter(|body| !body.is_empty()), Duration::from_millis(call.timeout_ms));
        hostcalls::dispatch_http_call(call.cluster, call.headers.clone(), body, Vec::new(), timeout).ok()
    }

    fn shared(&self, name: &str) -> (Vec<u8>, Option<u32>) {
        let (value, version) = hostcalls::get_shared_data(name).unwrap_or_default();
        (value.unwrap_or_default(), version)
    }

    fn set_shared(&mut self, name: &str, value: &[u8], version: Option<u32>) -> bool {
        // Without a version Envoy would overwrite what another worker has just made. With any, it only creates.
        hostcalls::set_shared_data(name, Some(value), version.or(Some(u32::MAX))).is_ok()
    }

    fn count(&mut self, outcome: Outcome) {
        if let Some(&Some(id)) = self.metrics.outcomes.get(outcome as usize) {
            let _ = hostcalls::increment_metric(id, 1);
        }
    }

    fn time(&mut self, timer: Timer, ms: u64) {
        if let Some(&Some(id)) = self.metrics.timers.get(timer as usize) {
            let _ = hostcalls::record_metric(id, ms);
        }
    }

    fn set_log_field(&mut self, name: &str, value: &str) {
        set_filter_state(name, value);
    }

    fn warn(&mut self, message: &str) {
        let _ = hostcalls::log(LogLevel::Warn, &format!("llmgw: {message}"));
    }
}

pub fn send(reply: &Reply) {
    let mut headers = vec![("content-type", "application/json")];
    headers.extend(reply.headers.iter().map(|(name, value)| (*name, value.as_str())));
    let _ = hostcalls::send_http_response(reply.status.into(), headers, Some(reply.body.as_bytes()));
}

fn set_filter_state(name: &str, value: &str) {
    let _ = hostcalls::set_property(vec![name], Some(value.as_bytes()));
}

/// Exactly the first `len` bytes of a buffer.
pub fn read(buffer: BufferType, len: usize) -> Option<Vec<u8>> {
    if len == 0 {
        return Some(Vec::new());
    }
    hostcalls::get_buffer(buffer, 0, len).ok()?.filter(|bytes| bytes.len() == len)
}

/// Replaces the first `replaced` bytes of a buffer.
pub fn write(buffer: BufferType, replaced: usize, with: &[u8]) {
    if replaced > 0 || !with.is_empty() {
        let _ = hostcalls::set_buffer(buffer, 0, replaced, with);
    }
}

/// As Envoy encodes them. The SDK would make two allocations of each, on every request.
pub fn request_headers() -> Vec<u8> {
    #[link(wasm_import_module = "env")]
    unsafe extern "C" {
        fn proxy_get_header_map_pairs(map: MapType, bytes: *mut *mut u8, len: *mut usize) -> Status;
    }
    let (mut bytes, mut len) = (std::ptr::null_mut(), 0);
    // SAFETY: both point to live values.
    let status = unsafe { proxy_get_header_map_pairs(MapType::HttpRequestHeaders, &mut bytes, &mut len) };
    if status != Status::Ok || bytes.is_null() {
        return Vec::new();
    }
    // SAFETY: the host has filled `len` bytes that it got from the SDK's allocator, and leaves them to us.
    unsafe { Vec::from_raw_parts(bytes, len, len) }
}

/// The answer being delivered. One that was cut off has no headers, and reading any would panic.
pub fn answer(header_count: usize, body_len: usize) -> Answer {
    if header_count == 0 || body_len > MAX_ANSWER_BYTES {
        return Answer::default();
    }
    let header = |name| hostcalls::get_map_value_bytes(MapType::HttpCallResponseHeaders, name).ok().flatten();
    let status = header(":status").and_then(|digits| std::str::from_utf8(&digits).ok()?.parse().ok());
    Answer {
        status,
        retry_after: if status == Some(200) { None } else { header("retry-after") },
        body: read(BufferType::HttpCallResponseBody, body_len).unwrap_or_default(),
    }
}
