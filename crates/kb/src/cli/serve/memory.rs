//! The memory budget: `--memory`, or else what this process may use.

use crate::cli::limits::MIN_MEMORY_BYTES;
use anyhow::{Result, ensure};
use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, System};

pub fn parse(text: &str) -> Result<ByteSize> {
    let size = text.trim().parse().unwrap_or(ByteSize(0));
    ensure!(
        size.0 >= MIN_MEMORY_BYTES,
        "write a size such as 512MiB or 4GiB, of at least {} MiB",
        MIN_MEMORY_BYTES >> 20
    );
    Ok(size)
}

/// The container's limit, or else the machine's memory.
pub fn detect() -> Result<ByteSize> {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    // `cgroup_limits` would panic.
    ensure!(system.total_memory() > 0, "cannot tell how much memory there is: set --memory");
    Ok(ByteSize(system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_read_as_docker_and_kubernetes_write_it() {
        for text in ["1GiB", "1Gi", "1 gib", "1024Mi", "1073741824\n"] {
            assert_eq!(parse(text).unwrap(), ByteSize::gib(1), "{text}");
        }
        assert!(["512", "", "lots", "-1GiB"].into_iter().all(|text| parse(text).is_err()));
    }
}
