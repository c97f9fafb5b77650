//! Turns JSON into data and spans. serde_json judges the syntax, but tells no spans, so a walk
//! over the valid text finds them. That takes half the time of jsonc-parser's tree.

use std::ops::Range;

use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use crate::document::data::number_value;
use crate::document::limits;
use crate::document::limits::{MAX_DEPTH, MAX_VALUES, Values, duplicate_key};
use crate::document::tree::{Node, Tree};
use crate::document::value_kind::ValueKind;
use crate::error::{Error, Result};

const STRICT: ParseOptions = ParseOptions {
    allow_comments: false,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub fn read(file: &str, text: &str) -> Result<Tree> {
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let at = (lines.map(str::len).sum::<usize>() + error.column()).saturating_sub(1);
        let is_jsonc = serde_json::from_str::<IgnoredAny>(&crate::document::formats::json::commented::blanked(text)).is_ok();
        let hint = "to read comments and trailing commas, make it jsonc in `fleet.formats`, or pass `edit` --as jsonc";
        invalid(file, text, at..at + 1).hints(is_jsonc.then(|| hint.to_owned()))
    })?;
    Reader { file, text, at: 0, values: Values::default() }.value(0).map(Tree::single)
}

/// jsonc-parser knows the dialects that people mistake for JSON, and so can name the fault.
fn invalid(file: &str, text: &str, near: Range<usize>) -> Error {
    // Its tree knows no limit on values.
    if text.bytes().filter(|byte| b",[{".contains(byte)).count() > MAX_VALUES {
        return Error::refused("invalid JSON").at(file, text, near);
    }
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &STRICT) {
        Err(error) => match error.kind() {
            ParseErrorKind::NestingDepthExceeded => limits::too_deep(),
            kind => Error::refused(format!("invalid JSON: {kind}")),
        }
        .at(file, text, error.range().start..error.range().end),
        Ok(parsed) if parsed.value.is_none() => Error::refused("invalid JSON: it is empty")
            .hint("an empty object is {}")
            .at(file, text, 0..0),
        // Even when strict, it lets these through.
        Ok(_) => Error::refused("invalid JSON: a control character, or a space that is not ASCII")
            .at(file, text, near),
    }
}

/// A cursor in text whose syntax is known to be right.
struct Reader<'a> {
    file: &'a str,
    text: &'a str,
    at: usize,
    values: Values,
}

impl Reader<'_> {
    fn skip(&mut self, skips: impl Fn(u8) -> bool) {
        self.at += self.text.as_bytes()[self.at..].iter().take_while(|byte| skips(**byte)).count();
    }

    /// Moves to the next value, key or closing bracket, and returns its first byte.
    fn peek(&mut self) -> Option<u8> {
        self.skip(|byte| byte <= b' ' || byte == b',' || byte == b':');
        self.text.as_bytes().get(self.at).copied()
    }

    /// Moves past the end of the container, if that comes next.
    fn closes(&mut self) -> bool {
        let closes = matches!(self.peek(), Some(b']' | b'}'));
        self.at += usize::from(closes);
        closes
    }

    fn value(&mut self, depth: usize) -> Result<(Value, Node)> {
        let (first, start) = (self.peek(), self.at);
        if depth > MAX_DEPTH {
            return Err(limits::too_deep().at(self.file, self.text, start..start + 1));
        }
        let counted = self.values.add(matches!(first, Some(b'{' | b'[')));
        counted.map_err(|error| error.at(self.file, self.text, start..start + 1))?;
        let mut children = Vec::new();
        let (kind, value) = match first {
            Some(b'{') => (ValueKind::Map, self.fields(&mut children, depth + 1)?.into()),
            Some(b'[') => (ValueKind::List, self.items(&mut children, depth + 1)?.into()),
            Some(b'"') => (ValueKind::String, self.string()?.into()),
            _ => {
                self.skip(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
                match &self.text[start..self.at] {
                    "null" => (ValueKind::Null, Value::Null),
                    word @ ("true" | "false") => (ValueKind::Bool, (word == "true").into()),
                    number => (ValueKind::Number, number_value(number)),
                }
            }
        };
        children.shrink_to_fit();
        Ok((value, Node { children, ..Node::new(kind, start..self.at) }))
    }

    fn fields(&mut self, children: &mut Vec<Node>, depth: usize) -> Result<Map<String, Value>> {
        let mut fields = Map::new();
        self.at += 1;
        while !self.closes() {
            let head = self.at;
            let (name, key) = (self.string()?, head..self.at);
            self.values.add(false).map_err(|error| error.at(self.file, self.text, key.clone()))?;
            let (field, node) = self.value(depth)?;
            if fields.insert(name, field).is_some() {
                let name = self.text[key.clone()].trim_matches('"');
                return Err(duplicate_key(name).at(self.file, self.text, key));
            }
            children.push(Node { head, key, ..node });
        }
        Ok(fields)
    }

    fn items(&mut self, children: &mut Vec<Node>, depth: usize) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.at += 1;
        while !self.closes() {
            let (item, node) = self.value(depth)?;
            items.push(item);
            children.push(node);
        }
        items.shrink_to_fit();
        Ok(items)
    }

    fn string(&mut self) -> Result<String> {
        let (start, mut escapes) = (self.at, false);
        self.at += 1;
        loop {
            self.skip(|byte| byte != b'"' && byte != b'\\');
            if !self.text[self.at..].starts_with('\\') {
                break;
            }
            (self.at, escapes) = (self.at + 2, true);
        }
        self.at += 1;
        if !escapes {
            return Ok(self.text[start + 1..self.at - 1].to_owned());
        }
        // Half of a surrogate pair is right as syntax, and is no text.
        serde_json::from_str(&self.text[start..self.at])
            .map_err(|_| invalid(self.file, self.text, start..self.at))
    }
}
