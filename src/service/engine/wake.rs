//! A webhook's word that something has happened.

use std::sync::atomic::{AtomicBool, Ordering};

static WOKEN: AtomicBool = AtomicBool::new(false);

/// Has the engine of this process look at main and the forge now, or once more if it is looking.
pub fn wake() {
    WOKEN.store(true, Ordering::Relaxed);
}

/// Whether that has been asked for since the last call.
pub fn take() -> bool {
    WOKEN.swap(false, Ordering::Relaxed)
}
