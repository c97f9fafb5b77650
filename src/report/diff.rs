//! A unified diff that `git apply` accepts.

use similar::TextDiff;

use crate::config::Config;
use crate::fleet::files::Bytes;
use crate::fleet::secrets;
use crate::mask::Mask;
use crate::parallel::in_parallel;
use crate::rollout::perform::FileEdit;

/// Secrets are masked, so a hunk that shows one no longer applies.
pub fn unified(config: &Config, files: &[FileEdit]) -> String {
    in_parallel(files, |file| one(config, file)).concat()
}

fn one(config: &Config, file: &FileEdit) -> String {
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
    let hunks = hunks(&old, &new, &Mask::new(secrets_of(config, file)));
    format!("diff --git {a} {b}\n{mode}--- {from}\n+++ {to}\n{hunks}")
}

/// The file's secrets, before and after its edit.
pub fn secrets_of(config: &Config, file: &FileEdit) -> Vec<String> {
    let versions = file.before.iter().chain(&file.after);
    versions.flat_map(|bytes| secrets::in_file(config, &file.path, bytes)).collect()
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
