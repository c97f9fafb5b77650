//! A stage's output, masked and bounded: its start is written as it comes, its end when it is over.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::disk::cannot_write;
use crate::error::Result;
use crate::mask::Mask;

const START: usize = 8 << 20;
const END: usize = 1 << 20;
const TAIL_LINES: usize = 20;
const TAIL_BYTES: usize = 2000;

type Sink<'a> = Box<dyn FnMut(&[u8]) + 'a>;

pub struct Log<'a> {
    sink: Sink<'a>,
    mask: &'a Mask,
    unmasked: Vec<u8>,
    total: usize,
    end: VecDeque<u8>,
}

impl<'a> Log<'a> {
    pub fn new(mask: &'a Mask, sink: impl FnMut(&[u8]) + 'a) -> Self {
        Self { sink: Box::new(sink), mask, unmasked: Vec::new(), total: 0, end: VecDeque::new() }
    }

    pub fn create(path: &Path, mask: &'a Mask) -> Result<Self> {
        let mut file = (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| File::create(path))
            .map_err(|cause| cannot_write(path, &cause))?;
        // A disk that fills up costs the log, which is better than a stage stopped halfway.
        Ok(Self::new(mask, move |bytes| drop(file.write_all(bytes))))
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.unmasked.extend_from_slice(bytes);
        self.keep(false);
    }

    /// Adds a line of ringctl's own.
    pub fn note(&mut self, text: &str) {
        self.write(format!("[ringctl] {text}\n").as_bytes());
    }

    /// Writes what was held back, and returns the last lines.
    pub fn finish(mut self) -> String {
        self.keep(true);
        let unwritten = self.total.saturating_sub(START);
        if unwritten > END {
            (self.sink)(format!("\n[ringctl] {} bytes left out\n", unwritten - END).as_bytes());
        }
        let end = self.end.make_contiguous();
        (self.sink)(&end[end.len().saturating_sub(unwritten)..]);
        tail(&String::from_utf8_lossy(end))
    }

    fn keep(&mut self, last: bool) {
        let bytes = self.mask.drain(&mut self.unmasked, last);
        let room = START.saturating_sub(self.total).min(bytes.len());
        if room > 0 {
            (self.sink)(&bytes[..room]);
        }
        self.total = self.total.saturating_add(bytes.len());
        self.end.extend(&bytes);
        self.end.drain(..self.end.len().saturating_sub(END));
    }
}

/// The last lines of some output, without colours or anything else that steers a terminal.
pub fn tail(output: &str) -> String {
    let output = output.trim_end();
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES))..];
    let plain = console::strip_ansi_codes(end);
    let lines: Vec<&str> = plain.lines().flat_map(|line| line.split('\r')).collect();
    let last = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
    last.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
