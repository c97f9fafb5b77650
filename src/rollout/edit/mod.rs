//! Carries out a task on one cell's files, in memory, and checks the result.

pub mod banned;
pub mod cell_edit;
pub mod file_edit;
pub mod files;
pub mod membership;
pub mod outcome;
pub mod problems;
pub mod replay;
pub mod ring_choice;
pub mod whole_step;
