//! Writes HCL values in the manner of the file. No other line is aligned anew.

use crate::document::data::{Data, is_unprintable};
use crate::document::formats::flow::Brackets;
use crate::document::mutation::{Mutation, MutationSite, inexact, sorted_position};
use crate::document::splice::{Lines, Splice};
use crate::document::tree::{Node, Slot, Style, View};
use crate::document::{Format, block_lines};
use crate::error::{Error, Result};

/// `text`, with nothing left that starts an interpolation or a directive.
pub fn escape_templates(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for (at, c) in text.char_indices() {
        // Readers disagree on `$$${`, so the sign before an escaped one is spelt out.
        let is_sign_before_template =
            ["$${", "%%{"].iter().any(|item| text[at..].starts_with(item));
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if is_unprintable(c) || is_sign_before_template => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    escape_templates(&quoted) + "\""
}

fn is_name(text: &str) -> bool {
    hcl_edit::Ident::try_new(text).is_ok()
}

/// The key of an object, where a few words have a meaning of their own.
fn key(text: &str) -> String {
    let is_bare = is_name(text) && !["for", "null", "true", "false"].contains(&text);
    if is_bare { text.to_owned() } else { quote(text) }
}

fn is_block(node: &Node) -> bool {
    matches!(node.style, Style::Section | Style::Implied)
}

pub fn splices(site: &MutationSite, mutation: &Mutation) -> Result<Vec<Splice>> {
    let writer = Writer::of(site);
    match mutation {
        Mutation::Replace(_) if is_block(site.view.node) => {
            Err(Error::refused("an HCL block is not replaced whole")
                .hint("set its attributes one by one"))
        }
        Mutation::Insert(..) if site.view.node.style == Style::Implied => {
            Err(Error::refused("an HCL block is not added").hint("write the block by hand first"))
        }
        Mutation::Replace(data) => Ok(writer.replace(data)),
        Mutation::Insert(Slot::Key(name), data) => Ok(vec![writer.add_field(name, data)?]),
        Mutation::Insert(slot, data) => Ok(vec![writer.add_item(site.previous(slot), data)]),
        Mutation::Remove => Ok(vec![writer.remove(site)]),
    }
}

struct Writer<'a> {
    view: View<'a>,
    text: &'a str,
    newline: &'a str,
    /// One level of indentation.
    unit: &'a str,
    is_root: bool,
}

impl<'a> Writer<'a> {
    fn of(site: &MutationSite<'a>) -> Self {
        let (view, text) = (site.view, site.view.text);
        let nested = site.root().node.children.iter().filter_map(|node| node.children.first());
        let mut units = nested
            .filter(|node| text.starts_line(node.head))
            .map(|node| text.indentation(node.head));
        let unit = units.find(|unit| !unit.is_empty()).unwrap_or("  ");
        let newline = text.newline(view.node.span.start);
        Self { view, text, newline, unit, is_root: site.parent().is_none() }
    }

    /// On one line, or given the `indent` of its first line, with each map on many.
    fn render(&self, data: &Data, indent: Option<&str>) -> String {
        match (data, indent) {
            (Data::String(text) | Data::Date(text), _) => quote(text),
            _ if !data.has_children() => data.show(),
            (Data::List(items), Some(_)) if !items.iter().any(Data::has_children) => {
                self.render(data, None)
            }
            (_, Some(indent)) => self.spread(data, indent),
            (Data::List(items), None) => {
                let items: Vec<_> = items.iter().map(|item| self.render(item, None)).collect();
                format!("[{}]", items.join(", "))
            }
            (Data::Map(fields), None) => {
                let field = |(name, data): &(String, _)| {
                    format!("{} = {}", key(name), self.render(data, None))
                };
                format!("{{ {} }}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
            }
            _ => data.show(),
        }
    }

    /// A container with a line for each entry.
    fn spread(&self, data: &Data, indent: &str) -> String {
        let inner = [indent, self.unit].concat();
        let value = |data| self.render(data, Some(&inner));
        match data {
            Data::List(items) => {
                self.enclose("[]", items.iter().map(|item| value(item) + ","), indent)
            }
            Data::Map(fields) => {
                let width = fields.iter().map(|(name, _)| key(name).chars().count()).max();
                let field = |(name, data): &(String, _)| {
                    format!("{} = {}", padded(key(name), width), self.render(data, Some(&inner)))
                };
                self.enclose("{}", fields.iter().map(field), indent)
            }
            _ => value(data),
        }
    }

    fn enclose(&self, brackets: &str, lines: impl Iterator<Item = String>, indent: &str) -> String {
        let Self { newline, unit, .. } = self;
        let lines: String = lines.map(|line| format!("{indent}{unit}{line}{newline}")).collect();
        format!("{}{newline}{lines}{indent}{}", &brackets[..1], &brackets[1..])
    }

    /// The indentation of the line that an entry has to itself.
    fn own_line(&self, entry: &Node) -> Option<&'a str> {
        self.text.starts_line(entry.head).then(|| self.text.indentation(entry.head))
    }

    fn replace(&self, data: &Data) -> Vec<Splice> {
        let (view, node) = (self.view, self.view.node);
        let written = match self.own_line(node) {
            Some(indent) if view.len() == 0 => self.render(data, Some(indent)),
            _ if data.has_children() && view.len() > 0 && view.source().contains('\n') => {
                self.spread(data, self.text.indentation(node.head))
            }
            _ => self.render(data, None),
        };
        let heredoc = match data {
            Data::String(text) if node.style == Style::Block => {
                block_lines::by_lines(view, text, escape_templates)
            }
            _ => None,
        };
        heredoc.into_iter().chain([Splice::new(node.span.clone(), written)]).collect()
    }

    fn add_item(&self, previous: Option<&Node>, data: &Data) -> Splice {
        let brackets = Brackets::of(self.view);
        if self.view.len() == 0 && !brackets.is_blank() {
            return brackets.insert_below_comments(&self.render(data, None), self.unit);
        }
        let is_spread = self.view.children().any(|item| item.source().contains('\n'));
        let item = self.render(data, brackets.indentation().filter(|_| is_spread));
        brackets.insert(previous, &item, " ")
    }

    fn add_field(&self, name: &str, data: &Data) -> Result<Splice> {
        let (view, text, newline) = (self.view, self.text, self.newline);
        let is_body = view.node.style == Style::Section;
        if is_body && !is_name(name) {
            return Err(Error::refused(format!("`{name}` cannot name an HCL attribute"))
                .hint("a name starts with a letter, and has only letters, digits, _ and -"));
        }
        let fields: Vec<_> = view.children().filter(|child| !is_block(child.node)).collect();
        let all_quoted = fields.iter().all(|child| text[child.node.head..].starts_with('"'));
        let key = match fields.first() {
            _ if is_body => name.to_owned(),
            Some(_) if all_quoted => quote(name),
            _ => key(name),
        };
        let Some(first) = fields.first() else { return self.first_field(&key, data) };
        let previous = sorted_position(&fields, name).checked_sub(1).map(|at| fields[at].node);
        let neighbour = previous.unwrap_or(first.node);
        let indent = self.own_line(neighbour);
        let entry = self.beside(neighbour, key) + &self.render(data, indent);

        let brackets = Brackets::of(view);
        let has_commas = fields.iter().any(|child| brackets.comma_after(child.node).is_some());
        match (indent, Format::Hcl.rest_of_line(text, neighbour.span.end)) {
            (Some(indent), Some(end)) if !has_commas => Ok(match previous {
                Some(_) => Splice::insert(end, [newline, indent, &entry].concat()),
                None => {
                    let above = Format::Hcl.above_comments(text, neighbour.head);
                    Splice::insert(above, [indent, &entry, newline].concat())
                }
            }),
            _ if !is_body => Ok(brackets.insert(previous, &entry, " ")),
            (_, Some(end)) => Ok(Splice::insert(
                end,
                [newline, text.indentation(neighbour.head), &entry].concat(),
            )),
            // A block of one line holds one attribute.
            _ => {
                let inside = text[view.node.span.start + 1..view.node.span.end - 1].trim();
                let lines = [inside.to_owned(), entry].into_iter();
                let block = self.enclose("{}", lines, text.indentation(view.node.head));
                Ok(Splice::new(view.node.span.clone(), block))
            }
        }
    }

    /// A key and its `=`, which stands below its neighbour's where there is room.
    fn beside(&self, neighbour: &Node, key: String) -> String {
        let gap = &self.text[neighbour.key.end..neighbour.span.start];
        match gap {
            "=" | ": " => key + gap,
            _ if gap.trim_start_matches(' ') == "= " && self.own_line(neighbour).is_some() => {
                let width = self.text[neighbour.head..neighbour.span.start].chars().count();
                let is_below = !self.text[neighbour.span.clone()].contains('\n');
                padded(key, width.checked_sub(3).filter(|_| is_below)) + " = "
            }
            _ => key + " = ",
        }
    }

    /// The first attribute of a body, or the first entry of an object.
    fn first_field(&self, key: &str, data: &Data) -> Result<Splice> {
        let (view, text, newline) = (self.view, self.text, self.newline);
        let entry = |indent| format!("{key} = {}", self.render(data, indent));
        if self.is_root {
            return Ok(match text.is_empty() || text.ends_with('\n') {
                true => Splice::insert(text.len(), entry(Some("")) + newline),
                false => Splice::insert(text.len(), [newline, &entry(Some(""))].concat()),
            });
        }
        let (brackets, indent) = (Brackets::of(view), text.indentation(view.node.head));
        let inner = [indent, self.unit].concat();
        let written = match self.own_line(view.node) {
            _ if view.len() > 0 => {
                let end =
                    Format::Hcl.rest_of_line(text, view.node.span.start + 1).ok_or_else(inexact)?;
                return Ok(Splice::insert(end, [newline, &inner, &entry(Some(&inner))].concat()));
            }
            _ if !brackets.is_blank() => {
                return Ok(brackets.insert_below_comments(&entry(None), self.unit));
            }
            Some(_) => self.enclose("{}", [entry(Some(&inner))].into_iter(), indent),
            None => format!("{{ {} }}", entry(None)),
        };
        Ok(Splice::new(view.node.span.clone(), written))
    }

    fn remove(&self, site: &MutationSite) -> Splice {
        let (node, text) = (self.view.node, self.text);
        let Some(parent) = site.parent().filter(|parent| is_block(parent.node)) else {
            return Brackets::of(site.parent().unwrap_or(self.view)).remove(node);
        };
        match Format::Hcl.rest_of_line(text, node.span.end).filter(|_| text.starts_line(node.head))
        {
            Some(end) => Splice::join(text, text.delete_lines(Some(node.head..end))),
            None if parent.source().starts_with('{') && parent.len() == 1 => {
                Brackets::of(parent).remove(node)
            }
            None => Splice::delete(node.head..node.span.end),
        }
    }
}

fn padded(mut key: String, width: Option<usize>) -> String {
    key += &" ".repeat(width.unwrap_or_default().saturating_sub(key.chars().count()));
    key
}
