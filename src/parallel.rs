//! Work on many cells, on every core.

use rayon::prelude::*;

/// Below this many cells, starting threads costs more than it saves.
const WORTH_THREADS: usize = 64;

/// `items.iter().map(work)`, on every core when there are many.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync + Send) -> Vec<R> {
    if items.len() < WORTH_THREADS {
        items.iter().map(work).collect()
    } else {
        items.par_iter().map(work).collect()
    }
}
