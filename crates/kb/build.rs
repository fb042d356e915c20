//! `include_dir!` cannot tell Cargo that the console has a new file.

fn main() {
    println!("cargo::rerun-if-changed=console");
}
