//! The words of `update` that say which file and which cells each edit is for, and what to copy.

use clap::{ArgMatches, Command, FromArgMatches};

use super::edit_args::EditArgs;
use crate::document::DocSelector;
use crate::error::{Error, Result};
use crate::fleet::FileRef;
use crate::rollout::cell::parts;
use crate::rollout::decide::copy::{TypedEdit, Wanted};
use crate::state::{Part, World};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Edits")]
struct ScopeWords {
    /// Set PATH to the value that the source holds now
    #[arg(long, value_name = "PATH")]
    copy: Vec<String>,
    /// Copy this file or folder as the source holds it now
    #[arg(long, value_name = "NAME")]
    copy_file: Vec<String>,
    /// Edit another file: one beside the model, a pattern with {cell}, or a shared one. Given several times, each covers the edits after it
    #[arg(long, value_name = "NAME")]
    file: Vec<String>,
    /// After a --file: the edits after this are in the model again
    #[arg(long, num_args = 0, default_missing_value = "")]
    model: Vec<String>,
    /// The edits after this are only for this ring or cell
    #[arg(long = "for", value_name = "RING|CELL")]
    scope: Vec<String>,
}

const FLAGS: [&str; 5] = ["copy", "copy_file", "file", "model", "scope"];

/// Parsed like a derived `Args`, but it also knows in which order the words were typed.
#[derive(Clone, Debug)]
pub struct ScopedEdits {
    pub edits: EditArgs,
    words: ScopeWords,
    /// The position on the command line of each value of each of the [`FLAGS`].
    positions: [Vec<usize>; FLAGS.len()],
}

enum Word {
    For(Part),
    File(FileRef),
    Doc(DocSelector),
    Edit(Wanted),
    CopyFile(String),
}

impl ScopedEdits {
    pub fn copies(&self) -> bool {
        !(self.words.copy.is_empty() && self.words.copy_file.is_empty())
    }

    /// Whether none of its own words was typed.
    pub fn is_plain(&self) -> bool {
        self.positions.iter().all(Vec::is_empty)
    }

    fn in_order(&self, world: &World) -> Result<Vec<Word>> {
        let ScopeWords { copy, copy_file, file, model, scope } = &self.words;
        type Build<'a> = &'a dyn Fn(&str) -> Result<Word>;
        let flags: [(_, Build); FLAGS.len()] = [
            (copy, &|path| Ok(Word::Edit(Wanted::Value(path.parse()?)))),
            (copy_file, &|name| Ok(Word::CopyFile(name.into()))),
            (file, &|name| Ok(Word::File(FileRef::Named(name.into())))),
            (model, &|_| Ok(Word::File(FileRef::Model))),
            (scope, &|name| parts::scope(world, name).map(Word::For)),
        ];
        let mut words = Vec::new();
        for ((typed, build), positions) in flags.into_iter().zip(&self.positions) {
            for (typed, position) in typed.iter().zip(positions) {
                words.push((*position, build(typed)?));
            }
        }
        words.extend(
            self.edits.each()?.into_iter().map(|(at, edit)| (at, Word::Edit(Wanted::Edit(edit)))),
        );
        words.extend(self.edits.docs()?.into_iter().map(|(at, doc)| (at, Word::Doc(doc))));
        words.sort_by_key(|(position, _)| *position);
        Ok(words.into_iter().map(|(_, word)| word).collect())
    }

    /// Each edit with its file, document and scope.
    pub fn typed(&self, world: &World) -> Result<Vec<TypedEdit>> {
        let mut words = self.in_order(world)?;
        // Given once, a file or a document covers every edit, wherever it stands.
        let only = |words: &mut Vec<Word>, is_it: fn(&Word) -> bool| {
            let position = words
                .iter()
                .position(is_it)
                .filter(|_| words.iter().filter(|word| is_it(word)).count() == 1);
            position.map(|position| words.remove(position))
        };
        let mut usual = Part::new(FileRef::Model, self.edits.options());
        if let Some(Word::File(file)) = only(&mut words, |word| matches!(word, Word::File(_))) {
            usual.file = file;
        }
        // Among several files, a document belongs to one.
        if !words.iter().any(|word| matches!(word, Word::File(_)))
            && let Some(Word::Doc(doc)) = only(&mut words, |word| matches!(word, Word::Doc(_)))
        {
            usual.edits.doc = Some(doc);
        }
        let (mut current, mut scopes, mut typed) = (usual, vec![Part::default()], Vec::new());
        // The flags that no edit has followed yet.
        let mut idle = Vec::new();
        for word in words {
            let (what, file) = match word {
                Word::Edit(what) => (what, current.file.clone()),
                Word::CopyFile(name) => (Wanted::File, FileRef::Named(name)),
                Word::For(scope) => {
                    // `--for a --for b` is for both.
                    scopes.retain(|_| idle.contains(&"--for"));
                    scopes.push(scope);
                    idle.push("--for");
                    continue;
                }
                Word::File(file) => {
                    if !idle.contains(&"--doc") {
                        current.edits.doc = None;
                    }
                    current.file = file;
                    expect_an_edit(&mut idle, "--file or --model")?;
                    continue;
                }
                Word::Doc(doc) => {
                    current.edits.doc = Some(doc);
                    expect_an_edit(&mut idle, "--doc")?;
                    continue;
                }
            };
            idle.clear();
            typed.extend(scopes.iter().map(|scope| TypedEdit {
                part: Part { file: file.clone(), edits: current.edits.clone(), ..scope.clone() },
                what: what.clone(),
            }));
        }
        idle.first().map_or(Ok(typed), |flag| Err(no_edit_after(flag)))
    }
}

fn expect_an_edit(idle: &mut Vec<&'static str>, flag: &'static str) -> Result<()> {
    if idle.contains(&flag) {
        return Err(no_edit_after(flag));
    }
    idle.push(flag);
    Ok(())
}

fn no_edit_after(flag: &str) -> Error {
    Error::usage(format!("no edit follows one {flag}")).hint(
        "each covers the edits after it, as in: --for staging replicas 2 --for prod replicas 8",
    )
}

impl FromArgMatches for ScopedEdits {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = FLAGS.map(|id| matches.indices_of(id).into_iter().flatten().collect());
        let (edits, words) =
            (EditArgs::from_arg_matches(matches)?, ScopeWords::from_arg_matches(matches)?);
        Ok(Self { edits, words, positions })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl clap::Args for ScopedEdits {
    fn augment_args(command: Command) -> Command {
        ScopeWords::augment_args(EditArgs::augment_args(command)).next_help_heading(None)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
