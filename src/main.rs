//! ringctl rolls changes across a fleet of cells whose configuration lives in git.

mod check;
mod cli;
mod config;
mod digest;
mod disk;
mod document;
mod error;
mod fleet;
mod forge;
mod git;
mod health;
mod http;
mod mask;
mod notify;
mod parallel;
mod process;
mod report;
mod request;
mod rollout;
mod service;
#[cfg(test)]
mod simulator;
mod stage;
mod state;
mod validate;
mod words;

use std::process::ExitCode;

/// Parsing a model makes hundreds of small allocations, on every core at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            report::terminal::error(&error);
            ExitCode::from(error.kind as u8)
        }
    }
}
