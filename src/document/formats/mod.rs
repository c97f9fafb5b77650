//! A reader and a writer for each format. A reader gives a tree of byte spans, and a writer splices.

pub mod flow;
pub mod hcl;
pub mod json;
pub mod toml;
pub mod yaml;
