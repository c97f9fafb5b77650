//! A value apart from any file. Unlike `serde_json::Value`, it keeps how its numbers are spelled.

use serde_json::Value;

use super::value_kind::ValueKind;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Data {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    Date(String),
    List(Vec<Data>),
    Map(Vec<(String, Data)>),
}

impl Data {
    pub fn kind(&self) -> ValueKind {
        match self {
            Self::Null => ValueKind::Null,
            Self::Bool(_) => ValueKind::Bool,
            Self::Number(_) => ValueKind::Number,
            Self::String(_) => ValueKind::String,
            Self::Date(_) => ValueKind::Date,
            Self::List(_) => ValueKind::List,
            Self::Map(_) => ValueKind::Map,
        }
    }

    /// An empty container of this kind.
    pub fn empty(kind: ValueKind) -> Self {
        if kind == ValueKind::List { Self::List(Vec::new()) } else { Self::Map(Vec::new()) }
    }

    pub fn has_children(&self) -> bool {
        matches!(self, Self::List(items) if !items.is_empty())
            || matches!(self, Self::Map(fields) if !fields.is_empty())
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Number(text) => number_value(text),
            Self::String(text) | Self::Date(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::value).collect(),
            Self::Map(fields) => fields.iter().map(|(key, value)| (key, value.value())).collect(),
        }
    }

    /// A string's content, a number as spelled, and compact JSON for the rest.
    pub fn show(&self) -> String {
        match self {
            Self::Number(text) | Self::String(text) | Self::Date(text) => text.clone(),
            _ => self.json(),
        }
    }

    pub fn json(&self) -> String {
        self.json_with(",", ":")
    }

    /// JSON on one line.
    pub fn json_with(&self, comma: &str, colon: &str) -> String {
        let inner = |value: &Self| value.json_with(comma, colon);
        match self {
            Self::Null => "null".to_owned(),
            Self::Bool(value) => value.to_string(),
            Self::Number(text) if is_json_number(text) => text.clone(),
            Self::Number(text) => number_value(text).to_string(),
            Self::String(text) | Self::Date(text) => quote(text),
            Self::List(items) => {
                format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(comma))
            }
            Self::Map(fields) => {
                let field = |(key, value): &(String, Self)| quote(key) + colon + &inner(value);
                format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(comma))
            }
        }
    }

    /// Equal as JSON text, but for the order of keys. So 1.30 is not 1.3: it may be a version.
    pub fn same(&self, other: &Self) -> bool {
        self.matches(other, &|a, b| a == b || a.json() == b.json())
    }

    /// Equal as RFC 6902 has it, where numbers compare by value.
    pub fn equals(&self, other: &Self) -> bool {
        self.matches(other, &|a, b| match (a, b) {
            (Self::Number(a), Self::Number(b)) => match (a.parse::<i128>(), b.parse::<i128>()) {
                (Ok(one), Ok(other)) if !is_octal(a) && !is_octal(b) => one == other,
                _ => {
                    a == b
                        || number_value(a)
                            .as_f64()
                            .is_some_and(|a| number_value(b).as_f64() == Some(a))
                }
            },
            _ => a.json() == b.json(),
        })
    }

    fn matches(&self, other: &Self, scalars: &dyn Fn(&Self, &Self) -> bool) -> bool {
        fn sorted(fields: &[(String, Data)]) -> Vec<&(String, Data)> {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| key);
            fields
        }
        match (self, other) {
            (Self::List(a), Self::List(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.matches(b, scalars))
            }
            (Self::Map(a), Self::Map(b)) => {
                let mut pairs = sorted(a).into_iter().zip(sorted(b));
                a.len() == b.len() && pairs.all(|(a, b)| a.0 == b.0 && a.1.matches(&b.1, scalars))
            }
            _ => scalars(self, other),
        }
    }
}

/// A string in double quotes, with escapes that JSON, YAML and TOML all read alike.
pub fn quote(text: &str) -> String {
    let json = Value::from(text).to_string();
    if !json.contains(is_unprintable) {
        return json;
    }
    let escape = |c| if is_unprintable(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    json.chars().map(escape).collect()
}

/// Characters that some format forbids, or takes for a line break, unless they are escaped.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

pub fn is_json_number(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && text.ends_with(|c: char| c.is_ascii_digit())
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// The value of a number of any format. What JSON cannot hold, such as infinity, stays text.
pub fn number_value(spelling: &str) -> Value {
    match i64::from_str_radix(spelling, 8) {
        Ok(number) if is_octal(spelling) => number.into(),
        _ => decimal_value(spelling),
    }
}

/// `0644`, as YAML 1.1 has it, and Helm and Kubernetes with it.
pub fn is_octal(spelling: &str) -> bool {
    let digits = spelling.strip_prefix(['+', '-']).unwrap_or(spelling).strip_prefix('0');
    digits.is_some_and(|digits| !digits.is_empty() && digits.chars().all(|c| c.is_digit(8)))
}

/// The same where a leading zero means nothing.
pub fn decimal_value(spelling: &str) -> Value {
    if let Ok(number) = spelling.parse::<i64>() {
        return number.into();
    }
    let bare = spelling.replace('_', "");
    let whole = match bare.split_at_checked(2) {
        Some(("0x", digits)) => i128::from_str_radix(digits, 16),
        Some(("0o", digits)) => i128::from_str_radix(digits, 8),
        Some(("0b", digits)) => i128::from_str_radix(digits, 2),
        _ => bare.parse(),
    };
    let number = match whole {
        Ok(whole) => serde_json::Number::from_i128(whole),
        Err(_) => None,
    };
    number
        .or_else(|| serde_json::Number::from_f64(bare.parse().ok()?))
        .map_or_else(|| spelling.into(), Value::Number)
}
