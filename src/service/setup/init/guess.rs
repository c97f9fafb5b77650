//! What `init` could not tell for sure.

use crate::request::quote;
use crate::words::names;

#[derive(Clone)]
pub enum Guess {
    Models {
        taken: String,
        why: &'static str,
        others: Vec<String>,
    },
    RingOrder {
        why: String,
        rings: Vec<String>,
    },
    /// Nothing says what the rings are. The `early` cells were put first for their names.
    FirstCells {
        early: Vec<String>,
    },
    LoneBase {
        ring: String,
        cell: String,
    },
    /// These look like deployment fields, and are only suggested: naming one refuses every change
    /// that edits it along with another field, and may lower the approvals that a change needs.
    DeploymentFields(Vec<&'static str>),
}

impl Guess {
    /// One word for scripts.
    pub fn about(&self) -> &'static str {
        match self {
            Self::Models { .. } | Self::LoneBase { .. } => "models",
            Self::RingOrder { .. } | Self::FirstCells { .. } => "rings",
            Self::DeploymentFields(_) => "deployment_fields",
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Models { taken, why, .. } => format!("that the models are {taken}: {why}"),
            Self::RingOrder { why, .. } => format!("the order of the rings: {why}"),
            Self::FirstCells { early } if early.is_empty() => {
                "that all cells are one ring: nothing says which should go first".into()
            }
            Self::FirstCells { early } => {
                format!("that {} should go first: only a word in the name says so", names(early))
            }
            Self::LoneBase { ring, cell } => {
                format!("that {cell} is a cell in {ring}: that ring has no other folder")
            }
            Self::DeploymentFields(fields) => {
                format!(
                    "that no change is a deployment, though a change to {} may be one",
                    names(fields)
                )
            }
        }
    }

    /// How to give the answer.
    pub fn remedy(&self) -> String {
        match self {
            Self::Models { others, .. } if others.is_empty() => {
                "to name others, pass --models PATTERN".into()
            }
            Self::Models { others, .. } => {
                let flags = others.iter().map(|item| format!("--models {}", quote(item)));
                format!("to take others, pass {}", flags.collect::<Vec<_>>().join(", or "))
            }
            Self::RingOrder { rings, .. } => {
                let flags = rings.iter().map(|item| format!("--ring {}", quote(item)));
                format!("to confirm or change it, pass {}", flags.collect::<Vec<_>>().join(" "))
            }
            Self::FirstCells { .. } => {
                "to choose, pass --ring 'canary=CELL,CELL' --ring 'rest=*'".into()
            }
            Self::LoneBase { .. } => "if nothing is deployed from it, add it to `exclude`".into(),
            Self::DeploymentFields(_) => "if it is, add it to `deployment_fields`".into(),
        }
    }
}
