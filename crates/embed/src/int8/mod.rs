//! BERT with 8-bit weights and activations in its linear layers, which are nine tenths of its work.
//!
//! The weights are quantised from the model's float32 file when it loads, so a model needs no second file.

mod attention;
mod bert;
mod cpu;
mod linear;
mod math;
mod tensors;

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use bert::Bert;
