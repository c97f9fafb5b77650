//! Groups the cells into rings, and puts those in order.

use std::collections::{BTreeMap, BTreeSet};

use super::models::Models;
use super::names::Maturity;
use super::{Guess, fields, names};
use crate::config::name::Word;
use crate::config::pattern::Glob;
use crate::error::{Error, Result};
use crate::words::names as listed;

#[derive(Clone)]
pub struct FoundRing {
    pub name: String,
    pub cells: BTreeSet<String>,
    pub takes: Takes,
}

/// How a ring says which cells it holds.
#[derive(Clone, PartialEq)]
pub enum Takes {
    ItsFolder,
    /// The models in which this field has the ring's name.
    Where(&'static str),
    /// Its cells by name, which [`FoundRing::globs`] shortens.
    Names,
    Globs(Vec<String>),
}

/// The rings from the innermost, and what is unsure about them.
pub fn find(models: &Models<'_>) -> (Vec<FoundRing>, Option<Guess>) {
    let mut cells = BTreeMap::<String, Option<&str>>::new();
    for model in &models.all {
        let folder = cells.entry(models.name_of(model)).or_default();
        *folder = folder.or(model.ring);
    }
    let names: Vec<_> = cells.keys().map(String::as_str).collect();
    let mut rings = if cells.values().any(Option::is_some) || names::are_environments(&names) {
        by_folder_or_name(&cells)
    } else if let Some(rings) = by_field(models) {
        rings
    } else {
        return by_early_names(&names);
    };
    rings.sort_by_cached_key(|ring| (Position::of(&ring.name), ring.cells.len()));
    let why = doubt(&rings);
    let guess = why.map(|why| Guess::RingOrder { why, rings: names_of(&rings) });
    (rings, guess)
}

fn names_of(rings: &[FoundRing]) -> Vec<String> {
    rings.iter().map(|ring| ring.name.clone()).collect()
}

/// Where a ring goes, by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    Early(Maturity, Option<u64>),
    Numbered(u32),
    Production(Option<u64>),
    Unknown(Option<u64>),
}

impl Position {
    fn of(name: &str) -> Self {
        match (names::ring_number(name), Maturity::hinted_by(name)) {
            (Some(number), _) => Self::Numbered(number),
            (_, Some(stage)) if stage.is_production() => Self::Production(names::number(name)),
            (_, Some(stage)) => Self::Early(stage, names::number(name)),
            // `1-early` may be a ring or a layer of Terraform. Its number is still the best guess.
            (None, None) => {
                Self::Unknown(names::number(name).filter(|_| name.starts_with(char::is_numeric)))
            }
        }
    }
}

/// Why the order of the sorted rings may be wrong.
fn doubt(rings: &[FoundRing]) -> Option<String> {
    // Tier 1 may be the first, or the one that matters most.
    let is_numbered = |name: &str| names::ring_number(name).is_some() && !name.starts_with("tier");
    let is_unknown = |name: &&str| !Maturity::is_clear_from(name) && !is_numbered(name);
    let tellers = rings.iter().filter(|_| rings.len() > 1).flat_map(|ring| match ring.takes {
        Takes::Names => ring.cells.iter().map(String::as_str).collect(),
        _ => vec![ring.name.as_str()],
    });
    let unknown: Vec<_> = tellers.filter(is_unknown).collect();
    if !unknown.is_empty() {
        return Some(format!("nothing says for sure how far out {} should go", listed(&unknown)));
    }
    let unsure = rings.windows(2).find(|pair| {
        let [first, second] = [&pair[0].name, &pair[1].name];
        match (Position::of(first), Position::of(second)) {
            (Position::Early(one, _), Position::Early(other, _)) => one.level == other.level,
            (Position::Early(..), Position::Production(_)) => false,
            // Some teams count down, with production as ring 0.
            (Position::Numbered(one), Position::Numbered(other)) => {
                let stages = Maturity::of(first).zip(Maturity::of(second));
                one == other || stages.is_some_and(|(one, other)| one.level > other.level)
            }
            _ => true,
        }
    });
    let unsure =
        unsure.map(|pair| format!("{} could also come before {}", pair[1].name, pair[0].name));
    unsure.or_else(|| against_its_cells(rings))
}

/// Rings that go by number, though an inner one has the production cells.
fn against_its_cells(rings: &[FoundRing]) -> Option<String> {
    let holds_only = |ring: &FoundRing, fits: fn(Maturity) -> bool| {
        ring.cells.iter().all(|cell| Maturity::of(cell).is_some_and(fits))
    };
    let inner = rings.iter().position(|ring| holds_only(ring, Maturity::is_production))?;
    let outer = rings[inner..]
        .iter()
        .find(|ring| holds_only(ring, |maturity| !maturity.is_production()))?;
    Some(format!(
        "the cells of {} sound like production, and those of {} do not",
        rings[inner].name, outer.name
    ))
}

/// A cell is in the ring of its folder. Without one, cells of one stage word or number are a ring.
fn by_folder_or_name(cells: &BTreeMap<String, Option<&str>>) -> Vec<FoundRing> {
    const REST: &str = "rest";
    let mut rings = BTreeMap::<String, FoundRing>::new();
    for (cell, folder) in cells {
        let name = match (folder, names::ring_number(cell), Maturity::hinted_by(cell)) {
            (Some(folder), ..) => (*folder).to_owned(),
            _ if names::is_only_a_stage(cell) && names::plain_words(cell) <= 1 => cell.clone(),
            (_, Some(number), _) => number.to_string(),
            (.., Some(stage)) => stage.word.to_owned(),
            // Many words end in "int", so it counts only as in `euint` beside `euprod`.
            _ if cell
                .strip_suffix("int")
                .is_some_and(|item| cells.contains_key(&format!("{item}prod"))) =>
            {
                "int".to_owned()
            }
            _ => REST.to_owned(),
        };
        let empty =
            FoundRing { name: name.clone(), cells: BTreeSet::new(), takes: Takes::ItsFolder };
        let ring = rings.entry(name).or_insert(empty);
        ring.cells.insert(cell.clone());
        if folder.is_none() {
            ring.takes = Takes::Names;
        }
    }
    let mut rings: Vec<_> = rings.into_values().collect();
    for ring in rings.iter_mut().filter(|ring| ring.takes == Takes::Names) {
        // A ring of one cell is easier to remember by that cell's name.
        let is_misnamed = |cell: &&String| ring.name == REST || names::is_only_a_stage(cell);
        if let Some(cell) = ring.cells.first().filter(is_misnamed).filter(|_| ring.cells.len() == 1)
        {
            ring.name = cell.clone();
        }
    }
    rings
}

/// Rings by a field such as `env`, if every cell has it and its values are environments.
fn by_field(models: &Models<'_>) -> Option<Vec<FoundRing>> {
    let own: Vec<_> = models.all.iter().filter(|model| model.app.is_none()).collect();
    let cells: BTreeSet<_> = models.all.iter().map(|model| model.cell).collect();
    fields::ring_fields().filter(|_| own.len() == cells.len()).find_map(|field| {
        let mut groups = BTreeMap::<&str, BTreeSet<String>>::new();
        for model in &own {
            groups.entry(model.fields.rings.get(field)?).or_default().insert(model.cell.into());
        }
        let values: Vec<_> = groups.keys().copied().collect();
        let ring = |(name, cells): (&str, _)| FoundRing {
            name: name.into(),
            cells,
            takes: Takes::Where(field),
        };
        names::are_environments(&values).then(|| groups.into_iter().map(ring).collect())
    })
}

/// In a fleet that is not laid out by stage, the few cells that sound like tests go first.
fn by_early_names(cells: &[&str]) -> (Vec<FoundRing>, Option<Guess>) {
    let mut levels = BTreeMap::<usize, BTreeSet<String>>::new();
    for cell in cells {
        // In a long name, a stage word is more likely to mean something else.
        let stage = Maturity::of(cell)
            .filter(|maturity| !maturity.is_production() && names::plain_words(cell) <= 2);
        levels
            .entry(stage.map_or(usize::MAX, |maturity| maturity.level))
            .or_default()
            .insert((*cell).into());
    }
    let rings: Vec<_> = (levels.into_values().enumerate())
        .map(|(number, cells)| FoundRing { name: number.to_string(), cells, takes: Takes::Names })
        .collect();
    let early = rings.iter().rev().skip(1).rev().flat_map(|ring| ring.cells.iter().cloned());
    let guess = (cells.len() > 1).then(|| Guess::FirstCells { early: early.collect() });
    (rings, guess)
}

/// The rings as `--ring` gives them. Each is a ring that was found, a cell, or `NAME=GLOB,…`.
pub fn as_typed(found: &[FoundRing], typed: &[String]) -> Result<Vec<FoundRing>> {
    let mut left: BTreeSet<_> = found.iter().flat_map(|ring| ring.cells.iter().cloned()).collect();
    let mut rings = Vec::new();
    for word in typed {
        let mut ring = match (word.split_once('='), found.iter().find(|ring| ring.name == *word)) {
            (_, Some(ring)) => ring.clone(),
            (Some((name, globs)), _) => {
                let texts: Vec<_> = globs.split(',').map(|item| item.trim().to_owned()).collect();
                let mut cells = BTreeSet::new();
                for text in &texts {
                    let glob = Glob::try_from(Word::from(&**text)).map_err(|cause| {
                        Error::usage(format!("--ring {word}: {cause}")).hint(EXAMPLE)
                    })?;
                    let fitting: Vec<_> =
                        left.iter().filter(|cell| glob.matches(cell)).cloned().collect();
                    if fitting.is_empty() {
                        let error = Error::usage(format!(
                            "--ring {word}: no cell that is left is `{text}`"
                        ));
                        return Err(error.suggest(text, &left).hint(EXAMPLE));
                    }
                    cells.extend(fitting);
                }
                FoundRing { name: name.into(), cells, takes: Takes::Globs(texts) }
            }
            (None, None) if left.contains(word) => {
                FoundRing { name: word.clone(), cells: [word.clone()].into(), takes: Takes::Names }
            }
            (None, None) => {
                let known = names_of(found);
                return Err(Error::usage(format!("--ring {word}: no ring or cell has that name"))
                    .suggest(word, known.iter().chain(&left))
                    .hint(format!("the rings that were found are {}", known.join(", ")))
                    .hint(EXAMPLE));
            }
        };
        ring.cells.retain(|cell| left.remove(cell));
        rings.push(ring);
    }
    if left.is_empty() {
        return Ok(rings);
    }
    Err(Error::usage(format!("no --ring takes {}", listed(&Vec::from_iter(left))))
        .hint("name every ring, or end with --ring 'rest=*'"))
}

const EXAMPLE: &str =
    "give each ring from the innermost, as in --ring 'canary=eu-1,test-*' --ring 'rest=*'";

impl FoundRing {
    /// Globs for its cells, that take none of `later`. The outermost ring takes all that is left,
    /// so that a new cell starts where it does least harm.
    pub fn globs(&self, later: &[Self]) -> Vec<String> {
        const FEW: usize = 4;
        if later.is_empty() {
            return vec!["*".into()];
        }
        let mut left: Vec<_> = self.cells.iter().collect();
        let mut globs = Vec::new();
        let word = &self.name;
        let shapes = [format!("{word}-*"), format!("*-{word}"), format!("*-{word}-*")];
        for text in shapes.into_iter().filter(|_| self.cells.len() > FEW) {
            let Ok(glob) = Glob::try_from(Word::from(&*text)) else { continue };
            let takes_later =
                later.iter().flat_map(|ring| &ring.cells).any(|item| glob.matches(item));
            if !takes_later && left.iter().any(|cell| glob.matches(cell)) {
                left.retain(|cell| !glob.matches(cell));
                globs.push(text);
            }
        }
        globs.extend(left.into_iter().map(|cell| globset::escape(cell)));
        globs
    }
}
