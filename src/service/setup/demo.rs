//! Builds the example fleet: a git repository with models, a schema and working scripts.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::disk;
use crate::disk::cannot_write;
use crate::error::{Error, Result};
use crate::git::Git;

pub struct Example {
    pub folder: PathBuf,
    /// A cell of ring 1.
    pub patient: String,
}

impl Example {
    /// In `folder`, which must be new or empty; else in a new temporary one.
    pub fn build(folder: Option<&Path>, cells: usize) -> Result<Self> {
        let folder = match folder {
            Some(folder)
                if folder.is_file()
                    || folder.read_dir().is_ok_and(|mut files| files.next().is_some()) =>
            {
                return Err(Error::usage(format!("{} is not an empty folder", folder.display()))
                    .hint("name a new folder, or none for a temporary one"));
            }
            Some(folder) => std::fs::create_dir_all(folder)
                .and_then(|()| folder.canonicalize())
                .map_err(|e| cannot_write(folder, &e))?,
            None => {
                let temporary = tempfile::Builder::new().prefix("ringctl-demo-").tempdir();
                temporary.map_err(|cause| cannot_write(&std::env::temp_dir(), &cause))?.keep()
            }
        };
        let inner = (cells / 6).max(1);
        let width = cells.to_string().len().max(2);
        let middle = inner + (cells / 4).max(2);
        let name = |number: usize| format!("cell-{number:0width$}");
        let example = Self { folder, patient: name(middle) };
        let cloud = toml_edit::Value::from(example.folder.join("cloud").to_string_lossy().as_ref())
            .to_string();
        example.write(
            "ringctl.toml",
            &include_str!("demo/ringctl.toml").replace("%CLOUD%", &cloud),
            0o644,
        )?;
        example.write("schema/tenant.json", include_str!("demo/tenant.json"), 0o644)?;
        example.write("amp", include_str!("demo/amp"), 0o755)?;
        example.write("status", include_str!("demo/status"), 0o755)?;
        example.write(".gitignore", "/cloud\n", 0o644)?;
        for number in 1..=cells {
            let ring = usize::from(number > inner) + usize::from(number > middle);
            let model = model(&name(number), number, number == cells);
            example.write(&format!("rings/{ring}/{}.json", name(number)), &model, 0o644)?;
            example.write(&format!("cloud/{}.json", name(number)), &model, 0o644)?;
        }
        let steps: [&[&str]; 6] = [
            &["init", "--quiet", "--initial-branch=main"],
            &["config", "user.name", "demo"],
            &["config", "user.email", "demo@example.invalid"],
            &["config", "commit.gpgsign", "false"],
            &["add", "."],
            &["commit", "--quiet", "--no-verify", "--message=Describe the fleet"],
        ];
        steps.iter().try_for_each(|args| Git::at(&example.folder).args(*args).run().map(drop))?;
        Ok(example)
    }

    /// Makes the patient fail its health check, or pass it again.
    pub fn set_sick(&self, sick: bool) -> Result<()> {
        let marker = self.folder.join(format!("cloud/{}.sick", self.patient));
        let set = if sick { std::fs::write(&marker, "") } else { std::fs::remove_file(&marker) };
        set.map_err(|cause| cannot_write(&marker, &cause))
    }

    fn write(&self, path: &str, text: &str, mode: u32) -> Result<()> {
        let path = self.folder.join(path);
        disk::write(&path, text)?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(mode))
            .map_err(|cause| cannot_write(&path, &cause))
    }
}

/// One cell is `behind` the others, so that the preview has something odd to show.
fn model(name: &str, number: usize, behind: bool) -> String {
    let region = ["eu-west-1", "us-east-1", "ap-south-1"][number % 3];
    let size = ["small", "medium", "large"][number / 2 % 3];
    let model = json!({
        "tenant_id": format!("tenant-{number:04}"),
        "managed_domain": format!("{name}.cells.example.com"),
        "region": region,
        "instrumentor_version": if behind { "41.9.0" } else { "42.4.5" },
        "prerelease_version": "17.4.0",
        "database": { "size": size, "replicas": 2, "backup_retention_days": 14 },
        "features": ["search", "registry"],
    });
    format!("{model:#}\n")
}
