//! One retrieval, with the settings and the memory that it has.

use crate::api::Api;
use crate::callout::Callouts;
use crate::config::{Fitting, Mode, Profile};
use crate::failure::{Cause, Failure};
use crate::limits::RETRIEVAL_BYTES;
use crate::memory::{Lease, Pool};
use crate::retrieval::Retrieval;
use crate::worker::Worker;
use llmgw_protocol::Selection;
use std::rc::Rc;

pub struct Job {
    pub api: &'static Api,
    pub retrieval: Retrieval,
    pub lease: Lease,
    pub fitting: Fitting,
    /// The caller's. 0 where no percentage could leave it out.
    percentile: u32,
    worker: Rc<Worker>,
}

impl Job {
    pub fn new(
        worker: &Rc<Worker>,
        api: &'static Api,
        callouts: Callouts,
        selection: Selection,
        fitting: Fitting,
    ) -> Box<Self> {
        let config = &worker.config;
        let has_percent = config.percent < 100 || config.overrides.iter().any(|it| it.percent.is_some());
        let percentile = if has_percent { callouts.caller.percentile() } else { 0 };
        let retrieval = Retrieval::new(Rc::clone(worker), callouts, selection);
        let (lease, worker) = (Lease::new(Pool::Retrievals), Rc::clone(worker));
        let mut job = Box::new(Self { api, retrieval, lease, fitting, percentile, worker });
        job.apply_settings();
        job
    }

    pub fn profile(&self) -> Profile<'_> {
        self.fitting.profile(&self.worker.config)
    }

    /// Again once the model is known.
    pub fn apply_settings(&mut self) {
        let Profile { timeout_ms, default_timeout_ms, .. } = self.profile();
        let timeout_ms = if self.retrieval.is_by_default() { default_timeout_ms } else { timeout_ms };
        self.retrieval.configure(timeout_ms, self.is_shadow());
    }

    /// A client that names its collections gets them in every mode.
    pub fn may_be(&self, mode: Mode) -> bool {
        if self.retrieval.is_by_default() {
            self.fitting.may_be(mode, self.percentile, &self.worker.config)
        } else {
            mode == Mode::On
        }
    }

    pub fn is_shadow(&self) -> bool {
        !self.may_be(Mode::On) && self.may_be(Mode::Shadow)
    }

    pub fn is_left_out(&self) -> bool {
        !self.may_be(Mode::On) && !self.may_be(Mode::Shadow)
    }

    /// A default never refuses a request, except over a metadata filter: the client would take the answer
    /// for a filtered one.
    pub fn refuses_over(&self, failure: &Failure) -> bool {
        let is_on = || !self.may_be(Mode::Shadow) && !self.may_be(Mode::Off);
        !self.retrieval.is_by_default() || (failure.cause == Cause::InvalidFilter && is_on())
    }
}

pub fn make_room(lease: &mut Lease, header_bytes: usize) -> Result<(), Failure> {
    lease.resize(RETRIEVAL_BYTES + 2 * header_bytes).then_some(()).ok_or_else(overloaded)
}

pub fn overloaded() -> Failure {
    let failure = Cause::Overloaded.because("The gateway has too many retrievals in progress.");
    Failure { retry_after: Some("1".to_owned()), ..failure }
}
