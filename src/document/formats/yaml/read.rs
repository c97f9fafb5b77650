//! Turns the parser's events into data and spans, resolving aliases and merge keys.
//!
//! Events say where content is, but not where its dash or colon is. Only white space and comments
//! lie between, so a cursor that trails the events finds them.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle, Tag};
use serde_json::{Map, Value};

use super::scalar::plain_kind;
use crate::document::data::number_value;
use crate::document::limits;
use crate::document::limits::{MAX_BYTES, MAX_COPIES, MAX_DEPTH, Values};
use crate::document::splice::Lines;
use crate::document::tree::{Alias, DuplicateKey, Node, Rival, Style, Tree};
use crate::document::value_kind::ValueKind;
use crate::error::{Error, Result};

pub fn read(file: &str, text: &str) -> Result<Tree> {
    read_within(file, text, MAX_COPIES)
}

/// A file can hold many strings, so each has a limit on copies that goes by its size.
pub fn read_embedded(file: &str, text: &str) -> Result<Tree> {
    read_within(file, text, MAX_COPIES.min(4 * text.len()))
}

fn read_within(file: &str, text: &str, max_copies: usize) -> Result<Tree> {
    // Where a file ends inside a block scalar's text, the parsers in common use (libyaml and its
    // ports) add no line feed, and it is their reading that an edit must keep.
    let ends_in_text = !text[text.line_start(text.len())..].trim().is_empty();
    let options = granit_parser::options! {
        emit_anchor_events: true,
        block_scalar_eof_without_line_feed: ends_in_text,
    };
    let parser = Parser::new_from_str_with_options(text, options);
    let (anchors, tree) = (HashMap::new(), Tree::default());
    let (copied, values) = Default::default();
    Reader { file, text, parser, at: 0, anchors, copied, max_copies, values, tree }.documents()
}

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    /// The end of what has been read.
    at: usize,
    anchors: HashMap<usize, Anchored>,
    copied: Size,
    max_copies: usize,
    values: Values,
    tree: Tree,
}

struct Anchored {
    name: Range<usize>,
    value: Value,
    node: Node,
    size: Size,
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn of(node: &Node) -> Self {
        let own = if node.children.is_empty() { node.span.len() } else { 0 };
        let size = Self { values: 1, bytes: node.key.len() + own, depth: 0 };
        node.children.iter().map(Self::of).fold(size, |size, child| Self {
            values: size.values + child.values,
            bytes: size.bytes + child.bytes,
            depth: size.depth.max(child.depth + 1),
        })
    }
}

fn bytes(span: Span) -> Range<usize> {
    span.byte_range().unwrap_or_default()
}

impl<'a> Reader<'a> {
    fn fail(&self, error: Error, span: Range<usize>) -> Error {
        error.at(self.file, self.text, span)
    }

    fn syntax(&self, error: &ScanError) -> Error {
        let at = error.marker().byte_offset().unwrap_or_default();
        let error = match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => limits::too_deep(),
            kind => Error::refused(format!("invalid YAML: {kind}")),
        };
        self.fail(error, at..at + 1)
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        match self.parser.next_event() {
            Some(event) => event.map_err(|error| self.syntax(&error)),
            None => Err(self.fail(Error::refused("invalid YAML: it ends early"), self.at..self.at)),
        }
    }

    /// Moves past `indicator` if it comes next.
    fn pass(&mut self, indicator: char, needs_space: bool) -> bool {
        let at = self.text.skip_trivia(self.at);
        let found = self.text[at..].strip_prefix(indicator).is_some_and(|rest| {
            !needs_space || rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n'])
        });
        if found {
            self.at = at + 1;
        }
        found
    }

    fn documents(mut self) -> Result<Tree> {
        loop {
            match self.next()? {
                (Event::DocumentStart { explicit, .. }, span) => {
                    let marker = bytes(span);
                    if !self.tree.roots.is_empty() {
                        self.tree.breaks.push(self.text.line_start(marker.start));
                    }
                    if explicit {
                        self.at = marker.end;
                    }
                    let event = self.next()?;
                    let (root, node) = self.value(event, 0)?;
                    self.tree.roots.push(root);
                    self.tree.nodes.push(node);
                }
                (Event::DocumentEnd { .. }, span) if !span.is_empty() => self.at = bytes(span).end,
                (Event::StreamEnd { .. }, _) if self.tree.roots.is_empty() => {
                    let end = self.text.len();
                    return Ok(Tree::single((Value::Null, Node::new(ValueKind::Null, end..end))));
                }
                (Event::StreamEnd { .. }, _) => return Ok(self.tree),
                _ => {}
            }
        }
    }

    /// A node, counted against the limit.
    fn value(&mut self, event: (Event<'a>, Span), depth: usize) -> Result<(Value, Node)> {
        let opens = matches!(event.0, Event::SequenceStart { .. } | Event::MappingStart { .. });
        self.values.add(opens).map_err(|error| self.fail(error, bytes(event.1)))?;
        let (mut value, mut node) = self.node(event, depth)?;
        node.children.shrink_to_fit();
        value.as_array_mut().into_iter().for_each(Vec::shrink_to_fit);
        Ok((value, node))
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<(Value, Node)> {
        let range = bytes(span);
        if depth > MAX_DEPTH {
            return Err(self.fail(limits::too_deep(), range));
        }
        let anchor = match event.anchor_id() {
            Some(id) => Some((id, bytes(self.next()?.1))),
            None => None,
        };
        let tag_end = span.tag_span().map_or(0, |tag| bytes(tag).end);
        self.at = self.at.max(tag_end).max(anchor.as_ref().map_or(0, |(_, name)| name.end));
        let lead = self.at;
        let (value, mut node) = match event {
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, range, depth)?,
            Event::Scalar { value, style, tag, .. } => {
                self.scalar(value.into_owned(), style, tag.as_deref(), range)
            }
            Event::SequenceStart { style, .. } => self.list(style, range, depth)?,
            Event::MappingStart { style, .. } => self.map(style, range, depth)?,
            _ => return Err(self.fail(Error::refused("invalid YAML: expected a value"), range)),
        };
        node.lead = lead;
        self.at = node.span.end;
        if let Some((id, name)) = anchor {
            let size = Size::of(&node);
            self.charge(size, &name)?;
            self.anchors
                .insert(id, Anchored { name, value: value.clone(), node: node.clone(), size });
        }
        Ok((value, node))
    }

    fn charge(&mut self, size: Size, at: &Range<usize>) -> Result<()> {
        self.copied.values += size.values;
        self.copied.bytes += size.bytes;
        if self.copied.values > self.max_copies || self.copied.bytes > MAX_BYTES {
            return Err(self.fail(limits::too_many_copies(), at.clone()));
        }
        Ok(())
    }

    fn alias(&mut self, id: usize, span: Range<usize>, depth: usize) -> Result<(Value, Node)> {
        let size = self.anchors.get(&id).map(|anchored| anchored.size).unwrap_or_default();
        self.charge(size, &span)?;
        let Some(Anchored { name, value, node, .. }) = self.anchors.get(&id) else {
            return Err(self.fail(Error::refused("an alias inside its own anchor"), span));
        };
        if depth + size.depth > MAX_DEPTH {
            return Err(self.fail(limits::too_deep(), span));
        }
        self.tree.aliases.push(Alias { anchor: name.clone(), at: span.start });
        Ok((
            value.clone(),
            Node { children: vec![node.clone()], ..Node::new(ValueKind::Alias, span) },
        ))
    }

    fn scalar(
        &self,
        content: String,
        style: ScalarStyle,
        tag: Option<&Tag>,
        range: Range<usize>,
    ) -> (Value, Node) {
        let (content, span, layout) = match style {
            ScalarStyle::Plain { .. } if range.is_empty() => {
                (String::new(), self.at..self.at, Style::Inline)
            }
            ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => {
                let span = self.block_span(&content, range);
                (content, span, Style::Block)
            }
            _ => (content, range, Style::Inline),
        };
        let kind = match tag.map(Tag::core_suffix) {
            None if matches!(style, ScalarStyle::Plain { .. }) => plain_kind(&content),
            Some(Some("null" | "bool" | "int" | "float")) => plain_kind(&content),
            _ => ValueKind::String,
        };
        let value = match kind {
            ValueKind::Null => Value::Null,
            ValueKind::Bool => content.eq_ignore_ascii_case("true").into(),
            ValueKind::Number => number_value(&content),
            _ => content.into(),
        };
        (value, Node { style: layout, ..Node::new(kind, span) })
    }

    /// From a block scalar's header to the end of the last line that counts in its value.
    fn block_span(&self, content: &str, body: Range<usize>) -> Range<usize> {
        let (text, start) = (self.text, self.text.skip_trivia(self.at));
        let header = text[start..].split([' ', '\t', '\r', '\n']).next().unwrap_or_default();
        let last_line = content.trim_end_matches('\n').rsplit('\n').next().unwrap_or_default();
        let blanks_count =
            header.contains('+') || (!content.is_empty() && last_line.trim().is_empty());
        let written = text[..body.end.max(start)].trim_end_matches([' ', '\t', '\r', '\n']).len();
        let end = match body.end {
            _ if content.is_empty() => start + header.len(),
            _ if !blanks_count => text.line_end(written),
            end if end == text.len() && !text.ends_with('\n') => end,
            end => text.previous_end(end),
        };
        start..end.max(start + header.len())
    }

    fn list(
        &mut self,
        style: StructureStyle,
        open: Range<usize>,
        depth: usize,
    ) -> Result<(Value, Node)> {
        let flow = style == StructureStyle::Flow;
        if flow {
            self.at = open.end;
        }
        let (mut items, mut children) = (Vec::new(), Vec::new());
        let close = loop {
            let event = self.next()?;
            if matches!(event.0, Event::SequenceEnd { .. }) {
                break bytes(event.1);
            }
            if flow {
                self.pass(',', false);
            }
            let head = self.text.skip_trivia(self.at);
            if flow {
                self.at = head;
            } else {
                self.pass('-', true);
            }
            let (item, node) = self.value(event, depth + 1)?;
            items.push(item);
            children.push(Node { head, ..node });
        };
        Ok((items.into(), container(ValueKind::List, flow, open, close, children)))
    }

    fn map(
        &mut self,
        style: StructureStyle,
        open: Range<usize>,
        depth: usize,
    ) -> Result<(Value, Node)> {
        let flow = style == StructureStyle::Flow;
        if flow && self.text[open.clone()].starts_with('{') {
            self.at = open.end;
        }
        let mut fields = Map::new();
        let mut children = Vec::new();
        let (mut merges, mut extras) = (Vec::new(), Vec::new());
        // Where each key is among the children. Only a duplicate asks.
        let mut positions = HashMap::<String, usize>::new();
        let close = loop {
            let event = self.next()?;
            if matches!(event.0, Event::MappingEnd { .. }) {
                break bytes(event.1);
            }
            if flow {
                self.pass(',', false);
            }
            let head = self.text.skip_trivia(self.at);
            self.at = head;
            self.pass('?', true);
            let (name, key) = self.key(event, depth)?;
            let has_colon = self.pass(':', !flow);
            let event = self.next()?;
            let (value, node) = self.value(event, depth + 1)?;
            let style = if has_colon { node.style } else { Style::Omitted };
            let mut node = Node { head, key: key.clone(), style, ..node };
            // The space in `{a: }` must stay with the colon: libyaml cannot read `{a:, b: 1}`.
            if flow && has_colon && node.span.is_empty() && self.text[self.at..].starts_with(' ') {
                node.span = self.at + 1..self.at + 1;
            }
            if &self.text[key.clone()] == "<<" {
                merges.push((value, node));
            } else if let Some(hidden) = fields.insert(name.clone(), value) {
                if positions.len() < children.len() {
                    let known = positions.len();
                    positions.extend(fields.keys().cloned().zip(0..).skip(known));
                }
                node.rival = Some(Rival::Duplicate);
                extras.push(std::mem::replace(&mut children[positions[&name]], node));
                self.tree.duplicates.push(DuplicateKey { name, key, hidden });
            } else {
                children.push(node);
            }
        };
        let last_end = self.at;
        let mut node = container(ValueKind::Map, flow, open, close, children);
        // Of several `<<`, Helm lets the last win.
        for (value, merge) in merges.into_iter().rev() {
            self.inherit(&value, &merge, &mut fields, &mut node.children)?;
            extras.push(merge);
        }
        let first = extras.iter().map(|extra| extra.head).min();
        if let Some(first) = first.filter(|_| node.style != Style::Inline) {
            let own = node.children.iter().find(|child| !child.inherited);
            node.span = own.map_or(first, |child| child.head.min(first))..last_end;
        }
        node.children.extend(extras);
        Ok((fields.into(), node))
    }

    /// A key's name, which for a number or a boolean is its spelling.
    fn key(&mut self, event: (Event<'a>, Span), depth: usize) -> Result<(String, Range<usize>)> {
        match self.value(event, depth + 1)? {
            (Value::String(name), node) => Ok((name, node.span)),
            (Value::Array(_) | Value::Object(_), node) => {
                let error = Error::refused("a key that is a list or a map")
                    .hint("if this is a template's {{ … }}, put it in quotes or exclude the file");
                Err(self.fail(error, node.span))
            }
            (_, node) => Ok((self.text[node.target().span.clone()].to_owned(), node.span)),
        }
    }

    /// Adds the fields of the merged maps that `fields` lacks. An earlier map wins.
    fn inherit(
        &mut self,
        value: &Value,
        merge: &Node,
        fields: &mut Map<String, Value>,
        children: &mut Vec<Node>,
    ) -> Result<()> {
        let sources: Vec<_> = match value {
            Value::Array(maps) => maps.iter().zip(&merge.target().children).collect(),
            _ => vec![(value, merge)],
        };
        for (value, source) in sources {
            let Some(map) = value.as_object() else {
                let error = Error::refused("the merge key `<<` takes a map, or a list of maps");
                return Err(self.fail(error, merge.key.clone()));
            };
            let via = if source.kind == ValueKind::Alias { &source.span } else { &merge.key };
            self.charge(Size::of(source), via)?;
            for (name, node) in fields.keys().zip(children.iter_mut()) {
                if !node.inherited && node.head < merge.head && map.contains_key(name) {
                    node.rival = node.rival.or(Some(Rival::Merge));
                }
            }
            // So that many `<<` in a large map count against the limit too.
            self.charge(Size { values: fields.len() / 16, ..Size::default() }, via)?;
            for ((name, value), node) in map.iter().zip(&source.target().children) {
                if !fields.contains_key(name) {
                    fields.insert(name.clone(), value.clone());
                    let alias = Node::new(ValueKind::Alias, via.clone());
                    children.push(Node {
                        inherited: true,
                        children: vec![node.target().clone()],
                        ..alias
                    });
                }
            }
        }
        Ok(())
    }
}

fn container(
    kind: ValueKind,
    flow: bool,
    open: Range<usize>,
    close: Range<usize>,
    children: Vec<Node>,
) -> Node {
    let content =
        children.first().zip(children.last()).map(|(first, last)| first.head..last.span.end);
    let (style, span) = match (flow, close.is_empty()) {
        (true, false) => (Style::Inline, open.start..close.end),
        (true, true) => (Style::Pair, content.unwrap_or(open)),
        (false, _) => (Style::Block, content.unwrap_or(open.start..open.start)),
    };
    Node { style, children, ..Node::new(kind, span) }
}
