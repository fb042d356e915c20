//! The service's own refusal, as opposed to a failure to reach it.

use std::fmt;

#[derive(Debug)]
pub struct Refused {
    pub status: u16,
    pub code: Option<String>,
    pub message: String,
}

impl Refused {
    pub fn status_of(cause: &anyhow::Error) -> Option<u16> {
        cause.downcast_ref::<Self>().map(|refused| refused.status)
    }

    pub fn code_of(cause: &anyhow::Error) -> Option<&str> {
        cause.downcast_ref::<Self>()?.code.as_deref()
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refused {}
