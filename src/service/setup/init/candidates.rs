//! Ranks the patterns that could be the models, and puts together those that name the same cells.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::evidence::{Evidence, ModelPattern};
use super::names::Lead;
use super::tree::FolderTree;
use super::{Guess, columns, lookalikes, siblings};
use crate::config::pattern::{Match, Pattern, Placeholder};
use crate::fleet::files::Files;

pub struct ChosenModels<'a> {
    /// The likeliest first.
    pub taken: Vec<ModelPattern<'a>>,
    pub guess: Option<Guess>,
}

const MOST_RIVALS: usize = 4;

/// `commits` has the paths that each of the latest commits touched.
pub fn choose<'a>(
    files: &dyn Files,
    paths: &'a [String],
    commits: &[Vec<String>],
) -> Option<ChosenModels<'a>> {
    let tree = FolderTree::of(paths);
    let named =
        siblings::find(&tree).into_iter().flat_map(|siblings| columns::candidates(files, siblings));
    let mut all: Vec<_> = named.collect();
    let claimed: HashSet<_> = all
        .iter()
        .filter(|candidate| candidate.is_named())
        .flat_map(|candidate| candidate.paths.clone())
        .collect();
    all.extend(lookalikes::candidates(files, &tree, &claimed));

    let mut touched = HashMap::<&str, Vec<usize>>::new();
    for (commit, paths) in commits.iter().enumerate() {
        paths.iter().for_each(|path| touched.entry(path).or_default().push(commit));
    }
    all.sort_by_cached_key(|candidate| {
        let commits: BTreeSet<_> =
            candidate.paths.iter().filter_map(|path| touched.get(path)).flatten().collect();
        let weight = candidate.evidence.weight();
        let lead = candidate.pattern.text().rsplit('/').next().and_then(Lead::of);
        let size = candidate.paths.len();
        Reverse((size > 1, commits.len() * weight, weight, size, lead.is_some()))
    });

    let mut ranked = all.into_iter();
    let mut fleet = Together::default();
    let first = ranked.next()?;
    fleet.add(&first.matches());
    let (mut taken, mut rivals) = (vec![first], Vec::new());
    for other in ranked {
        match fleet.relation(&taken[0], &other) {
            PatternRelation::MoreModels => {
                fleet.add(&other.matches());
                taken.push(other);
            }
            PatternRelation::Rival if other.is_named() || !taken[0].is_named() => {
                rivals.push(other)
            }
            PatternRelation::Rival | PatternRelation::OtherFiles => {}
        }
    }
    rivals.retain(|candidate| candidate.paths.len() > 1);
    let guess = guess(&taken[0], &rivals[..rivals.len().min(MOST_RIVALS)]);
    Some(ChosenModels { taken, guess })
}

fn guess(first: &ModelPattern<'_>, rivals: &[ModelPattern<'_>]) -> Option<Guess> {
    let text = first.pattern.text();
    let mut others: Vec<_> =
        rivals.iter().map(|candidate| candidate.pattern.text().to_owned()).collect();
    let why = match first.evidence {
        Evidence::Shape => "these files are alike, but no name says that they are cells",
        Evidence::Parts => "each cell has several files, and any of them could be its model",
        Evidence::SomeRepeats => {
            others.splice(0..0, other_reading(&first.pattern));
            "some of these names repeat in each environment, as apps do, and some do not"
        }
        Evidence::Names if others.is_empty() => return None,
        Evidence::Names => "other files look like a fleet too",
    };
    Some(Guess::Models { taken: text.to_owned(), why, others })
}

/// The same pattern with apps for cells, or with cells for apps.
fn other_reading(pattern: &Pattern) -> Option<String> {
    let text = pattern.text();
    match (pattern.has(Placeholder::Ring), pattern.has(Placeholder::App)) {
        (true, false) => Some(text.replace("{cell}", "{app}").replace("{ring}", "{cell}")),
        (false, true) => Some(text.replace("{cell}", "{ring}").replace("{app}", "{cell}")),
        _ => None,
    }
}

enum PatternRelation {
    /// Other apps on the same cells, or other cells in the same tree.
    MoreModels,
    /// More files of targets that have a model.
    OtherFiles,
    Rival,
}

/// What the patterns that have been taken name.
#[derive(Default)]
struct Together<'a> {
    targets: HashSet<(Option<&'a str>, Option<&'a str>)>,
    cells: HashSet<Option<&'a str>>,
    rings: HashSet<&'a str>,
}

impl<'a> Together<'a> {
    fn add(&mut self, matches: &[Match<'a>]) {
        self.targets.extend(matches.iter().map(|other| (other.app, other.cell)));
        self.cells.extend(matches.iter().map(|other| other.cell));
        self.rings.extend(matches.iter().filter_map(|other| other.ring));
    }

    fn relation(&self, first: &ModelPattern<'_>, other: &ModelPattern<'a>) -> PatternRelation {
        let matches = other.matches();
        let most = |fits: &dyn Fn(&Match<'a>) -> bool| {
            matches.iter().filter(|item| fits(item)).count() * 2 >= matches.len()
        };
        let is_known = most(&|own| self.cells.contains(&own.cell));
        // As in overlays/dev beside overlays/prod/eu.
        let is_deeper_or_shallower = depthless(&first.pattern) == depthless(&other.pattern);
        if other.is_named()
            && !most(&|own| self.targets.contains(&(own.app, own.cell)))
            && (is_known || is_deeper_or_shallower)
        {
            PatternRelation::MoreModels
        } else if is_known || most(&|own| own.cell.is_some_and(|item| self.rings.contains(item))) {
            PatternRelation::OtherFiles
        } else {
            PatternRelation::Rival
        }
    }
}

fn depthless(pattern: &Pattern) -> String {
    pattern.text().replace("{ring}/", "").replace(".yml", ".yaml")
}
