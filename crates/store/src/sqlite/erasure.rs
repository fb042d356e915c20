//! Clears the SQLite files of what has been deleted.
//!
//! `secure_delete` zeroes a deleted row and the pages that it frees, but two kinds of copies stay. The `-wal`
//! file has old pages until it is truncated. And when SQLite moves rows between the pages of a B-tree, it leaves
//! their bytes in the gap between a page's cell pointers and its cells, where no later deletion finds them.
//!
//! `VACUUM` would clear those, but it writes the whole database twice while every other write waits. So the gaps
//! are zeroed in the file itself, a few pages at a time. SQLite gives their bytes no meaning, so neither a reader
//! nor a power cut can tell. The layout is that of "B-tree Pages" in SQLite's "Database File Format".

use super::database::BUSY_TIMEOUT;
use crate::error::{Error, Result};
use rusqlite::Connection;
use std::{fs::File, io, ops::Range, os::unix::fs::FileExt, time::Duration};

/// What one step reads, while writes wait.
const STEP_BYTES: u64 = 4 << 20;
/// Writes wait this long too, if another program is reading the database.
const READERS_WAIT: Duration = Duration::from_secs(2);
/// Other pages start with a page number, which from here on could be taken for the type of a B-tree page.
const AMBIGUOUS_PAGES: u32 = 1 << 25;

pub fn deletions(db: &Connection) -> Result<i64> {
    Ok(db.prepare_cached("SELECT deletions FROM erasure")?.query_row([], |row| row.get(0))?)
}

pub fn record_erased(db: &Connection, deletions: i64) -> Result<()> {
    db.execute("UPDATE erasure SET deletions = max(0, deletions - ?)", [deletions])?;
    Ok(())
}

/// Moves all of the `-wal` file into the database, and empties it.
pub fn checkpoint(db: &Connection) -> Result<()> {
    db.busy_timeout(READERS_WAIT)?;
    let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    db.busy_timeout(BUSY_TIMEOUT)?;
    match is_busy? {
        false => Ok(()),
        true => Err(Error::Unavailable("the database is being read: keep its -wal file with it".into())),
    }
}

/// Clears some pages from the offset `start` on, and returns where to go on. `db` is the only writer.
pub fn step(db: &Connection, file: &File, start: u64) -> Result<Option<u64>> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    let (page_size, pages) = (pragma("page_size")? as usize, pragma("page_count")?);
    // Auto-vacuum, which only another program can have turned on, adds pages of yet another kind.
    if pages >= AMBIGUOUS_PAGES || pragma("auto_vacuum")? != 0 {
        db.execute_batch("VACUUM")?;
        return checkpoint(db).map(|()| None);
    }
    checkpoint(db)?;
    let end = u64::from(pages) * page_size as u64;
    let next = end.min(start + STEP_BYTES);
    // The writer's cache has the gaps as they were, and would write them back.
    db.execute_batch("PRAGMA shrink_memory")?;
    zero_gaps(file, start..next, page_size)
        .map_err(|cause| Error::Failed(format!("cannot erase deleted text from the database: {cause}")))?;
    Ok(Some(next).filter(|&next| next < end))
}

/// A page at a time: the allocator would keep a larger buffer for each thread that ever ran a step.
fn zero_gaps(file: &File, offsets: Range<u64>, page_size: usize) -> io::Result<()> {
    let (mut page, zeros, mut is_changed) = (vec![0; page_size], vec![0; page_size], false);
    for offset in offsets.step_by(page_size) {
        file.read_exact_at(&mut page, offset)?;
        if let Some(gap) = gap_of(&page).filter(|gap| page[gap.clone()] != zeros[gap.clone()]) {
            file.write_all_at(&zeros[gap.clone()], offset + gap.start as u64)?;
            is_changed = true;
        }
    }
    if is_changed { file.sync_data() } else { Ok(()) }
}

/// `None` unless it is a page of a B-tree. The first page, which holds only the schema, is not taken for one.
fn gap_of(page: &[u8]) -> Option<Range<usize>> {
    let header = match page[0] {
        2 | 5 => 12,
        10 | 13 => 8,
        _ => return None,
    };
    let number = |at: usize| usize::from(u16::from_be_bytes([page[at], page[at + 1]]));
    let cells_start = if number(5) == 0 { 1 << 16 } else { number(5) };
    Some(header + 2 * number(3)..cells_start).filter(|gap| !gap.is_empty() && gap.end <= page.len())
}
