//! What differs between forges, and is known without a call.

pub struct Dialect {
    /// Where the API is, below the forge's address.
    pub api_path: &'static str,
    /// Whether the API of this host is at `api.HOST` instead.
    pub has_an_api_host: fn(&str) -> bool,
    /// Whether a project's path may be other than `owner/repository`.
    pub has_subgroups: bool,
    /// Sent with every call.
    pub headers: &'static [(&'static str, &'static str)],
    /// The query that asks for the first page of a list, as large as the forge gives it.
    pub first_page: &'static [(&'static str, u32)],
    /// Whether it wants a minute of rest after any call that it throttles without naming a time.
    pub wants_a_minutes_rest: bool,
    /// How many writes that can wait may be made within each length of time.
    pub write_limits: &'static [(std::time::Duration, usize)],
    /// How many pushes a minute it advises for one repository.
    pub pushes_a_minute: Option<usize>,
    pub hints: SetupHints,
}

/// How a person sets something up, in the forge's own terms.
pub struct SetupHints {
    pub to_make_a_token: Option<&'static str>,
    pub to_protect_main: &'static str,
    pub to_let_the_engine_push: &'static str,
}

impl SetupHints {
    pub const GENERAL: Self = Self {
        to_make_a_token: None,
        to_protect_main: "let only the engine's account and a break-glass group push and merge there",
        to_let_the_engine_push: "let its account push there",
    };
}

impl Dialect {
    pub const fn at(api_path: &'static str) -> Self {
        Self {
            api_path,
            has_an_api_host: |_| false,
            has_subgroups: false,
            headers: &[],
            first_page: &[("per_page", 100)],
            wants_a_minutes_rest: false,
            write_limits: &[],
            pushes_a_minute: None,
            hints: SetupHints::GENERAL,
        }
    }
}
