//! What people and scripts read. Its structs are the JSON contract, apart from the stored formats.

pub mod apps;
pub mod cells;
pub mod change;
pub mod comment;
pub mod diff;
pub mod doctor;
pub mod drift;
pub mod edit;
pub mod field;
pub mod forecast;
pub mod holds;
pub mod init;
pub mod log;
pub mod markdown;
pub mod notices;
pub mod preview;
pub mod quarantine;
pub mod show;
pub mod status;
pub mod steering;
mod table;
pub mod terminal;
pub mod ticker;
pub mod waiting;
pub mod words;
