//! A unified diff that `git apply` accepts.

use similar::TextDiff;

use crate::config::Config;
use crate::fleet::files::Bytes;
use crate::fleet::kubernetes_secrets::{has_a_secret, without_secrets};
use crate::fleet::secrets;
use crate::mask::{MASK, Mask};
use crate::parallel::in_parallel;
use crate::rollout::edit::file_edit::FileEdit;
use crate::state::World;

/// Secrets are masked, so a hunk that shows one no longer applies.
pub fn unified(world: &World, files: &[FileEdit]) -> String {
    // A file can hold another's secret, as a backup does.
    let mut mask = Mask::new(secrets::in_fleet(&world.config, &world.fleet));
    mask.extend(in_parallel(files, |file| secrets_of(&world.config, file)).concat());
    in_parallel(files, |file| one(file, &mask)).concat()
}

fn one(file: &FileEdit, mask: &Mask) -> String {
    let text = |bytes: &Option<Bytes>| {
        String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()).into_owned()
    };
    let (old, new) = (text(&file.before), text(&file.after));
    let a = quoted("a/", &file.path);
    let b = quoted("b/", &file.path);
    let (mode, from, to) = match (&file.before, &file.after) {
        (None, _) => ("new file mode 100644\n", "/dev/null", b.as_str()),
        (_, None) => ("deleted file mode 100644\n", a.as_str(), "/dev/null"),
        _ => ("", a.as_str(), b.as_str()),
    };
    let hunks = if has_a_secret(&old) || has_a_secret(&new) {
        let mut hidden = without_secrets(&old, &new);
        // All that differs was withheld, which must not read as no difference.
        if hidden.before == hidden.after && old != new {
            hidden.after += &format!("# {MASK} (changed)\n");
        }
        hunks(&hidden.mask.text(&hidden.before), &hidden.mask.text(&hidden.after), mask)
    } else {
        hunks(&old, &new, mask)
    };
    format!("diff --git {a} {b}\n{mode}--- {from}\n+++ {to}\n{hunks}")
}

/// The file's secrets, before and after its edit.
pub fn secrets_of(config: &Config, file: &FileEdit) -> Vec<String> {
    let versions = file.before.iter().chain(&file.after);
    versions.flat_map(|bytes| secrets::suspected(config, &file.path, bytes)).collect()
}

pub fn hunks(old: &str, new: &str, mask: &Mask) -> String {
    let hunks = TextDiff::from_lines(old, new).unified_diff().to_string();
    let masked = hunks.split_inclusive('\n').map(|line| match line.split_at_checked(1) {
        Some((sign, rest)) if !line.starts_with("@@") => format!("{sign}{}", mask.text(rest)),
        _ => line.to_owned(),
    });
    masked.collect()
}

/// Git reads a name with a space or a quote in it only when it is quoted.
fn quoted(prefix: &str, path: &str) -> String {
    if !path.contains(|c: char| c.is_ascii_control() || " \"\\".contains(c)) {
        return format!("{prefix}{path}");
    }
    let escaped = path.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        c if c.is_ascii_control() => format!("\\{:03o}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{prefix}{}\"", escaped.collect::<String>())
}
