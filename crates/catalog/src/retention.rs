//! How long a collection keeps the questions that found nothing.

use crate::{
    error::{Kind, Result},
    limits::MAX_KEEP_UNANSWERED_DAYS,
    records::CollectionSettings,
};

const DAY: i64 = 24 * 3600;

fn seconds(text: &str) -> Option<i64> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', DAY)];
    let (number, unit) =
        units.into_iter().find_map(|(unit, length)| Some((text.strip_suffix(unit)?, length)))?;
    Some(i64::from(number.parse::<u32>().ok()?) * unit)
}

impl CollectionSettings {
    /// `None` unless the collection keeps them.
    pub fn unanswered_seconds(&self) -> Option<i64> {
        seconds(self.keep_unanswered.as_deref()?)
    }

    pub(crate) fn check_retention(&self) -> Result<()> {
        let allowed = 1..=MAX_KEEP_UNANSWERED_DAYS * DAY;
        match &self.keep_unanswered {
            Some(text) if !seconds(text).is_some_and(|it| allowed.contains(&it)) => Err(Kind::Invalid.because(format!(
                "unanswered questions are kept for a time from 1s to {MAX_KEEP_UNANSWERED_DAYS}d, such as 12h or 30d, \
                 not {text:?}"
            ))),
            _ => Ok(()),
        }
    }
}
