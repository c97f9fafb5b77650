//! `--app` on the commands that list.

use super::ask;
use crate::error::Result;
use crate::report::apps::Selection;
use crate::state::World;

#[derive(clap::Args)]
pub struct OnlyApps {
    /// Only this app; may be repeated
    #[arg(long = "app", value_name = "APP")]
    apps: Vec<String>,
}

impl OnlyApps {
    pub fn selection(&self, world: &World) -> Result<Selection> {
        ask::apps(world, &self.apps).map(Selection)
    }
}
