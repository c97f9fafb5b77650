//! Changes that go through a forge. Most scenarios run on all three: on a real Gitea, and on
//! fakes of GitLab and GitHub.

/// Runs each scenario of a module on each forge. A push to Gitea costs a second, so those that
/// would ask nothing new of it come after a semicolon, and run on the fakes only.
macro_rules! on_every_forge {
    ($($scenario:ident),* $(; $($on_fakes:ident),*)? $(,)?) => {
        on_the_fakes!($($scenario),* $($(, $on_fakes)*)?);
        mod gitea {
            $(
                #[test]
                #[ignore = "needs Gitea: run .ci/forges"]
                fn $scenario() {
                    super::$scenario(std::sync::Arc::new(crate::forge::gitea::Gitea::new()));
                }
            )*
        }
    };
}

macro_rules! on_the_fakes {
    ($($scenario:ident),* $(,)?) => {
        mod gitlab {
            $(
                #[test]
                fn $scenario() {
                    super::$scenario(std::sync::Arc::new(crate::forge::fake::Fake::gitlab()));
                }
            )*
        }
        mod github {
            $(
                #[test]
                #[ignore = "the same again on a second fake: run .ci/forges"]
                fn $scenario() {
                    super::$scenario(std::sync::Arc::new(crate::forge::fake::Fake::github()));
                }
            )*
        }
    };
}

mod fake;
mod gitea;
mod host;
mod project;
mod wire;

mod amending;
mod answers;
mod approval;
mod asking;
mod ci;
mod commits;
mod damage;
mod doctor;
mod handing_over;
mod holds;
mod lone_reverts;
mod merging;
mod notices;
mod ordinary;
mod outages;
mod pipeline;
mod previews;
mod quiet;
mod released;
mod reverting;
mod rights;
mod runners;
mod serving;
mod settings;
mod setup;
mod steering;
mod teams;
mod terms;
mod traps;
mod vetoes;

/// For a test elsewhere that needs some forge.
pub fn on_a_fake() -> project::Project {
    project::Project::on(std::sync::Arc::new(fake::Fake::gitlab()))
}
