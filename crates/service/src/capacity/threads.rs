//! Runs CPU-bound work off the threads that serve requests.

use super::fair::Permit;
use crate::error::Result;
use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    thread::available_parallelism,
};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    task::JoinHandle,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    /// Somebody is waiting for an answer.
    Interactive,
    /// The kernel takes the core from it as soon as a search wants one.
    Bulk,
}

struct SetOnDrop(Arc<AtomicBool>);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Counted once, as counting reads several of the kernel's files.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Lowers the priority of the calling thread. Only Linux can do that for one thread.
pub fn yield_to_searches() {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes no pointer, and a failure leaves the priority as it was.
    unsafe {
        libc::setpriority(libc::PRIO_PROCESS, 0, 15);
    }
}

/// A thread cannot raise its priority again, so bulk work has threads of its own.
static BULK: LazyLock<Runtime> = LazyLock::new(|| {
    let built = Builder::new_multi_thread().thread_name("bulk").on_thread_start(yield_to_searches).build();
    built.expect("the system starts a thread for each core")
});

struct AbortOnDrop<T>(JoinHandle<T>);

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Polls `work` on the bulk threads, so that what it does between its waits holds up no request. Its sockets,
/// timers and tasks still belong to the caller's runtime, where searches can share them.
pub async fn aside<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    let (runtime, mut work) = (Handle::current(), Box::pin(work));
    let mut running = AbortOnDrop(BULK.spawn(std::future::poll_fn(move |context| {
        let _entered = runtime.enter();
        work.as_mut().poll(context)
    })));
    Ok((&mut running.0).await?)
}

/// `turn` is held until the work has really ended. `work` is given a flag that is set once nobody waits for it.
pub async fn run<T: Send + 'static>(
    priority: Priority,
    turn: Option<Permit>,
    work: impl FnOnce(&AtomicBool) -> Result<T> + Send + 'static,
) -> Result<T> {
    let threads = if priority == Priority::Bulk { BULK.handle().clone() } else { Handle::current() };
    let abandon = SetOnDrop(Arc::default());
    let is_abandoned = abandon.0.clone();
    let running = threads.spawn_blocking(move || {
        let _turn = turn;
        work(&is_abandoned)
    });
    running.await?
}
