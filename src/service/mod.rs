//! Joins the pure decisions to the adapters: loads a `World`, submits a `Request`, runs the engine.

pub mod branch;
pub mod engine;
mod job_setup;
mod logs;
mod notifications;
mod pulse;
pub mod review;
pub mod secrecy;
pub mod serve;
mod session;
pub mod setup;
pub mod submit;
pub mod submitted;
pub mod validation;
pub mod wait;
pub mod worker;

pub use self::session::{Options, Session};
