//! Fills templates with a cell's values, escaped for where they go.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::Url;

use crate::config::template::{Template, TemplatePart, Variable};
use crate::document::Document;
use crate::error::{Error, Result};

pub const NOT_UNRESERVED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What templates can name for one cell.
pub struct Scope<'a> {
    /// `cell`, `ring` and the rest, as an object.
    pub facts: Value,
    pub model: &'a Document,
}

/// A program's arguments, and the environment variables that a shell script among them refers to.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Scope<'_> {
    /// A variable's value, and its text as the model spells it.
    pub fn lookup(&self, variable: &Variable) -> Result<(Cow<'_, Value>, String)> {
        let (value, spelling) = match &variable.field {
            Some(path) => (self.model.get(path), self.model.show(path)),
            None => (self.facts.get(&variable.name).map(Cow::Borrowed), None),
        };
        let value = value.filter(|value| !value.is_null()).ok_or_else(|| {
            Error::refused(format!("the model has no value for `{{{{ {} }}}}`", variable.name))
        })?;
        let text = value.as_str().map(str::to_owned).or(spelling);
        let text = text.unwrap_or_else(|| value.to_string());
        Ok((value, text))
    }

    pub fn text(&self, template: &Template) -> Result<String> {
        self.fill(template, |_, value| Ok(value))
    }

    pub fn header(&self, template: &Template) -> Result<String> {
        self.fill(template, |_, value| match value.contains(char::is_control) {
            true => Err("holds a control character, which no header can carry"),
            false => Ok(value),
        })
    }

    /// A variable at the very start is the address itself. Any other stays within its own part.
    pub fn url(&self, template: &Template) -> Result<Url> {
        let text = self.fill(template, |before, value| {
            let in_host = |(_, rest): (&str, &str)| !rest.contains(['/', '?', '#']);
            if before.is_empty() {
                Ok(value)
            } else if before.split_once("://").is_some_and(in_host) {
                let fits = value.chars().all(|c| c.is_alphanumeric() || "-._:[]".contains(c));
                fits.then_some(value).ok_or("is not a host name or port")
            } else if matches!(&*value, "." | "..") && !before.contains('?') {
                Err("would leave its place in the URL's path")
            } else {
                Ok(utf8_percent_encode(&value, NOT_UNRESERVED).to_string())
            }
        })?;
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| Error::refused(format!("`{template}` gives no http:// or https:// URL")))
    }

    /// For PromQL and JSONPath, which quote their strings alike.
    pub fn query(&self, template: &Template) -> Result<String> {
        self.fill(template, |before, value| {
            let Some((quote, at)) = open_quote(before, Syntax::Query) else {
                let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "_.:".contains(c));
                let fits = !value.is_empty() && is_word || value.parse::<f64>().is_ok();
                return fits.then_some(value).ok_or("is no name or number, so it needs quotes");
            };
            let is_pattern = before[..at].trim_end().ends_with('~');
            let value = if is_pattern { regex::escape(&value) } else { value };
            if quote == '`' {
                return (!value.contains('`')).then_some(value).ok_or("holds a backtick");
            }
            let escaped = value.chars().map(|c| match c {
                _ if c == quote || c == '\\' => format!("\\{c}"),
                _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
                _ => c.to_string(),
            });
            Ok(escaped.collect())
        })
    }

    /// One argument of a program, which a value cannot turn into an option.
    pub fn argument(&self, template: &Template) -> Result<String> {
        self.fill(template, |before, value| {
            let is_option = value.starts_with('-') && value.parse::<f64>().is_err();
            if before.is_empty() && is_option {
                Err("would be read as an option")
            } else {
                Ok(value)
            }
        })
    }

    /// The script of `sh -c` gets its values through the environment, so none is read as code.
    pub fn invocation(&self, templates: &[Template]) -> Result<Invocation> {
        let mut call = Invocation::default();
        for template in templates {
            let argument = if is_script(&call.argv) {
                self.fill(template, |before, value| {
                    let name = format!("RINGCTL_VALUE_{}", call.env.len() + 1);
                    call.env.push((name.clone(), value));
                    Ok(match open_quote(before, Syntax::Shell) {
                        Some(('"', _)) => format!("${{{name}}}"),
                        Some(_) => format!("'\"${{{name}}}\"'"),
                        None => format!("\"${{{name}}}\""),
                    })
                })
            } else {
                self.argument(template)
            };
            call.argv.push(argument?);
        }
        Ok(call)
    }

    /// `escape` gets the text so far and a value, and says why if the value cannot go there.
    fn fill(
        &self,
        template: &Template,
        mut escape: impl FnMut(&str, String) -> Result<String, &'static str>,
    ) -> Result<String> {
        let mut filled = String::new();
        for part in template.parts() {
            match part {
                TemplatePart::Text(text) => filled += text,
                TemplatePart::Variable(variable) => {
                    let escaped = escape(&filled, self.lookup(variable)?.1).map_err(|why| {
                        let name = &variable.name;
                        Error::refused(format!("in `{template}`, the value of `{name}` {why}"))
                    })?;
                    filled += &escaped;
                }
            }
        }
        Ok(filled)
    }
}

/// Whether the argument after these is the script of a shell.
fn is_script(argv: &[String]) -> bool {
    let is_shell = |word: &String| {
        matches!(word.rsplit('/').next(), Some("sh" | "bash" | "dash" | "ash" | "ksh" | "zsh"))
    };
    let is_dash_c = |word: &String| {
        word.strip_prefix('-').is_some_and(|flags| !flags.starts_with('-') && flags.contains('c'))
    };
    argv.iter().any(is_shell) && argv.iter().rfind(|word| *word != "--").is_some_and(is_dash_c)
}

#[derive(Clone, Copy)]
enum Syntax {
    Query,
    Shell,
}

/// The quote that is still open at the end of `text`, and where it opened.
fn open_quote(text: &str, syntax: Syntax) -> Option<(char, usize)> {
    // Within a `raw` quote, a backslash escapes nothing.
    let (quotes, raw) = match syntax {
        Syntax::Query => ("\"'`", '`'),
        Syntax::Shell => ("\"'", '\''),
    };
    let mut open = None;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match open {
            Some((quote, _)) if c == quote => open = None,
            Some((quote, _)) if quote == raw => {}
            _ if c == '\\' => drop(chars.next()),
            None if quotes.contains(c) => open = Some((c, at)),
            None if c == '#' && text[..at].chars().next_back().is_none_or(char::is_whitespace) => {
                chars.find(|(_, c)| *c == '\n');
            }
            _ => {}
        }
    }
    open
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with<T>(value: &str, text: &str, fill: impl Fn(&Scope, &Template) -> T) -> T {
        let json = serde_json::json!({ "v": value }).to_string();
        let model = Document::parse("a.json", json.as_bytes()).unwrap();
        fill(&Scope { facts: Value::Null, model: &model }, &text.parse().unwrap())
    }

    #[test]
    fn a_value_stays_in_its_part_of_a_url() {
        let url = |value, text| with(value, text, |scope, t| scope.url(t).map(String::from).ok());
        let filled = url("a/b?c#d e", "http://h/{{ model.v }}?q={{ model.v }}");
        assert_eq!(filled.unwrap(), "http://h/a%2Fb%3Fc%23d%20e?q=a%2Fb%3Fc%23d%20e");
        assert_eq!(url("http://h:1/a", "{{ model.v }}/up").unwrap(), "http://h:1/a/up");
        assert_eq!(url("h:1", "http://{{ model.v }}/up").unwrap(), "http://h:1/up");
        assert_eq!(url("other/", "http://{{ model.v }}.example.com"), None);
        assert_eq!(url("..", "http://h/cells/{{ model.v }}/up"), None);
        assert_eq!(url("file:///a", "{{ model.v }}"), None);
    }

    #[test]
    fn a_value_stays_in_its_string_of_a_query() {
        let query = |value, text| with(value, text, |scope, t| scope.query(t).ok());
        assert_eq!(query(r#"a"}\"#, r#"up{c="{{ model.v }}"}"#).unwrap(), r#"up{c="a\"}\\"}"#);
        assert_eq!(query("1.2", r#"up{c=~"{{ model.v }}.*"}"#).unwrap(), r#"up{c=~"1\\.2.*"}"#);
        assert_eq!(query("5m", r#"a{b="'"}[{{ model.v }}]"#).unwrap(), r#"a{b="'"}[5m]"#);
        assert_eq!(query("1 or vector(0)", "up > {{ model.v }}"), None);
    }

    #[test]
    fn a_value_cannot_become_an_option_or_a_second_header() {
        assert!(with("--all", "{{ model.v }}", |scope, t| scope.argument(t)).is_err());
        assert!(with("--all", "--name={{ model.v }}", |scope, t| scope.argument(t)).is_ok());
        assert!(with("a\r\nb: c", "{{ model.v }}", |scope, t| scope.header(t)).is_err());
    }

    #[test]
    fn go_templates_and_escaped_braces_are_left_alone() {
        let text =
            with("x", r#"{{.a}}{{end}} {{ "{{" }} {{{ model.v }}}"#, |scope, t| scope.text(t));
        assert_eq!(text.unwrap(), "{{.a}}{{end}} {{ {x}");
    }
}
