//! What every handler is given.

use super::console::GatewayUrl;
use axum::extract::State;
use llmgw_service::Service;
use std::{ops::Deref, sync::Arc};
use utoipa_axum::router::OpenApiRouter;

pub type Routes = OpenApiRouter<App>;
pub type Shared = State<App>;

#[derive(Clone)]
pub struct App {
    pub service: Arc<Service>,
    /// Where the console asks for answers.
    pub gateway_url: Option<Arc<GatewayUrl>>,
}

impl Deref for App {
    type Target = Arc<Service>;

    fn deref(&self) -> &Arc<Service> {
        &self.service
    }
}
