//! Joins the pure decisions to the adapters: loads a `World`, submits a `Request`, runs the engine.

pub mod adopt;
pub mod branch;
pub mod demo;
pub mod doctor;
pub mod engine;
mod notices;
pub mod review;
pub mod secrecy;
mod session;
pub mod submit;
pub mod validation;
pub mod wait;
mod workbench;
pub mod worker;

pub use session::{Options, Session};
