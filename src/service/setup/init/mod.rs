//! Looks at a repository's files and proposes a ringctl.toml for them.
//!
//! `siblings` finds the folders that hold environments, and `columns` makes patterns of what lies
//! in them; `lookalikes` makes patterns where no name helps. `candidates` chooses among them all.
//! From the chosen ones follow the `models`, their `rings` and their `other_files`.

mod candidates;
mod columns;
mod contents;
mod draft;
pub mod evidence;
mod fields;
mod guess;
mod lookalikes;
mod models;
mod names;
mod other_files;
mod rings;
mod schemas;
mod siblings;
mod tree;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use self::draft::Draft;
pub use self::guess::Guess;
use self::models::{ExcludedFor, Models};
use crate::config::Config;
use crate::config::pattern::Pattern;
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::fleet::links;
use crate::service::validation;
use crate::state::World;
use crate::words::count;

/// How many of the latest commits say which files people work on.
pub const COMMITS: usize = 300;

pub struct RepositoryFiles {
    pub files: Arc<dyn Files>,
    /// Where the config goes.
    pub file: String,
    /// Written down when main could not be found without it.
    pub branch: Option<String>,
    /// The paths that each of the latest commits touched.
    pub commits: Vec<Vec<String>>,
}

/// What the user has said, by flag or at a prompt. What is empty is looked for.
#[derive(Clone, Default)]
pub struct Answers {
    pub models: Vec<String>,
    /// The models that were found are the right ones.
    pub accepts_models: bool,
    pub rings: Vec<String>,
}

pub struct FoundLayout {
    pub text: String,
    /// The work tree as that config sees it.
    pub world: World,
    pub guesses: Vec<Guess>,
    /// What was seen and not taken, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// What `validate` will say of the models themselves, which no config can mend.
    pub warnings: Vec<Error>,
}

pub fn propose(repository: &RepositoryFiles, answers: &Answers) -> Result<FoundLayout> {
    let files = &*repository.files;
    let mut paths = files.list("", None)?;
    paths.retain(|path| *path != repository.file && !path.starts_with(".ringctl"));
    let mut draft = draft(repository, &paths, answers)?;
    let parse = |draft: &Draft<'_>| Config::parse(&repository.file, draft.text().as_bytes());
    let config = parse(&draft)?;
    for path in files.links("", None)?.into_keys() {
        if links::in_place_of_a_folder(&config, &path, "link").is_some() {
            draft.models.excluded.insert(globset::escape(&path), ExcludedFor::Link);
        }
    }
    let excluded = draft.models.excluded.iter();
    let mut left_out: Vec<_> =
        excluded.map(|(glob, reason)| (glob.clone(), reason.text().into())).collect();

    // A schema that refuses a model would make the config invalid from the start.
    let mut schemas = schemas::fitting(files, &paths, &draft.models).into_iter();
    let (world, findings) = loop {
        draft.schema = schemas.next();
        let world = World::load(Arc::new(parse(&draft)?), repository.files.clone())?;
        world.fleet.require_sound()?;
        let findings = validation::models(&world, &Vec::from_iter(world.fleet.targets()));
        let refused = findings.iter().filter(|item| {
            item.as_ref().is_ok_and(|validator_findings| !validator_findings.errors.is_empty())
        });
        let (path, why) = match draft.schema.map(|path| (path, world.schemas.validator(path))) {
            Some((path, Err(_))) => (path, "ringctl cannot use it as a schema".into()),
            Some((path, Ok(_))) if refused.clone().next().is_some() => {
                (path, format!("as a schema, it refuses {}", count(refused.count(), "model")))
            }
            _ => break (world, findings),
        };
        left_out.push((path.to_owned(), why));
    };
    let mut warnings = world.fleet.strays.clone();
    for found in findings {
        warnings.extend(found.map_or_else(
            |error| vec![error],
            |validator_findings| [validator_findings.errors, validator_findings.warnings].concat(),
        ));
    }
    warnings.dedup();
    Ok(FoundLayout { text: draft.text(), world, guesses: draft.guesses, left_out, warnings })
}

pub fn draft<'a>(
    repository: &'a RepositoryFiles,
    paths: &'a [String],
    answers: &Answers,
) -> Result<Draft<'a>> {
    let files = &*repository.files;
    let mut guesses = Vec::new();
    let mut named_apps = BTreeSet::new();
    let models = if answers.models.is_empty() {
        let choice = candidates::choose(files, paths, &repository.commits).ok_or_else(|| {
            Error::usage("found no JSON, YAML, TOML or HCL files that look like a fleet").offer(
                "say where the models are",
                "init",
                "--models 'rings/{ring}/{cell}.json'",
            )
        })?;
        if !answers.accepts_models {
            guesses.extend(choice.guess);
        }
        let (mut patterns, mut seen) = (Vec::new(), HashSet::new());
        for mut candidate in choice.taken {
            named_apps.extend(candidate.spell_out_apps());
            seen.extend(candidate.matches().into_iter().filter_map(|found| found.cell));
            patterns.push(candidate.pattern);
        }
        Models::find(files, paths, patterns, Some(&seen))?
    } else {
        let patterns = answers.models.iter().map(|text| Pattern::parse(text));
        Models::find(files, paths, patterns.collect::<Result<_>>()?, None)?
    };
    let lone_base = models.lone_base.iter();
    guesses.extend(
        lone_base
            .map(|(ring, cell)| Guess::LoneBase { ring: (*ring).into(), cell: (*cell).into() }),
    );
    let (mut rings, guess) = rings::find(&models);
    if answers.rings.is_empty() {
        guesses.extend(guess);
    } else {
        rings = rings::as_typed(&rings, &answers.rings)?;
    }
    let deployment_fields = fields::deployment_fields(models.all.iter().map(|model| &model.fields));
    if !deployment_fields.is_empty() && !deployment_fields.contains(&fields::USUAL_DEPLOYMENT_FIELD)
    {
        guesses.push(Guess::DeploymentFields(deployment_fields.clone()));
    }
    Ok(Draft {
        file: &repository.file,
        branch: repository.branch.as_deref(),
        others: other_files::find(paths, &models),
        schema: None,
        schema_urls: schemas::urls(paths, &models),
        models,
        named_apps,
        deployment_fields,
        rings,
        guesses,
    })
}
