//! The part of an MR's description that ringctl writes: what an approval covers.

use crate::forge::markdown::{code, fence, plain, without_closing_words, without_quick_actions};
use crate::report::comment;
use crate::rollout::{review, summary};
use crate::state::{Action, ChangeId, Intent, World};

const START: &str = "<!-- ringctl:description -->";
const END: &str = "<!-- ringctl:end -->";

/// Starting with a word of ringctl's own, a title never marks a draft.
const TITLE: &str = "ringctl: ";

pub fn title(world: &World, intent: &Intent) -> String {
    let what: String = summary::in_full(world, &intent.action).chars().take(120).collect();
    crate::forge::markdown::inert(&format!("{TITLE}{what}"))
}

/// The same with what people have put before it in `old`, such as the mark of a draft.
pub fn revised_title(old: &str, ours: &str) -> Option<String> {
    let before = old.split_once(TITLE).map(|(before, _)| before);
    // A title that was written by hand may mark a draft too, and must not hide what is asked for.
    let before = before
        .map_or_else(|| format!("{} - ", old.chars().take(100).collect::<String>()), Into::into);
    let new = format!("{before}{ours}");
    (new != old).then_some(new)
}

/// Its words stay true after the merge. Where the change stands is left to the comment.
pub fn of(world: &World, id: &ChangeId, intent: &Intent) -> String {
    let short = |text: &str| text.chars().take(4000).collect::<String>();
    let what = summary::in_full(world, &intent.action);
    let mut text = format!("{START}\nChange {}: {}\n", code(id), code(&short(&what)));
    if let Action::Revert(revert) = &intent.action {
        text += &format!("\nIt takes back {}.\n", comment::link(world, &revert.of));
    }
    let terms = review::terms(intent);
    if !terms.is_empty() {
        text.push('\n');
    }
    text.extend(terms.iter().map(|term| format!("- **Note:** {}\n", plain(&short(term)))));
    text.extend(intent.reason().map(|reason| format!("\n{}", fence("text", &short(reason)))));
    text += if intent.action.is_stop() {
        "\nStopping needs no approval.\n"
    } else {
        "\nApproval covers every ring, and only the engine merges. Its comment below says where this stands. \
         The commands for a comment are `ringctl promote`, `pause`, `resume`, `retry`, `cancel` and `revert`.\n"
    };
    without_quick_actions(&without_closing_words(&format!("{text}\n{END}")))
}

/// `old` with `ours` as ringctl's part, and what people wrote around it. `None`: it is so already.
pub fn revised(old: &str, ours: &str) -> Option<String> {
    let old = old.replace('\r', "");
    let around =
        old.split_once(START).and_then(|(before, rest)| Some((before, rest.rsplit_once(END)?.1)));
    let new = match around {
        Some((before, after)) => format!("{before}{ours}{after}"),
        None => format!("{ours}\n\n{old}"),
    };
    (new != old).then_some(new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ringctls_part_is_rewritten() {
        let part = |text: &str| format!("{START}\n{text}\n{END}");
        let whole = |text: &str| format!("Above.\n{}\nBelow.", part(text));
        assert_eq!(revised(&whole(&format!("a {END} b")), &part("c")), Some(whole("c")));
        assert_eq!(revised(&whole("c").replace('\n', "\r\n"), &part("c")), None);
        assert_eq!(revised("Mine.", &part("c")), Some(format!("{}\n\nMine.", part("c"))));
    }
}
