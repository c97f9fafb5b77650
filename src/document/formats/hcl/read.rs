//! Turns hcl-edit's tree into data and spans.
//!
//! A block is a map below its type and each of its labels, and blocks that share them all are a
//! list, as in HCL's own JSON form.

use std::collections::HashMap;
use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, Object, ObjectKey};
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::template::Element;
use serde_json::{Map, Value};

use crate::document::data::decimal_value;
use crate::document::limits::{MAX_DEPTH, duplicate_key};
use crate::document::splice::Lines;
use crate::document::tree::{Node, Style, Tree};
use crate::document::value_kind::ValueKind;
use crate::document::{Format, limits};
use crate::error::{Error, Result};

/// hcl-edit compares each key of an object with all before it, and knows no limit on values.
const MAX_SEPARATORS: usize = 30_000;

type Read = (Value, Node);

pub fn read(file: &str, text: &str) -> Result<Tree> {
    let reader = Reader { file, text };
    if let Some((at, _)) = text.match_indices([',', '\n']).nth(MAX_SEPARATORS) {
        let message = format!("more than the limit of {MAX_SEPARATORS} lines and commas");
        return Err(reader.fail(Error::refused(message), at..at + 1));
    }
    let body = hcl_edit::parser::parse_body(text).map_err(|error| {
        let at = error.location().offset();
        let message = match error.message() {
            message if message.contains("redefined") => "duplicate key".to_owned(),
            message => format!("invalid HCL: {message}"),
        };
        reader.fail(Error::refused(message), at..at + 1)
    })?;
    reader.body(&body, 0..text.len(), 0).map(Tree::single)
}

/// Whether `source` is a value with no expression in it, and so no block either.
pub fn is_literal(source: &str) -> bool {
    fn is_plain(node: &Node) -> bool {
        node.kind != ValueKind::Expression && node.children.iter().all(is_plain)
    }
    read("value", &format!("v = {source}\n")).is_ok_and(|tree| tree.nodes.iter().all(is_plain))
}

fn span(of: &impl Span) -> Range<usize> {
    of.span().unwrap_or_default()
}

/// A map under construction.
#[derive(Default)]
struct Fields {
    values: Map<String, Value>,
    nodes: Vec<Node>,
}

/// The name of a block at `level`: its type, or else one of its labels.
fn name(block: &Block, level: usize) -> Option<&str> {
    match level.checked_sub(1) {
        None => Some(block.ident.as_str()),
        Some(label) => block.labels.get(label).map(|label| label.as_str()),
    }
}

/// The blocks by their name at `level`, in the order of the text.
fn grouped<'a>(blocks: &[&'a Block], level: usize) -> Vec<(&'a str, Vec<&'a Block>)> {
    let (mut groups, mut positions) = (Vec::<(_, Vec<_>)>::new(), HashMap::new());
    for &block in blocks {
        let name = name(block, level).unwrap_or_default();
        let position = *positions.entry(name).or_insert(groups.len());
        if position == groups.len() {
            groups.push((name, Vec::new()));
        }
        groups[position].1.push(block);
    }
    groups
}

fn implied(kind: ValueKind, children: Vec<Node>) -> Node {
    let start = children.iter().map(|child| child.head).min().unwrap_or_default();
    let end = children.iter().map(|child| child.span.end).max().unwrap_or_default();
    Node { style: Style::Implied, children, ..Node::new(kind, start..end) }
}

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
}

impl Reader<'_> {
    fn fail(&self, error: Error, span: Range<usize>) -> Error {
        error.at(self.file, self.text, span)
    }

    fn add(&self, fields: &mut Fields, name: &str, (value, node): Read) -> Result<()> {
        if fields.values.insert(name.to_owned(), value).is_some() {
            return Err(self.fail(duplicate_key(name), node.head..node.head + 1));
        }
        fields.nodes.push(node);
        Ok(())
    }

    fn body(&self, body: &Body, extent: Range<usize>, depth: usize) -> Result<Read> {
        let mut fields = Fields::default();
        for attribute in body.iter().filter_map(Structure::as_attribute) {
            // In a block of one line, the key has no span of its own.
            let head = span(attribute).start;
            let key = head..head + attribute.key.len();
            let (value, node) = self.value(&attribute.value)?;
            self.add(&mut fields, &attribute.key, (value, Node { head, key, ..node }))?;
        }
        for (name, blocks) in grouped(&body.blocks().collect::<Vec<_>>(), 0) {
            self.add(&mut fields, name, self.blocks(&blocks, 1, depth + 1)?)?;
        }
        let node = Node::new(ValueKind::Map, extent);
        Ok((fields.values.into(), Node { style: Style::Section, children: fields.nodes, ..node }))
    }

    /// Blocks that have the same names before `level`.
    fn blocks(&self, blocks: &[&Block], level: usize, depth: usize) -> Result<Read> {
        if depth > MAX_DEPTH {
            return Err(self.fail(limits::too_deep(), span(blocks[0])));
        }
        if blocks.iter().all(|block| name(block, level).is_some()) {
            let mut fields = Fields::default();
            for (name, blocks) in grouped(blocks, level) {
                self.add(&mut fields, name, self.blocks(&blocks, level + 1, depth + 1)?)?;
            }
            return Ok((fields.values.into(), implied(ValueKind::Map, fields.nodes)));
        }
        if let [block] = blocks {
            let Range { start: head, end } = span(*block);
            let named = block.labels.last().map_or(span(&block.ident), span);
            let open = Format::Hcl.skip_trivia(self.text, named.end);
            let (value, node) = self.body(&block.body, open..end, depth)?;
            return Ok((value, Node { head, key: head..named.end, ..node }));
        }
        let each = blocks.iter().map(|block| self.blocks(&[block], level, depth + 1));
        let (items, nodes): (Vec<_>, _) = each.collect::<Result<_>>()?;
        Ok((items.into(), implied(ValueKind::List, nodes)))
    }

    fn value(&self, expression: &Expression) -> Result<Read> {
        let extent = span(expression);
        let source = &self.text[extent.clone()];
        let node = |kind| Node::new(kind, extent.clone());
        Ok(match expression {
            Expression::Null(_) => (Value::Null, node(ValueKind::Null)),
            Expression::Bool(value) => ((*value.value()).into(), node(ValueKind::Bool)),
            Expression::Number(_) if source.parse::<f64>().is_ok() => {
                (decimal_value(source), node(ValueKind::Number))
            }
            // hcl-edit reads on to the next quote, and Terraform does not.
            Expression::String(_) if source.contains('\n') => {
                let error = Error::refused("invalid HCL: a quote is not closed on its line");
                return Err(self.fail(error, extent.start..extent.start + 1));
            }
            Expression::String(text) => (text.as_str().into(), node(ValueKind::String)),
            Expression::HeredocTemplate(heredoc) => {
                let content = self.heredoc(&heredoc.delimiter, extent.clone())?;
                if !heredoc.template.iter().all(|part| matches!(part, Element::Literal(_))) {
                    return Ok((content.into(), node(ValueKind::Expression)));
                }
                let content = content.replace("$${", "${").replace("%%{", "%{");
                (content.into(), Node { style: Style::Block, ..node(ValueKind::String) })
            }
            Expression::Array(items) => {
                let each = items.iter().map(|item| self.value(item));
                let (items, children): (Vec<_>, _) = each.collect::<Result<_>>()?;
                (items.into(), Node { children, ..node(ValueKind::List) })
            }
            Expression::Object(object) => {
                let fields = self.object(object)?;
                (fields.values.into(), Node { children: fields.nodes, ..node(ValueKind::Map) })
            }
            Expression::StringTemplate(_) => {
                (source[1..source.len() - 1].into(), node(ValueKind::Expression))
            }
            _ => (format!("${{{source}}}").into(), node(ValueKind::Expression)),
        })
    }

    fn object(&self, object: &Object) -> Result<Fields> {
        let mut fields = Fields::default();
        for (key, value) in object.iter() {
            let (value, mut node) = self.value(value.expr())?;
            (node.head, node.key) = (span(key).start, span(key));
            let name = match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(key) => {
                    let (name, key) = self.value(key)?;
                    // An entry whose key is computed could be any.
                    if key.kind == ValueKind::Expression {
                        let entry = &self.text[node.span.clone()];
                        let node = Node { kind: key.kind, children: Vec::new(), ..node };
                        let read = (format!("${{{entry}}}").into(), node);
                        self.add(&mut fields, name.as_str().unwrap_or_default(), read)?;
                        continue;
                    }
                    name.as_str().map_or_else(|| name.to_string(), str::to_owned)
                }
            };
            self.add(&mut fields, &name, (value, node))?;
        }
        Ok(fields)
    }

    /// The lines of a heredoc as Terraform reads them. hcl-edit differs on lines of blanks, on
    /// carriage returns and on where it ends.
    fn heredoc(&self, delimiter: &str, extent: Range<usize>) -> Result<String> {
        let text = self.text;
        let inside = text.get(text.next_line(extent.start)..text.line_start(extent.end));
        let lines = || inside.unwrap_or_default().split_inclusive('\n');
        let trailing = &text[extent.end..text.line_end(extent.end)];
        if !trailing.trim().is_empty() || lines().any(|line| line.trim() == delimiter) {
            let error = Error::refused("cannot tell where this heredoc ends")
                .hint("its last word must stand alone on its line; write an empty one as \"\"");
            return Err(self.fail(error, extent.start..extent.start + 2));
        }
        let is_blank = |line: &str| line.trim().is_empty();
        let margin = |line: &str| line.chars().take_while(|c| c.is_whitespace()).count();
        let least = lines().filter(|line| !is_blank(line)).map(margin).min().unwrap_or_default();
        let strip = if text[extent].starts_with("<<-") { least } else { 0 };
        Ok(lines()
            .flat_map(|line| line.chars().skip(if is_blank(line) { 0 } else { strip }))
            .collect())
    }
}
