//! The pages. maud escapes whatever it is given, and each page only arranges the commands' reports.

pub mod cell;
pub mod cells;
pub mod change;
pub mod changes;
pub mod front;
pub mod layout;
pub mod log;
mod parts;
pub mod query;
pub mod site;
mod timeline;

pub const STYLE: &str = include_str!("style.css");
pub const SCRIPT: &str = include_str!("live.js");
pub const ICON: &str = include_str!("icon.svg");
