//! The words that say what to edit, shared by every command that edits.

use std::io::Read as _;

use clap::{ArgMatches, Command, FromArgMatches};

use crate::document::{DocSelector, Edit, Edits, MAX_BYTES, Patch, Substitution, Typing};
use crate::error::{Error, Result};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Edits")]
struct Words {
    /// Set each PATH to its VALUE. Paths look like a.b[0].c, images[name=app].tag, args[~text], apps[*].tag or /a/b/0
    #[arg(value_name = "PATH VALUE", allow_negative_numbers = true)]
    pairs: Vec<String>,
    /// Remove a field, or an item of a list
    #[arg(long, value_name = "PATH")]
    unset: Vec<String>,
    /// Add an item to a list, unless it is there already
    #[arg(long, num_args = 2, value_names = ["PATH", "VALUE"], allow_hyphen_values = true)]
    append: Vec<String>,
    /// Take an item out of a list, if it is there
    #[arg(long, num_args = 2, value_names = ["PATH", "VALUE"], allow_hyphen_values = true)]
    remove: Vec<String>,
    /// Replace OLD with NEW wherever it occurs in a string
    #[arg(long, num_args = 3, value_names = ["PATH", "OLD", "NEW"], allow_hyphen_values = true)]
    replace: Vec<String>,
    /// Replace every match of PATTERN in a string with NEW, in which $1 is the first group
    #[arg(long, num_args = 3, value_names = ["PATH", "PATTERN", "NEW"], allow_hyphen_values = true)]
    replace_regex: Vec<String>,
    /// Apply an RFC 6902 patch, written in JSON or YAML
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    patch: Vec<String>,
    /// Add a field that is missing, and its parents
    #[arg(long, conflicts_with = "if_present")]
    create: bool,
    /// Skip a file that lacks a path
    #[arg(long)]
    if_present: bool,
    /// Take every value as a string
    #[arg(long, conflicts_with = "json")]
    string: bool,
    /// Read every value as JSON
    #[arg(long)]
    json: bool,
    /// The document of a YAML file: a number from 0, or fields, as in kind=Deployment
    #[arg(long, value_name = "N|PATH=VALUE,…")]
    doc: Vec<String>,
}

const KINDS: [&str; 7] =
    ["pairs", "unset", "append", "remove", "replace", "replace_regex", "patch"];

/// Parsed like a derived `Args`, but it also knows in which order the edits were typed.
#[derive(Clone, Debug)]
pub struct EditArgs {
    words: Words,
    /// The position on the command line of each value of each of the [`KINDS`].
    positions: [Vec<usize>; KINDS.len()],
    doc_positions: Vec<usize>,
}

impl EditArgs {
    pub fn is_empty(&self) -> bool {
        self.positions.iter().all(Vec::is_empty)
    }

    /// The last PATH, when it lacks its VALUE. `replicas=3` is a slip, and no such path.
    pub fn unfinished(&self) -> Option<&str> {
        let pairs = &self.words.pairs;
        let is_slip = |path: &str| path.rsplit(']').next().is_some_and(|end| end.contains('='));
        pairs.last().map(String::as_str).filter(|path| pairs.len() % 2 == 1 && !is_slip(path))
    }

    /// Adds a PATH or a VALUE, as if it had been typed last.
    pub fn push(&mut self, word: String) {
        self.words.pairs.push(word);
        self.positions[0].push(usize::MAX);
    }

    /// Whether a path may be one that no cell has.
    pub fn allows_missing(&self) -> bool {
        self.words.create || self.words.if_present || !self.words.doc.is_empty()
    }

    /// The edits in the order typed, for a command that edits one document.
    pub fn edits(&self) -> Result<Edits> {
        let mut docs = self.docs()?;
        if docs.len() > 1 {
            return Err(
                Error::usage("--doc is given twice").hint("run the command once for each document")
            );
        }
        let list = self.each()?.into_iter().map(|(_, edit)| edit).collect();
        Ok(Edits { list, doc: docs.pop().map(|(_, doc)| doc), ..self.options() })
    }

    /// Each `--doc`, with its position on the command line.
    pub fn docs(&self) -> Result<Vec<(usize, DocSelector)>> {
        let each = self.doc_positions.iter().zip(&self.words.doc);
        each.map(|(position, typed)| Ok((*position, typed.parse()?))).collect()
    }

    /// Each edit with its position, in order. Reads the patch files.
    pub fn each(&self) -> Result<Vec<(usize, Edit)>> {
        let Words { pairs, unset, append, remove, replace, replace_regex, patch, .. } = &self.words;
        if pairs.len() % 2 == 1 {
            return Err(Error::usage("each PATH needs one VALUE, and one is left over")
                .hint("write `replicas 3`, not `replicas=3`, and quote a value that has spaces"));
        }
        type Build = fn(&[String]) -> Result<Edit>;
        let kinds: [(_, usize, Build); KINDS.len()] = [
            (pairs, 2, |item| Ok(Edit::Set { path: item[0].parse()?, value: item[1].clone() })),
            (unset, 1, |item| Ok(Edit::Unset { path: item[0].parse()? })),
            (append, 2, |item| Ok(Edit::Append { path: item[0].parse()?, value: item[1].clone() })),
            (remove, 2, |item| Ok(Edit::Remove { path: item[0].parse()?, value: item[1].clone() })),
            (replace, 3, |item| {
                Ok(Edit::Replace {
                    path: item[0].parse()?,
                    old: item[1].clone(),
                    new: item[2].clone(),
                })
            }),
            (replace_regex, 3, |item| {
                Substitution::pattern(&item[1], &item[2])?;
                Ok(Edit::ReplaceRegex {
                    path: item[0].parse()?,
                    pattern: item[1].clone(),
                    new: item[2].clone(),
                })
            }),
            (patch, 1, |item| read_patch(&item[0]).map(Edit::Patch)),
        ];
        let mut list = Vec::new();
        for ((words, count, build), positions) in kinds.into_iter().zip(&self.positions) {
            for (words, position) in words.chunks_exact(count).zip(positions.iter().step_by(count))
            {
                list.push((*position, build(words)?));
            }
        }
        list.sort_by_key(|(position, _)| *position);
        Ok(list)
    }

    /// What holds for every edit.
    pub fn options(&self) -> Edits {
        Edits {
            create: self.words.create,
            if_present: self.words.if_present,
            typing: match (self.words.string, self.words.json) {
                (true, _) => Typing::String,
                (_, true) => Typing::Json,
                _ => Typing::Infer,
            },
            ..Edits::default()
        }
    }
}

fn read_patch(file: &str) -> Result<Patch> {
    Patch::parse(file, &read_limited(file.as_ref())?)
}

/// A file's bytes, up to one more than a document may have.
pub(super) fn read_limited(file: &std::path::Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|opened| opened.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::usage(format!("cannot read {}: {error}", file.display())))?;
    Ok(bytes)
}

impl FromArgMatches for EditArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let positions = KINDS.map(|id| matches.indices_of(id).into_iter().flatten().collect());
        let doc_positions = matches.indices_of("doc").into_iter().flatten().collect();
        Ok(Self { words: Words::from_arg_matches(matches)?, positions, doc_positions })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl clap::Args for EditArgs {
    fn augment_args(command: Command) -> Command {
        Words::augment_args(command).next_help_heading(None)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
