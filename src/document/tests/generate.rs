//! Random data, and random ways for a person to have written it.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::document::Format;

const KEYS: [&str; 12] =
    ["a", "b", "name", "id", "zone", "m-1", "x.y", "on", "é", "7", "two words", "Z"];
const STRINGS: [&str; 30] = [
    "app",
    "v1.2.3",
    "",
    " padded ",
    "1.30",
    "no",
    "null",
    "12:30",
    "2026-01-02",
    "a: b",
    "a #b",
    "x,y",
    "it's",
    "say \"hi\"",
    "back\\slash",
    "東京",
    "one\ntwo\n",
    "one\n\n# two",
    "end\n\n",
    "\ttab",
    "- x",
    "*star",
    "[0]",
    "0x1F",
    "1_000",
    "'''",
    "\u{7f}\u{85}",
    "https://a.example/b?c=d",
    "---",
    "cr\r\n",
];

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn key(rng: &mut Rng) -> &'static str {
    pick(rng, &KEYS)
}

/// Whether it can name an HCL attribute.
pub fn is_name(key: &str) -> bool {
    !["x.y", "7", "two words"].contains(&key)
}

pub fn value(rng: &mut Rng, format: Format, depth: usize) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 11 }) {
        0 if format != Format::Toml => Value::Null,
        0 | 1 => rng.bool().into(),
        2 => pick(rng, &[&json!(0), &json!(-17), &json!(2.5), &json!(8080)]).clone(),
        3..=5 => pick(rng, &STRINGS).into(),
        6 => (0..rng.u8(..4)).map(|_| value(rng, format, depth - 1)).collect(),
        7 => (0..rng.u8(1..3)).map(|_| map(rng, format, depth - 1)).collect(),
        _ => map(rng, format, depth - 1),
    }
}

pub fn map(rng: &mut Rng, format: Format, depth: usize) -> Value {
    (0..rng.u8(..5)).map(|_| (key(rng), value(rng, format, depth))).collect()
}

pub fn text(rng: &mut Rng, format: Format, data: &Value) -> String {
    let mut author =
        Author { indent: pick(rng, &[2, 4]), comments: format != Format::Json, rng, format };
    let mut text = match (format, data.as_object()) {
        (Format::Hcl, Some(fields)) => author.body(fields, 0),
        (Format::Toml, Some(fields)) => author.table(fields, ""),
        (Format::Yaml, Some(fields)) if !fields.is_empty() => {
            pick(author.rng, &["", "---\n", "# top\n\n"]).to_owned() + &author.block(data, 0)
        }
        _ => author.flow(data, 0) + "\n",
    };
    // A block scalar at the end would lose its last line feed.
    if rng.u8(..5) == 0 && !text.contains('|') {
        text.pop();
    }
    if rng.u8(..4) == 0 {
        text = text.replace('\n', "\r\n");
    }
    if rng.u8(..8) == 0 { format!("\u{feff}{text}") } else { text }
}

struct Author<'a> {
    rng: &'a mut Rng,
    format: Format,
    indent: usize,
    comments: bool,
}

impl Author<'_> {
    fn end_line(&mut self) -> String {
        let comment = self.comments && self.rng.u8(..4) == 0;
        let (open, close) = match self.format {
            Format::Jsonc => pick(self.rng, &[("// ", ""), ("/* ", " */")]),
            Format::Hcl => pick(self.rng, &[("", ""), ("// ", ""), ("/* ", " */")]),
            _ => ("", ""),
        };
        if comment { format!("  {open}# note {}{close}\n", self.rng.u32(..)) } else { "\n".into() }
    }

    fn above(&mut self, column: usize) -> String {
        match self.rng.u8(..8) {
            0 => "\n".into(),
            1 => format!("{:column$}# note {}\n", "", self.rng.u32(..)),
            _ => String::new(),
        }
    }

    fn string(&mut self, text: &str, is_key: bool) -> String {
        let word = ["a", "b", "name", "id", "zone", "m-1", "app"].contains(&text);
        let simple = !text.contains(|c: char| c == '\'' || c.is_control());
        match (self.format, self.rng.u8(..4)) {
            (Format::Yaml, 1..) if word => text.into(),
            (Format::Toml | Format::Hcl, 1..) if word && is_key => text.into(),
            (Format::Yaml | Format::Toml, 2..) if simple => format!("'{text}'"),
            _ => json!(text).to_string().replace('\u{7f}', "\\u007f").replace('\u{85}', "\\u0085"),
        }
    }

    fn flow(&mut self, data: &Value, column: usize) -> String {
        let inner = column + self.indent;
        let (open, close, entries): (_, _, Vec<_>) = match data {
            Value::String(text) => return self.string(text, false),
            Value::Array(items) => {
                ('[', ']', items.iter().map(|value| self.flow(value, inner)).collect())
            }
            Value::Object(fields) if self.format == Format::Toml => {
                let mut entries = Vec::new();
                fields
                    .iter()
                    .for_each(|(key, value)| self.statements("", key, value, &mut entries));
                ('{', '}', entries)
            }
            Value::Object(fields) => {
                let colon = if self.format == Format::Hcl { " = " } else { ": " };
                let field =
                    |(k, v): (&String, _)| self.string(k, true) + colon + &self.flow(v, inner);
                ('{', '}', fields.iter().map(field).collect())
            }
            _ => return data.to_string(),
        };
        if entries.is_empty() || self.rng.bool() {
            let pad = pick(self.rng, &["", "", " "]);
            return format!(
                "{open}{pad}{}{pad}{close}",
                entries.join(pick(self.rng, &[", ", ","]))
            );
        }
        let trailing = self.format != Format::Json && self.rng.bool();
        let commas = !(self.format == Format::Hcl && open == '{' && self.rng.bool());
        let mut text = format!("{open}{}", self.end_line());
        for (at, entry) in entries.iter().enumerate() {
            let comma = if commas && (trailing || at + 1 < entries.len()) { "," } else { "" };
            text += &format!("{:inner$}{entry}{comma}{}", "", self.end_line());
        }
        format!("{text}{:column$}{close}", "")
    }

    fn block(&mut self, data: &Value, column: usize) -> String {
        let entries: Vec<_> = match data {
            Value::Object(fields) => {
                fields.iter().map(|(k, v)| (self.string(k, true) + ":", v)).collect()
            }
            _ => data.as_array().unwrap().iter().map(|item| ("-".to_owned(), item)).collect(),
        };
        let mut text = String::new();
        for (opening, value) in entries {
            text += &format!("{}{:column$}{opening}", self.above(column), "");
            text += &self.block_value(value, column, opening == "-");
        }
        text
    }

    fn block_value(&mut self, value: &Value, column: usize, in_list: bool) -> String {
        let filled = value.as_array().is_some_and(|values| !values.is_empty())
            || value.as_object().is_some_and(|item| !item.is_empty());
        let inner = column + self.indent;
        let anchor = if self.rng.u8(..10) == 0 { " &unused" } else { "" };
        match value {
            Value::Null if self.rng.bool() => anchor.to_owned() + &self.end_line(),
            Value::String(text) if text.starts_with("one") && self.rng.bool() => {
                let header = if text.ends_with('\n') { "|" } else { "|-" };
                let lines: String =
                    text.lines().map(|line| format!("{:inner$}{line}\n", "")).collect();
                format!("{anchor} {header}{}{lines}", self.end_line())
            }
            _ if filled && self.rng.u8(..4) > 0 => {
                let flush = value.is_array() && !in_list && self.rng.bool();
                let below = self.block(value, if flush { column } else { inner });
                if in_list && !below.trim_start_matches(' ').starts_with(['#', '\n']) {
                    return below[column + 1..].to_owned();
                }
                format!("{anchor}{}{below}", self.end_line())
            }
            _ => format!("{anchor} {}{}", self.flow(value, inner), self.end_line()),
        }
    }

    /// HCL attributes and blocks.
    fn body(&mut self, fields: &Map<String, Value>, column: usize) -> String {
        let mut text = String::new();
        for (key, value) in fields {
            let block = value.as_object().filter(|inner| inner.keys().all(|key| is_name(key)));
            let rest = match block {
                Some(inner) if self.rng.bool() => {
                    let (end, body) = (self.end_line(), self.body(inner, column + self.indent));
                    format!("{{{end}{body}{:column$}}}{}", "", self.end_line())
                }
                _ => format!("= {}{}", self.flow(value, column), self.end_line()),
            };
            text += &format!("{}{:column$}{key} {rest}", self.above(column), "");
        }
        text
    }

    fn statements(&mut self, prefix: &str, key: &str, value: &Value, into: &mut Vec<String>) {
        let path = prefix.to_owned() + &self.string(key, true);
        match value.as_object().filter(|fields| !fields.is_empty() && self.rng.bool()) {
            Some(fields) => {
                fields.iter().for_each(|(k, v)| self.statements(&format!("{path}."), k, v, into))
            }
            None => into.push(format!("{path} = {}", self.flow(value, 0))),
        }
    }

    fn table(&mut self, fields: &Map<String, Value>, prefix: &str) -> String {
        let mut statements = Vec::new();
        let mut sections = String::new();
        for (key, value) in fields {
            let path = prefix.to_owned() + &self.string(key, true);
            let below = format!("{path}.");
            match value {
                Value::Object(fields) if self.rng.u8(..3) > 0 => {
                    let body = self.table(fields, &below);
                    if !body.starts_with("\n[") || self.rng.bool() {
                        sections += &format!("\n[{path}]{}", self.end_line());
                    }
                    sections += &body;
                }
                Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_object) => {
                    for fields in items.iter().filter_map(Value::as_object) {
                        sections += &format!(
                            "\n[[{path}]]{}{}",
                            self.end_line(),
                            self.table(fields, &below)
                        );
                    }
                }
                _ => self.statements("", key, value, &mut statements),
            }
        }
        self.rng.shuffle(&mut statements);
        let lines = statements
            .iter()
            .map(|line| format!("{}{line}{}", self.above(0).replace("\n", "#\n"), self.end_line()));
        lines.collect::<String>() + &sections
    }
}
