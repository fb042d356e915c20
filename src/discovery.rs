//! Learns context lengths from the model server's list of models, off the path of any request.

use crate::host::{Answer, Call, Host};
use crate::limits::{DISCOVERY_REFRESH_MS, DISCOVERY_RETRY_MS, DISCOVERY_TIMEOUT_MS};
use crate::worker::Worker;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Discovery {
    asked_at: Option<u64>,
    is_waiting: bool,
    has_learned: bool,
    has_warned: bool,
}

impl Discovery {
    pub fn on_tick(&mut self, worker: &Worker, host: &mut dyn Host) {
        let Some(endpoint) = &worker.config.discover_models else { return };
        let (now, pause) =
            (host.now_ms(), if self.has_learned { DISCOVERY_REFRESH_MS } else { DISCOVERY_RETRY_MS });
        if self.is_waiting || self.asked_at.is_some_and(|then| now.abs_diff(then) < pause) {
            return;
        }
        let bearer = worker.config.upstream_key.as_ref().map(|key| format!("Bearer {key}"));
        let mut headers =
            vec![(":method", "GET"), (":path", &endpoint.path), (":authority", &endpoint.authority)];
        headers.extend(bearer.as_deref().map(|bearer| ("authorization", bearer)));
        let call = Call { cluster: &endpoint.cluster, headers, body: &[], timeout_ms: DISCOVERY_TIMEOUT_MS };
        self.asked_at = Some(now);
        self.is_waiting = host.call(&call).is_some();
        if !self.is_waiting {
            self.on_answer(&Answer::default(), worker, host);
        }
    }

    pub fn on_answer(&mut self, answer: &Answer, worker: &Worker, host: &mut dyn Host) {
        self.is_waiting = false;
        match windows(answer) {
            Some(windows) => {
                worker.learn_windows(windows);
                (self.has_learned, self.has_warned) = (true, false);
            }
            None if self.has_warned => {}
            None => {
                self.has_warned = true;
                let status =
                    answer.status.map_or("no answer".to_owned(), |status| format!("status {status}"));
                host.warn(&format!("`discover_models` got no list of models ({status}), and keeps trying"));
            }
        }
    }
}

fn windows(answer: &Answer) -> Option<BTreeMap<String, u32>> {
    let list: Value = serde_json::from_slice(&answer.body).ok().filter(|_| answer.status == Some(200))?;
    let models = list.get("data")?.as_array()?;
    let own_window = |model: &Value| {
        let stated = [model.get("max_model_len"), model.get("context_length"), model.pointer("/meta/n_ctx")];
        stated
            .into_iter()
            .find_map(|tokens| u32::try_from(tokens?.as_u64()?).ok().filter(|&tokens| tokens > 0))
    };
    let mut windows = BTreeMap::new();
    // Adapters come second, as they take their parent's window.
    for inherit in [false, true] {
        for model in models {
            let parent = model.get("parent").and_then(Value::as_str).filter(|_| inherit);
            let tokens = own_window(model).or_else(|| windows.get(parent?).copied());
            if let (Some(id), Some(tokens)) = (model.get("id").and_then(Value::as_str), tokens) {
                windows.insert(id.to_owned(), tokens);
            }
        }
    }
    Some(windows)
}
