//! The two ways into llmgw-kb: its HTTP API and its command line. The work is done by [`llmgw_service`].

pub mod api;
pub mod cli;
