//! The adapter to proxy-wasm. It decides nothing about retrieval, and holds every workaround for Envoy.

mod environment;
mod host;
mod paused;

use crate::config::Config;
use crate::discovery::Discovery;
use crate::exchange::Exchange;
use crate::host::Step;
use crate::request::headers::Headers;
use crate::request::pairs;
use crate::worker::Worker;
use host::{Envoy, Metrics};
use paused::{Change, PausedBodies, Phase, Stream};
use proxy_wasm::hostcalls;
use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, BufferType, ContextType, LogLevel};
use std::rc::Rc;
use std::time::Duration;

const TICK: Duration = Duration::from_millis(250);

proxy_wasm::main! {{
    proxy_wasm::set_log_level(LogLevel::Warn);
    proxy_wasm::set_root_context(|_| Box::new(Root::default()));
}}

struct Plugin {
    worker: Rc<Worker>,
    metrics: Metrics,
    paused: PausedBodies,
}

#[derive(Default)]
struct Root {
    plugin: Option<Rc<Plugin>>,
    discovery: Discovery,
}

impl Context for Root {
    fn on_http_call_response(&mut self, _: u32, headers: usize, body_len: usize, _: usize) {
        if let Some(plugin) = &self.plugin {
            self.discovery.on_answer(
                &host::answer(headers, body_len),
                &plugin.worker,
                &mut Envoy::new(&plugin.metrics),
            );
        }
    }
}

impl RootContext for Root {
    fn on_configure(&mut self, _: usize) -> bool {
        let json = self.get_plugin_configuration().unwrap_or_default();
        let config = match Config::parse(&json, &environment::variable) {
            Ok(config) => config,
            Err(complaint) => {
                let _ = hostcalls::log(LogLevel::Error, &format!("llmgw: bad configuration: {complaint}"));
                return false;
            }
        };
        let worker = Rc::new(Worker::new(config));
        self.plugin =
            PausedBodies::new().map(|paused| Rc::new(Plugin { worker, metrics: Metrics::define(), paused }));
        self.set_tick_period(TICK);
        self.plugin.is_some()
    }

    fn on_tick(&mut self) {
        if let Some(plugin) = &self.plugin {
            self.discovery.on_tick(&plugin.worker, &mut Envoy::new(&plugin.metrics));
            plugin.paused.on_tick();
        }
    }

    fn on_queue_ready(&mut self, _: u32) {
        if let Some(plugin) = &self.plugin {
            plugin.paused.on_queue_ready(&Envoy::new(&plugin.metrics));
        }
    }

    fn create_http_context(&self, id: u32) -> Option<Box<dyn HttpContext>> {
        let plugin = Rc::clone(self.plugin.as_ref()?);
        Some(Box::new(Request {
            exchange: Exchange::new(Rc::clone(&plugin.worker)),
            stream: Stream::new(id),
            plugin,
        }))
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }
}

struct Request {
    plugin: Rc<Plugin>,
    exchange: Exchange,
    stream: Rc<Stream>,
}

impl Request {
    fn take(&self, step: Step) -> Action {
        match step {
            Step::Proceed => return Action::Continue,
            Step::Wait => {}
            Step::Splice(splices) => self
                .plugin
                .paused
                .edit_and_resume(&self.stream, Change::Request(splices, self.exchange.hold())),
            Step::Reply(reply) => {
                self.stream.phase.set(Phase::Ended);
                host::send(&reply);
            }
        }
        Action::Pause
    }
}

impl Context for Request {
    fn on_http_call_response(&mut self, token: u32, headers: usize, body_len: usize, _: usize) {
        let answer = host::answer(headers, body_len);
        let step = self.exchange.on_answer(token, &answer, &mut Envoy::new(&self.plugin.metrics));
        if self.take(step) == Action::Continue {
            self.resume_http_request();
        }
    }

    fn on_done(&mut self) -> bool {
        self.stream.phase.set(Phase::Ended);
        true
    }
}

impl HttpContext for Request {
    fn on_http_request_headers(&mut self, _: usize, is_last: bool) -> Action {
        let encoded = host::request_headers();
        // Headers that cannot be read may hold a key, so they must not go on.
        let Some(headers) = pairs::parse(&encoded).map(Headers) else { return Action::Pause };
        let step =
            self.exchange.on_request_headers(&headers, !is_last, &mut Envoy::new(&self.plugin.metrics));
        self.take(step)
    }

    fn on_http_request_body(&mut self, size: usize, is_last: bool) -> Action {
        let step = self.exchange.on_request_body(size, is_last, &mut Envoy::new(&self.plugin.metrics));
        if self.stream.count_frame() == 1 && !is_last && step == Step::Wait {
            self.plugin.paused.watch(&self.stream, size);
        }
        self.take(step)
    }

    fn on_http_request_trailers(&mut self, _: usize) -> Action {
        self.stream.count_frame();
        let step = self.exchange.on_request_trailers(&mut Envoy::new(&self.plugin.metrics));
        self.take(step)
    }

    fn on_http_response_headers(&mut self, _: usize, _: bool) -> Action {
        let host = &mut Envoy::new(&self.plugin.metrics);
        if let Phase::SpliceLost { is_refused } = self.stream.phase.replace(Phase::Response) {
            self.exchange.on_splice_lost(is_refused, host);
        }
        let Some(reply) = self.exchange.on_response_headers(host) else { return Action::Continue };
        self.plugin.paused.edit_and_resume(&self.stream, Change::WholeResponse(reply));
        Action::Pause
    }

    fn on_http_response_body(&mut self, size: usize, is_last: bool) -> Action {
        if self.exchange.wants_response_body()
            && let Some(frame) = host::read(BufferType::HttpResponseBody, size)
            && let Some(edit) = self.exchange.on_response_body(&frame, is_last)
        {
            // A last frame may be a whole response that another filter has buffered, and so may overflow.
            // One that only hands over what we held is not, and to pause it could overflow Envoy's buffer.
            let edited_len = size + edit.with.len() - edit.replaced;
            if is_last && size > 0 && edited_len <= self.plugin.worker.config.max_body_bytes {
                self.plugin.paused.edit_and_resume(&self.stream, Change::Response(edit));
                return Action::Pause;
            }
            host::write(BufferType::HttpResponseBody, edit.replaced, &edit.with);
        }
        Action::Continue
    }
}
