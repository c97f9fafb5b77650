//! What kind of value a node or some data is.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Null,
    Bool,
    Number,
    String,
    /// A TOML date or time. Its data is a string.
    Date,
    List,
    Map,
    /// A YAML alias. Its one child is a copy of the node that it stands for.
    Alias,
    /// What HCL computes. Its data is a string, as HCL's JSON form has it: `${local.size}`.
    Expression,
}

impl ValueKind {
    pub fn is_container(self) -> bool {
        matches!(self, Self::List | Self::Map)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Date => "a date or time",
            Self::List => "a list",
            Self::Map => "a map",
            Self::Alias => "an alias",
            Self::Expression => "an expression",
        }
    }
}
