//! A file's scalar values, each with its path, in a form that is quick to count across a fleet.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde_json::Value;

use super::Document;

impl Document {
    /// A hash of each path with its scalar value, but for the values in `secret`. Each is there once.
    /// An item's place in its list is no part of its path, since models list the same things in any order.
    pub fn settings(&self, secret: &[String]) -> Vec<u64> {
        let mut found = Vec::new();
        for (document, root) in (0..).zip(self.roots()) {
            collect(root, document, secret, &mut found);
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

fn collect(value: &Value, path: u64, secret: &[String], found: &mut Vec<u64>) {
    let hasher = FixedState::default();
    match value {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, item)| collect(item, hasher.hash_one((path, key)), secret, found));
        }
        Value::Array(items) => {
            items.iter().for_each(|item| collect(item, hasher.hash_one(path), secret, found));
        }
        Value::String(text) if secret.contains(text) => {}
        Value::Number(number) if !secret.is_empty() && secret.contains(&number.to_string()) => {}
        scalar => found.push(hasher.hash_one((path, scalar))),
    }
}
