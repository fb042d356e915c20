//! The passage route, by which a citation's link leads to its text.

use super::job::make_room;
use super::{Exchange, State};
use crate::api::CHAT_COMPLETIONS;
use crate::callout::{Callouts, Purpose};
use crate::failure::Failure;
use crate::host::{Host, Reply, Step};
use crate::memory::{Lease, Pool};
use crate::response::sources;
use crate::telemetry;
use llmgw_protocol::{Passage, PassageRequest};

impl Exchange {
    pub(super) fn ask_for_passage(
        &mut self,
        request: &PassageRequest,
        mut callouts: Box<Callouts>,
        header_bytes: usize,
        host: &mut dyn Host,
    ) -> Step {
        let mut lease = Lease::new(Pool::Retrievals);
        callouts.names_project = request.selection.project.is_some();
        match make_room(&mut lease, header_bytes)
            .and_then(|()| callouts.send(Purpose::Passage, request, host))
        {
            Ok(()) => self.wait_in(State::Citing(callouts, lease)),
            Err(failure) => self.cite(Err(failure), host),
        }
    }

    pub(super) fn cite(&mut self, passage: Result<Passage, Failure>, host: &mut dyn Host) -> Step {
        let mut reply = match passage {
            Ok(passage) => Reply { status: 200, headers: Vec::new(), body: sources::citation(&passage) },
            Err(failure) => {
                telemetry::record_failure(host, &failure);
                failure.reply(&CHAT_COMPLETIONS)
            }
        };
        // The answer depends on headers that a shared cache knows nothing of.
        reply.headers.push(("cache-control", "no-store".to_owned()));
        self.state = State::Closed;
        Step::Reply(reply)
    }
}
