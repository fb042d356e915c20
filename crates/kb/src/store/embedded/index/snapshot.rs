//! An index as a file, so that a start need not build it again. It is only ever a copy of what SQLite
//! holds: one that cannot be read is passed over, and the layout can change with [`LAYOUT`].

use super::{
    Index, Indexed,
    cells::{Cell, Cells},
    postings::{Peak, Postings},
    sketch::Sketches,
    vectors::Vectors,
    words::Words,
};
use crate::store::{pick::Slot, to_json};
use bytemuck::Pod;
use rustc_hash::FxHashMap;
use std::{
    fs::File,
    io::{BufReader, BufWriter, Error, Read, Result, Write},
};
use xxhash_rust::xxh3::Xxh3;

/// In the machine's byte order, like all that follows it.
const LAYOUT: u64 = 2;
const BUFFER: usize = 1 << 20;

pub type Checksum = u64;

impl Index {
    pub fn save(&self, file: File) -> Result<Checksum> {
        let mut out = Writer { file: BufWriter::with_capacity(BUFFER, file), hash: Xxh3::new() };
        out.one(LAYOUT)?;
        out.list(to_json(&self.documents).as_bytes())?;
        out.list(&self.slots.iter().map(|it| [it.id.cast_unsigned(), it.fingerprint]).collect::<Vec<_>>())?;
        out.list(&self.words.lengths)?;
        out.one(self.words.postings.iter().len())?;
        for (term, (postings, summary)) in self.words.postings.iter() {
            out.one(term)?;
            out.list(postings)?;
            out.one(summary.map_or(Peak::default(), |it| it.peak))?;
        }
        out.vectors(&self.vectors)?;
        out.one(u8::from(self.cells.is_some()))?;
        if let Some(Cells { centres, cells, reach, room }) = &self.cells {
            out.vectors(centres)?;
            for Cell { slots, sketches: Sketches { signs, factors } } in cells {
                out.list(slots)?;
                out.list(signs)?;
                out.list(factors)?;
            }
            out.one(*reach)?;
            out.one(*room)?;
        }
        out.file.flush()?;
        Ok(out.hash.digest())
    }

    pub fn restore(file: File, checksum: Checksum) -> Result<Self> {
        let left = file.metadata()?.len() as usize;
        let mut from = Reader { file: BufReader::with_capacity(BUFFER, file), hash: Xxh3::new(), left };
        if from.one::<u64>()? != LAYOUT {
            return Err(Error::other("another release wrote it"));
        }
        let documents: FxHashMap<i64, Indexed> = serde_json::from_slice(&from.list()?)?;
        let slot = |[id, fingerprint]: [u64; 2]| Slot { id: id.cast_signed(), fingerprint };
        let slots: Vec<_> = from.list()?.into_iter().map(slot).collect();
        let mut words = Words { lengths: from.list()?, ..Words::default() };
        let terms = from.count(24)?;
        words.postings = Postings::with_room_for(terms);
        for _ in 0..terms {
            words.postings.put(from.one()?, from.list()?, from.one()?);
        }
        let vectors = from.vectors()?;
        let cells = (from.one::<u8>()? == 1).then(|| from.cells()).transpose()?;
        if from.hash.digest() != checksum {
            return Err(damaged());
        }

        let mut live = vec![false; slots.len()];
        documents.values().for_each(|document| live[document.slots.clone()].fill(true));
        words.removed = (0..live.len()).filter(|&slot| !live[slot]).collect();
        let lengths = words.lengths.iter().zip(&live).filter(|(_, live)| **live);
        let total_length = lengths.map(|(&length, _)| u64::from(length)).sum();
        let passages = live.len() - words.removed.len();
        Ok(Self { slots, live, words, vectors, cells, documents, passages, total_length, ..Self::default() })
    }
}

fn damaged() -> Error {
    Error::other("it is damaged")
}

struct Writer {
    file: BufWriter<File>,
    hash: Xxh3,
}

impl Writer {
    fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.file.write_all(bytes)
    }

    fn one(&mut self, value: impl Pod) -> Result<()> {
        self.bytes(bytemuck::bytes_of(&value))
    }

    fn list(&mut self, values: &[impl Pod]) -> Result<()> {
        self.one(values.len())?;
        self.bytes(bytemuck::cast_slice(values))
    }

    fn vectors(&mut self, vectors: &Vectors) -> Result<()> {
        self.list(&vectors.values)?;
        self.list(&vectors.scales)
    }
}

struct Reader {
    file: BufReader<File>,
    hash: Xxh3,
    left: usize,
}

impl Reader {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        // In pieces, so that each is hashed while it is in the cache.
        for piece in bytes.chunks_mut(BUFFER) {
            self.file.read_exact(piece)?;
            self.hash.update(piece);
        }
        self.left = self.left.saturating_sub(bytes.len());
        Ok(())
    }

    fn one<T: Pod>(&mut self) -> Result<T> {
        let mut value = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// A damaged count must not take more memory than the file has bytes.
    fn count(&mut self, bytes_each: usize) -> Result<usize> {
        Some(self.one::<usize>()?).filter(|&count| count <= self.left / bytes_each).ok_or_else(damaged)
    }

    fn list<T: Pod>(&mut self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.count(size_of::<T>())?];
        self.fill(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    fn vectors(&mut self) -> Result<Vectors> {
        Ok(Vectors { values: self.list()?, scales: self.list()? })
    }

    fn cells(&mut self) -> Result<Cells> {
        let centres = self.vectors()?;
        let cell = |_| {
            Ok(Cell {
                slots: self.list()?,
                sketches: Sketches { signs: self.list()?, factors: self.list()? },
            })
        };
        let cells = (0..centres.len()).map(cell).collect::<Result<_>>()?;
        Ok(Cells { centres, cells, reach: self.one()?, room: self.one()? })
    }
}
