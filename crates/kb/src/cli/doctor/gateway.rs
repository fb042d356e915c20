//! Makes a finding of a gateway that does not answer.

pub use crate::cli::gateway::{Answer, Gateway, Keys, completion};

use super::report::{Checked, Finding};
use reqwest::RequestBuilder;

impl Gateway {
    pub async fn send(&self, request: RequestBuilder) -> Checked<Answer> {
        self.try_send(request).await.map_err(|cause| {
            Finding::failed(format!("no answer from {}: {cause}", self.base)).fix(
                "Check that Envoy listens at --gateway: its log says why if it refused the plugin's \
                 configuration. For a slow model, raise --timeout-seconds.",
            )
        })
    }
}
