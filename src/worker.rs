//! What the requests on one Envoy worker share.

use crate::cache::Lookups;
use crate::circuits::Circuits;
use crate::config::{Config, Window};
use std::cell::RefCell;
use std::collections::BTreeMap;

pub struct Worker {
    pub config: Config,
    pub(crate) lookups: RefCell<Lookups>,
    pub(crate) circuits: RefCell<Circuits>,
    learned_windows: RefCell<BTreeMap<String, u32>>,
}

impl Worker {
    pub fn new(config: Config) -> Self {
        let (lookups, circuits, learned_windows) = Default::default();
        Self { config, lookups, circuits, learned_windows }
    }

    pub fn window(&self, model: &str) -> Option<Window> {
        let learned = || Some(Window { tokens: *self.learned_windows.borrow().get(model)?, media_tokens: 0 });
        self.config.models.get(model).copied().or_else(learned)
    }

    pub(crate) fn learn_windows(&self, windows: BTreeMap<String, u32>) {
        self.learned_windows.replace(windows);
    }
}
