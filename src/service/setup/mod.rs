//! Getting a repository ready: `init`, `doctor` and the example fleet.

pub mod demo;
pub mod doctor;
pub mod init;
