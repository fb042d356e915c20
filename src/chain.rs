//! What can be told of the other filters, and whether they keep our edit from reaching the model.

use crate::api::Api;
use crate::failure::{Cause, Failure};
use crate::host::Host;

/// A body that waits in Envoy's buffer. All of a request's filters share that buffer, and Envoy sends it on
/// when any of them resumes.
#[derive(Clone, Copy)]
pub struct Hold {
    pub api: &'static Api,
    /// Whether a later filter still had the headers when the body began to wait.
    is_at_risk: bool,
    /// Whether ext_proc had answered them by then.
    was_processed: bool,
    /// Whether the request may go on without passages, as one under a default may.
    is_optional: bool,
}

impl Hold {
    pub fn begin(api: &'static Api, is_optional: bool, host: &dyn Host) -> Self {
        let is_at_risk = !router_has_headers(host);
        Self { api, is_at_risk, was_processed: is_at_risk && ext_proc_has_answered(host), is_optional }
    }

    /// Whether that filter has resumed. The buffer may not show it: the router keeps a copy there for retries.
    pub fn is_overtaken(self, host: &dyn Host) -> bool {
        self.is_at_risk && router_has_headers(host)
    }

    /// For a body that is not empty.
    pub fn is_lost(self, host: &dyn Host) -> bool {
        self.is_overtaken(host) || host.request_body(1).is_none()
    }

    /// For a body that is lost. An ext_proc that streams takes the body without its end, and the request would
    /// hang. Its mode cannot be seen, so any ext_proc that has answered meanwhile counts.
    pub fn can_go_on(self, host: &dyn Host) -> bool {
        self.is_optional && (self.was_processed || !ext_proc_has_answered(host))
    }
}

fn ext_proc_has_answered(host: &dyn Host) -> bool {
    host.property(&["filter_state", "envoy.filters.http.ext_proc", "request_header_call_status"]).is_some()
}

fn router_has_headers(host: &dyn Host) -> bool {
    let attempts = host.property(&["upstream", "request_attempt_count"]);
    attempts.is_some_and(|number| number.iter().any(|&byte| byte > 0))
}

pub fn not_held() -> Failure {
    Cause::BodyNotHeld.because(
        "Envoy did not hold the body for retrieval. If a later filter pauses requests, put Envoy's buffer \
         filter between the two.",
    )
}

/// Envoy AI Gateway sends the body as its ext_proc saw it on a retry, and for some streams.
pub fn check_order(host: &dyn Host) -> Result<(), Failure> {
    let message = "Envoy AI Gateway's ext_proc runs before this filter, and would send the body without its \
                   passages. Put this filter first.";
    let state = ["filter_state", "envoy.filters.http.ext_proc/aigateway", "request_body_call_count"];
    host.property(&state).map_or(Ok(()), |_| Err(Cause::FilterOrder.because(message)))
}
