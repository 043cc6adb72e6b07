//! Threads that stay awake between the phases of a batch, which are shorter than a wake-up.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPoolBuilder, Yield};

use crate::{Error, Result};

pub struct Team {
    helpers: usize,
}

/// Counts down when its holder is done, even by a panic.
struct Working<'a>(&'a AtomicUsize);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

fn help_while(working: &AtomicUsize) {
    while working.load(Ordering::Acquire) > 0 {
        if rayon::yield_now() != Some(Yield::Executed) {
            std::thread::yield_now();
        }
    }
}

impl Team {
    /// Runs `lead` with a team of `threads` in all, which ends with it.
    pub fn run<T: Send>(threads: usize, lead: impl FnOnce(&Self) -> Result<T> + Send) -> Result<T> {
        let team = Self { helpers: threads - 1 };
        if threads == 1 {
            return lead(&team);
        }
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        let pool = pool.map_err(|error| Error::Invalid(format!("threads={threads}: {error}")))?;
        let leading = &AtomicUsize::new(1);
        pool.scope(|scope| {
            let (_working, leader) = (Working(leading), rayon::current_thread_index());
            scope.spawn_broadcast(move |_, thread| {
                if Some(thread.index()) != leader {
                    help_while(leading);
                }
            });
            lead(&team)
        })
    }

    /// Each job goes to whichever thread is free, so a thread that is held up delays little.
    pub fn for_each<J>(&self, jobs: impl Iterator<Item = J> + Send, run: impl Fn(J) + Sync) {
        if self.helpers == 0 {
            return jobs.for_each(run);
        }
        let jobs = Mutex::new(jobs);
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || std::iter::from_fn(next).for_each(&run);
        let helping = AtomicUsize::new(self.helpers);
        rayon::in_place_scope(|scope| {
            for _ in 0..self.helpers {
                scope.spawn(|_| {
                    let _working = Working(&helping);
                    work();
                });
            }
            work();
            help_while(&helping);
        });
    }
}
