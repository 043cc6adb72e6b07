//! Long calls: off the GIL, stopped by Ctrl-C, and reporting their progress.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use lexigam_core::parallel::{self, Monitor};
use lexigam_core::text::Text;
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Up to this many rows are done before anyone could press a key, and should not have to
/// queue for the pool.
const FEW_ROWS: usize = 1024;
/// A long text counts as a row for each so many bytes.
const ROW_BYTES: usize = 1024;

/// As `wait_for`, for work that is in proportion to its rows.
pub fn wait_for_rows<T: Send>(
    py: Python,
    rows: usize,
    job: impl FnOnce(&Monitor) -> lexigam_core::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| wait_if_long(rows, None, job))?.or_raise()
}

/// As `wait_for_rows`, from a thread that is detached already. The outer error is a signal's.
pub fn wait_for_texts<T: Send>(
    texts: &[Text],
    job: impl FnOnce(&Monitor) -> T + Send,
) -> PyResult<T> {
    wait_if_long(ordinary_rows(texts), None, job)
}

/// The rows of ordinary work that these texts amount to.
pub fn ordinary_rows(texts: &[Text]) -> usize {
    let bytes: usize = texts.iter().take(FEW_ROWS).map(Text::size).sum();
    texts.len().max(bytes / ROW_BYTES)
}

/// As `wait_for_texts`, for so many rows, and with the `progress` of `wait_for`.
pub fn wait_if_long<T: Send>(
    rows: usize,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&Monitor) -> T + Send,
) -> PyResult<T> {
    // Polars' own threads hear of no signal, and must not queue for the GIL to learn that.
    // SAFETY: this reads a thread-local pointer, and Python allows it without the GIL.
    if rows <= FEW_ROWS || unsafe { pyo3::ffi::PyGILState_GetThisThreadState() }.is_null() {
        return Ok(job(&Monitor::default()));
    }
    Python::attach(|py| wait_for(py, progress, |monitor| Ok(job(monitor))))
}

/// Runs `job` on the pool while this thread handles signals and calls `progress(steps)`.
pub fn wait_for<T: Send>(
    py: Python,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&Monitor) -> lexigam_core::Result<T> + Send,
) -> PyResult<T> {
    let monitor = Monitor::default();
    let attend = |py: Python| {
        py.check_signals()?;
        progress.map_or(Ok(()), |progress| progress.call1(py, (monitor.take_steps(),)).map(drop))
    };
    let result = py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        let monitor = &monitor;
        parallel::pool().in_place_scope(|scope| {
            scope.spawn(move |_| drop(sender.send(job(monitor))));
            loop {
                match receiver.recv_timeout(Duration::from_millis(50)) {
                    Ok(result) => return result.or_raise(),
                    // The job panicked, and leaving the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(lexigam_core::Error::Interrupted).or_raise();
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(attend).inspect_err(|_| monitor.stop())?
                    }
                }
            }
        })
    })?;
    attend(py)?;
    Ok(result)
}
