//! The filter's logic, run natively. The generated cases are seeded, and a failure names its seed or its input.

mod any_order;
mod citing;
mod configuration;
mod estimating;
mod fitting;
mod follow_ups;
mod known_callers;
mod mcp;
mod memory;
mod outages;
mod proxy;
mod questions;
mod splicing;

// The fuzz targets share these modules, and put their input in its place.
use fastrand::Rng;
