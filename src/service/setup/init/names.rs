//! What the name of a file or folder suggests that it is.

use crate::document::Format;

const CANARY: &str = "canary";
/// From the innermost. Within a line, the order is only the usual one.
const STAGES: [&[&str]; 5] = [
    &["local", "sandbox", "sbx", "dev", "develop", "development", "devnet"],
    &["test", "testing", "testnet", "tst", "qa", "int", "integration", "nonprod"],
    &["stage", "staging", "stg", "preprod", "uat", "acceptance"],
    &[CANARY],
    &["prod", "production", "prd", "live"],
];
/// Stage words that also count at the end of a longer word, as in `eudev`.
const ENDINGS: [&str; 5] = ["dev", "test", "staging", "uat", "prod"];
const RING_NOUNS: &str = "ring wave phase stage tier group batch r";
const CELL_NOUNS: &str = "cluster cell tenant site customer instance shard stamp node host";
const ENVIRONMENT_NOUNS: &str = "env environment overlay";
const AREA_NOUNS: &str = "region zone account datacenter fleet";
const APP_NOUNS: &str = "app application service component workload addon chart release project";
const REGIONS: &str = "us eu uk ap au ca sa asia europe emea apac amer east west north south \
    central northeast southeast eastus westus centralus northeurope westeurope";
const SHARED: &str =
    "base bases common shared global globals all default defaults envcommon modules";
const SAMPLES: &str = "template templates sample samples skeleton";
const ASIDE: &str = "docs doc documentation example examples test tests testdata fixtures e2e ci \
    crds schemas vendor node_modules flux-system";
/// Words that say what a file is for, and not whose it is.
const FILE_WORDS: &str = "values config configuration settings appsettings application env vars \
    variables params parameters overrides terraform auto helm";

fn has(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item.eq_ignore_ascii_case(word))
}

fn has_noun(list: &str, word: &str) -> bool {
    has(list, word) || word.strip_suffix('s').is_some_and(|one| has(list, one))
}

/// The runs of letters and of digits: `eu-west1` is `eu`, `west` and `1`.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_digits = rest.chars().next()?.is_ascii_digit();
        let end = rest.find(|c: char| !c.is_alphanumeric() || c.is_ascii_digit() != is_digits);
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(word)
    })
}

/// How far out a name sounds. An earlier stage sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Maturity {
    /// The order of two stages is sure only if this differs.
    pub level: usize,
    position: usize,
    pub word: &'static str,
}

impl Maturity {
    fn of_word(word: &str) -> Option<Self> {
        STAGES.iter().enumerate().find_map(|(level, item)| {
            let position = item.iter().position(|other| other.eq_ignore_ascii_case(word))?;
            Some(Self { level, position, word: item[position] })
        })
    }

    /// The outermost of its stage words, which is the safe one: `integration-hub-prod` is in
    /// production. But `prod-canary` comes before `prod`, and `staging-canary` is in staging.
    pub fn of(name: &str) -> Option<Self> {
        let (canary, others): (Vec<_>, Vec<_>) =
            Self::all_of(name).into_iter().partition(|maturity| maturity.word == CANARY);
        match others.into_iter().max() {
            Some(stage) if !stage.is_production() => Some(stage),
            stage => canary.first().copied().or(stage),
        }
    }

    /// Whether the name's stage words, canary aside, leave no doubt about its level.
    pub fn is_clear_from(name: &str) -> bool {
        let all = Self::all_of(name);
        let mut levels =
            all.iter().filter(|maturity| maturity.word != CANARY).map(|maturity| maturity.level);
        !all.is_empty() && levels.next().is_none_or(|first| levels.all(|item| item == first))
    }

    fn all_of(name: &str) -> Vec<Self> {
        let (mut earlier, mut stages) = ("", Vec::new());
        for word in words(name) {
            let (prefix, rest) = word.split_at_checked(3).unwrap_or_default();
            let negates = |prefix: &str| {
                Self::of_word(&format!("{prefix}prod")).filter(|_| !prefix.is_empty())
            };
            stages.extend(match Self::of_word(word) {
                Some(stage) if stage.is_production() => negates(earlier).or(Some(stage)),
                None if Self::of_word(rest).is_some_and(Self::is_production) => negates(prefix),
                stage => stage,
            });
            earlier = word;
        }
        stages
    }

    /// The same, or else a stage word that ends a longer word. That is a hint, and no more.
    pub fn hinted_by(name: &str) -> Option<Self> {
        Self::of(name).or_else(|| {
            let long = words(name).filter(|word| !has("latest contest attest fastest", word));
            let ending = |word: &str| ENDINGS.into_iter().find(|item| word.ends_with(item));
            long.filter_map(ending).find_map(Self::of_word)
        })
    }

    pub fn is_production(self) -> bool {
        self.level + 1 == STAGES.len()
    }
}

/// The number of `2`, `ring-2` or `02-canary`. That of `cell-02` is none.
pub fn ring_number(name: &str) -> Option<u32> {
    let mut words = words(name);
    let first = words.next()?;
    let number = if has(RING_NOUNS, first) { words.next()? } else { first };
    let is_bare = number == first && words.next().is_some() && Maturity::of(name).is_none();
    number.parse().ok().filter(|_| number.len() <= 2 && !is_bare)
}

/// The first number in a name.
pub fn number(name: &str) -> Option<u64> {
    words(name).find_map(|word| word.parse().ok())
}

/// Siblings are environments if they span two stage words or numbers, and 40% of them hold one.
pub fn are_environments(names: &[&str]) -> bool {
    let mark = |name: &&str| {
        Some((Maturity::hinted_by(name), ring_number(name))).filter(|item| *item != (None, None))
    };
    let marks: Vec<_> = names.iter().filter_map(mark).collect();
    marks.len() * 5 >= names.len() * 2 && marks.iter().any(|item| *item != marks[0])
}

/// Whether a name says nothing but its stage or number: `prod` does, and `prod-eu` does not.
pub fn is_only_a_stage(name: &str) -> bool {
    ring_number(name).is_some()
        || Maturity::of(name).is_some()
            && words(name).all(|word| Maturity::of(word).is_some() || has("pre non", word))
}

/// How many of its words are neither a number nor a region.
pub fn plain_words(name: &str) -> usize {
    words(name).filter(|word| !has(REGIONS, word) && word.parse::<u64>().is_err()).count()
}

/// Most of them are like `eu-west-1`, `cell-07` or `cluster-a`.
pub fn are_places(names: &[&str]) -> bool {
    let is_place = |name: &&&str| {
        let is_label = |word: &str| word.len() == 1 || word.parse::<u64>().is_ok();
        let mut pairs = words(name).zip(words(name).skip(1));
        words(name).any(|word| has(REGIONS, word))
            || pairs.any(|(noun, label)| has(CELL_NOUNS, noun) && is_label(label))
    };
    names.iter().filter(is_place).count() * 5 > names.len() * 3
}

/// What a folder's name says of the things in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Rings,
    Environments,
    /// Regions, accounts and the like, each of which may be one cell or hold several.
    Areas,
    Cells,
    Apps,
}

impl Holds {
    pub fn of(folder: &str) -> Option<Self> {
        let nouns = [
            ("ring wave", Self::Rings),
            (ENVIRONMENT_NOUNS, Self::Environments),
            (AREA_NOUNS, Self::Areas),
            (CELL_NOUNS, Self::Cells),
            (APP_NOUNS, Self::Apps),
        ];
        nouns.into_iter().find(|(list, _)| has_noun(list, folder)).map(|(_, holds)| holds)
    }
}

/// Such as `base`: several cells read it.
pub fn is_shared(name: &str) -> bool {
    has(SHARED, name.trim_start_matches('_'))
}

/// Such as `templates`: new cells are copied from it.
pub fn is_sample(name: &str) -> bool {
    has(SAMPLES, name.trim_start_matches('_'))
}

/// A folder in which no fleet is looked for.
pub fn is_aside(folder: &str) -> bool {
    folder.starts_with('.') || is_sample(folder) || has(ASIDE, folder)
}

/// Such as `values-` or `_config`.
pub fn says_what_a_file_is_for(affix: &str) -> bool {
    words(affix).next().is_some() && words(affix).all(|word| has(FILE_WORDS, word))
}

/// A file's name without its ending, and the ending with its dot.
pub fn split_ending(name: &str) -> (&str, &str) {
    let stem = name.strip_suffix(".tfvars.json").map(str::len).or(name.rfind('.'));
    name.split_at(stem.unwrap_or(name.len()))
}

/// Whether a file of this name could be a model. One without an ending could, by its content.
pub fn may_be_a_model(name: &str) -> bool {
    let (stem, ending) = split_ending(name);
    let is_data = match ending {
        "" => !name.ends_with("file") && name.contains(char::is_lowercase),
        _ => Format::of(name).is_some() || name == "main.tf",
    };
    let is_secret = words(stem).any(|word| has("enc sops encrypted", word))
        || words(stem).next().is_some_and(|word| has_noun("secret", word));
    let is_tooling = has("Chart package package-lock tsconfig renovate", stem)
        || stem == "backend" && matches!(ending, ".hcl" | ".tfvars");
    is_data && !name.starts_with('.') && !is_secret && !is_tooling && !stem.ends_with("schema")
}

/// Why a file stands for its whole folder. The likelier model sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lead {
    /// As `cluster.yaml`.
    NamesItsKind,
    /// A tool starts from it, and the rest of the folder is its input.
    ForATool(usize),
    /// As `prod/prod.tfvars`.
    NamesItsFolder,
    /// `main.tf`, where there are no variables beside it.
    Code,
}

impl Lead {
    pub fn of(name: &str) -> Option<Self> {
        let (stem, ending) = split_ending(name);
        let tools = ["values", "kustomization", "terraform", "terragrunt", "helmfile"];
        let is_kind =
            [CELL_NOUNS, AREA_NOUNS, "env environment"].iter().any(|item| has(item, stem));
        match tools.iter().position(|item| *item == stem) {
            _ if ending.is_empty() => None,
            Some(rank) => Some(Self::ForATool(rank)),
            None if is_kind => Some(Self::NamesItsKind),
            None => (name == "main.tf").then_some(Self::Code),
        }
    }
}

/// Each way to cut a name into a start, a middle and an end between words.
pub fn cuts(name: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    const MOST_JOINTS: usize = 8;
    let joints: Vec<_> =
        name.match_indices(['-', '_', '.']).map(|(at, _)| at).take(MOST_JOINTS).collect();
    let starts: Vec<_> = [0].into_iter().chain(joints.iter().map(|at| at + 1)).collect();
    let ends = joints.into_iter().chain([name.len()]);
    ends.flat_map(move |end| {
        let starts = starts.clone().into_iter().filter(move |start| *start < end);
        starts.map(move |start| (&name[..start], &name[start..end], &name[end..]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stage_word_counts_only_as_a_whole_word_and_can_be_negated() {
        let word = |name| Maturity::of(name).map(|stage| stage.word);
        assert_eq!(word("EU_Prod2"), Some("prod"));
        assert_eq!(word("prod-canary"), Some("canary"));
        assert_eq!(word("integration-hub-prod"), Some("prod"));
        for name in ["pre-prod", "preprod", "preproduction", "pre-live"] {
            assert_eq!(word(name), Some("preprod"), "{name}");
        }
        assert_eq!(word("non-production"), Some("nonprod"));
        for name in ["devices", "products", "backstage", "mint", "olive", "é"] {
            assert_eq!(Maturity::hinted_by(name), None, "{name}");
        }
    }

    #[test]
    fn only_a_ring_has_a_rings_number() {
        let numbers = ["2", "ring-2", "wave2", "02-canary", "cell-02", "2i2c", "2024"];
        assert_eq!(
            numbers.map(ring_number),
            [Some(2), Some(2), Some(2), Some(2), None, None, None]
        );
    }
}
