//! Holds a request's headers until it is settled whether the caller is known. That decides who gets the model
//! server's key and, with `"admit": "known"`, who gets in.

use super::job::{Job, make_room};
use super::{Exchange, Next, State};
use crate::config::Admit;
use crate::failure::{Cause, Failure};
use crate::host::{Host, Step};
use crate::request::credentials::Grant;
use crate::request::headers::Headers;
use crate::retrieval::Progress;
use crate::trust::{Standing, Trust};

/// For a caller whom the service has not vouched for lately.
pub struct Gate {
    pub trust: Trust,
    pub grant: Grant,
    /// Resolves the caller alone, without project or collections, which may be wrong for a known caller too.
    pub inquiry: Box<Job>,
    pub header_bytes: usize,
}

/// A browser sends no credentials with a preflight, and without its answer not the request either.
pub fn is_preflight(headers: &Headers, has_body: bool) -> bool {
    !has_body
        && headers.first(":method") == Some(b"OPTIONS")
        && ["origin", "access-control-request-method"].iter().all(|name| headers.first(name).is_some())
}

/// Other failures may come of what the client asked for, and must not pass for a service that cannot be asked.
fn is_outage(failure: &Failure) -> bool {
    matches!(failure.cause, Cause::Unreachable | Cause::TimedOut | Cause::Suspended | Cause::Overloaded)
}

impl Exchange {
    pub(super) fn admit(&mut self, trust: Trust, grant: Grant, host: &mut dyn Host) {
        grant.give(&self.worker.config, host);
        self.admitted = Some(trust);
    }

    /// Takes the word of the request's own look-up, if it has made one and that settles it. Else it inquires.
    pub(super) fn examine(&mut self, mut gate: Box<Gate>, next: Next, host: &mut dyn Host) -> Step {
        if let Next::Retrieve(job, _, progress) = &next {
            match progress {
                Ok(_) => return self.judge(&gate, None, next, host),
                Err(failure) if is_outage(failure) || job.retrieval.refuses_caller(failure) => {
                    return self.judge(&gate, Some(failure.clone()), next, host);
                }
                Err(failure) if !self.admits_only_known() && job.refuses_over(failure) => {
                    return self.go(next, host);
                }
                Err(_) => {}
            }
        }
        let (standing, inquiry) = (gate.trust.standing(host), &mut *gate.inquiry);
        let progress = make_room(&mut inquiry.lease, gate.header_bytes)
            .and_then(|()| inquiry.retrieval.resolve(standing, host));
        self.on_inquiry(gate, progress, next, host)
    }

    pub(super) fn on_inquiry(
        &mut self,
        gate: Box<Gate>,
        progress: Result<Progress, Failure>,
        next: Next,
        host: &mut dyn Host,
    ) -> Step {
        match progress {
            Ok(Progress::Waiting) => self.wait_in(State::Inquiring(gate, Box::new(next))),
            progress => self.judge(&gate, progress.err(), next, host),
        }
    }

    /// Without a `failure`, the service has just vouched for the caller.
    fn judge(&mut self, gate: &Gate, failure: Option<Failure>, next: Next, host: &mut dyn Host) -> Step {
        let objection = failure.and_then(|failure| match gate.trust.standing(host) {
            Standing::Known => None,
            _ if failure.cause.status() < 500 => Some(Cause::InvalidKey.because(failure.message)),
            Standing::Lapsed => None,
            Standing::Ended => {
                Some(Cause::InvalidKey.because("The credentials have expired or were refused."))
            }
            Standing::Unknown => {
                let message = ["The gateway cannot tell whether it knows this caller. ", &failure.message];
                let retry_after = failure.retry_after.or_else(|| Some("5".to_owned()));
                Some(Failure { retry_after, ..Cause::Unreachable.because(message.concat()) })
            }
        });
        match objection {
            None => self.admit(gate.trust, gate.grant, host),
            Some(objection) if self.admits_only_known() => {
                return self.refuse(gate.inquiry.api, &objection, host);
            }
            Some(_) => {}
        }
        self.go(next, host)
    }

    /// The refusal for a caller who was admitted and whom the service has now refused. The model server may
    /// have its key in this request's headers already, so the body must not follow them.
    pub(super) fn expulsion(&self, job: &Job, failure: &Failure, host: &dyn Host) -> Option<Failure> {
        let is_expelled = job.retrieval.refuses_caller(failure)
            && (self.admits_only_known() || job.retrieval.is_by_default())
            && self.admitted?.standing(host) != Standing::Known;
        is_expelled.then(|| Cause::InvalidKey.because(&failure.message))
    }

    pub(super) fn admits_only_known(&self) -> bool {
        self.worker.config.admit == Admit::Known
    }
}
