//! The one thread pool, and the means to watch and stop work that runs on it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

struct ProcessPool {
    process: u32,
    pool: ThreadPool,
}

/// The pool of this process. A forked child has none of its parent's threads, so it gets its own.
pub fn pool() -> &'static ThreadPool {
    // Not a mutex: a fork could copy it in the locked state.
    static CURRENT: AtomicPtr<ProcessPool> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    loop {
        let seen = CURRENT.load(Ordering::Acquire);
        // SAFETY: the pointer is null or comes from `Box::into_raw` below, and once it has been
        // published it is never freed.
        if let Some(current) = unsafe { seen.as_ref() }.filter(|it| it.process == process) {
            return &current.pool;
        }
        let pool = ThreadPoolBuilder::new()
            .num_threads(configured_threads())
            .thread_name(|index| format!("lexigam-{index}"))
            .build()
            .expect("the system refused to start a thread");
        let fresh = Box::into_raw(Box::new(ProcessPool { process, pool }));
        if CURRENT.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: another thread published its pool first, so nothing else has seen this one.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

fn configured_threads() -> usize {
    let asked = std::env::var("POLARS_MAX_THREADS").ok().and_then(|value| value.parse().ok());
    asked.or_else(|| std::thread::available_parallelism().ok().map(usize::from)).unwrap_or(1)
}

pub fn threads() -> usize {
    pool().current_num_threads()
}

/// Runs the jobs and returns their results in order. A lone job stays on the calling thread.
pub fn map<J: Send, R: Send>(
    jobs: impl IntoIterator<Item = J>,
    run: impl Fn(J) -> R + Send + Sync,
) -> Vec<R> {
    let jobs: Vec<J> = jobs.into_iter().collect();
    if jobs.len() <= 1 {
        return jobs.into_iter().map(run).collect();
    }
    pool().install(|| jobs.into_par_iter().with_max_len(1).map(run).collect())
}

/// As `map`, but no job starts once the monitor has been stopped.
pub fn try_map<J: Send, R: Send>(
    jobs: impl IntoIterator<Item = J>,
    monitor: &Monitor,
    run: impl Fn(J) -> R + Send + Sync,
) -> Result<Vec<R>> {
    map(jobs, |job| monitor.check().map(|()| run(job))).into_iter().collect()
}

/// `0..len` in consecutive ranges of `size`.
pub fn ranges(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let size = size.max(1);
    (0..len).step_by(size).map(move |start| start..len.min(start + size))
}

/// Shared between a long job and whoever waits for it.
#[derive(Default)]
pub struct Monitor {
    stopped: AtomicBool,
    steps: AtomicUsize,
}

impl Monitor {
    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub fn check(&self) -> Result<()> {
        if self.stopped.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }

    pub fn advance(&self, steps: usize) {
        self.steps.fetch_add(steps, Ordering::Relaxed);
    }

    /// The steps made since the last call.
    pub fn take_steps(&self) -> usize {
        self.steps.swap(0, Ordering::Relaxed)
    }
}
