//! The bytes of a segment: typed columns one after another, and a table of where each lies.
//!
//! They are read in place, from the heap or from a mapped file, in this machine's byte order.

use bytemuck::Pod;
use memmap2::Mmap;
use std::io::{self, Write};

/// Raised when a column's meaning changes. Files of another format are built anew from the store.
pub const FORMAT: u32 = 5;

#[derive(Clone, Copy)]
pub enum Column {
    Passages,
    Lengths,
    Shapes,
    Documents,
    DocumentsById,
    VectorValues,
    VectorScales,
    WordPostings,
    WordTails,
    WordEntries,
    FieldPostings,
    FieldTails,
    FieldEntries,
    CentroidValues,
    CentroidScales,
    IvfLists,
    IvfSlots,
    IvfSigns,
    IvfFactors,
    IvfTraining,
}

/// Each column's start and end.
type Table = [[u64; 2]; Column::IvfTraining as usize + 1];

const ALIGNMENT: u64 = 64;

pub enum Bytes {
    /// Words, so that every column is aligned.
    Heap(Vec<u64>),
    Mapped(Mmap),
}

pub struct Columns {
    bytes: Bytes,
    table: Table,
}

impl Bytes {
    fn all(&self) -> &[u8] {
        match self {
            Self::Heap(words) => bytemuck::cast_slice(words),
            Self::Mapped(map) => map,
        }
    }
}

impl Columns {
    /// The bytes must come from a [`Writer`].
    pub fn new(bytes: Bytes) -> Self {
        let all = bytes.all();
        Self { table: bytemuck::pod_read_unaligned(&all[all.len() - size_of::<Table>()..]), bytes }
    }

    pub fn in_memory(write: impl FnOnce(&mut Writer) -> io::Result<()>) -> Self {
        let mut bytes = Vec::new();
        Writer::write_all(&mut bytes, write).expect("a Vec takes any bytes");
        Self::new(Bytes::Heap(bytemuck::pod_collect_to_vec(&bytes)))
    }

    /// Empty if it was never written.
    pub fn get<T: Pod>(&self, column: Column) -> &[T] {
        let [start, end] = self.table[column as usize];
        bytemuck::cast_slice(&self.bytes.all()[start as usize..end as usize])
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.all()
    }
}

pub struct Writer<'a> {
    out: &'a mut dyn Write,
    written: u64,
    table: Table,
    current: Column,
}

impl<'a> Writer<'a> {
    pub fn write_all(
        out: &'a mut dyn Write,
        write: impl FnOnce(&mut Writer) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut writer = Self { out, written: 0, table: Table::default(), current: Column::Passages };
        write(&mut writer)?;
        writer.pad()?;
        writer.out.write_all(bytemuck::cast_slice(&writer.table))?;
        writer.out.flush()
    }

    fn pad(&mut self) -> io::Result<()> {
        let padding = self.written.next_multiple_of(ALIGNMENT) - self.written;
        self.written += padding;
        self.out.write_all(&[0; ALIGNMENT as usize][..padding as usize])
    }

    /// What is put from now on belongs to this column.
    pub fn begin(&mut self, column: Column) -> io::Result<()> {
        self.pad()?;
        self.current = column;
        self.table[column as usize] = [self.written; 2];
        Ok(())
    }

    pub fn put<T: Pod>(&mut self, values: &[T]) -> io::Result<()> {
        self.written += size_of_val(values) as u64;
        self.table[self.current as usize][1] = self.written;
        self.out.write_all(bytemuck::cast_slice(values))
    }

    pub fn column<T: Pod>(&mut self, column: Column, values: impl IntoIterator<Item = T>) -> io::Result<()> {
        self.begin(column)?;
        values.into_iter().try_for_each(|value| self.put(&[value]))
    }
}
