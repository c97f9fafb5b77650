//! Answers that write nothing: the preview, the forecast, drift, and whether a wait is over.

pub mod advice;
pub mod drift;
pub mod forecast;
pub mod lacks;
pub mod outlook;
pub mod preview;
pub mod preview_warnings;
pub mod previewed;
pub mod rehearsal;
pub mod rendered;
pub mod wait;
