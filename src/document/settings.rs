//! A file's scalar values, each with its path, in a form that is quick to count across a fleet.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use serde_json::Value;

use super::Document;

impl Document {
    /// A hash of each path with its scalar value, but for the values in `secret`. Each is there once.
    pub fn settings(&self, secret: &[String]) -> Vec<u64> {
        let mut found = Vec::new();
        for (document, root) in (0..).zip(self.roots()) {
            collect(root, document, secret, &mut found);
        }
        found
    }
}

fn collect(value: &Value, path: u64, secret: &[String], found: &mut Vec<u64>) {
    let hasher = FixedState::default();
    match value {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, own)| collect(own, hasher.hash_one((path, key)), secret, found));
        }
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(at, own)| collect(own, hasher.hash_one((path, at)), secret, found));
        }
        Value::String(text) if secret.contains(text) => {}
        Value::Number(number) if !secret.is_empty() && secret.contains(&number.to_string()) => {}
        scalar => found.push(hasher.hash_one((path, scalar))),
    }
}
